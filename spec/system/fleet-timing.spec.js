import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { Redis } from 'ioredis';
import sinon from 'sinon';
import { eventually } from '../support/server.js';
import { QUICK_TAKEOVER, useFleets } from './support/fleets.js';

const HOUR = 3_600_000;
const IDS = Array.from({ length: 200 }, (_, index) => `${index}`);

describe("A fleet's due times", () => {
  const t = useFleets();
  const dueOf = async (id) => (await t.entry(id)).due;
  const dues = () => Promise.all(IDS.map(dueOf));

  /** Sets this process's clock apart from Redis's. */
  function skewClock(ms) {
    sinon.restore();
    const trueNow = Date.now;
    sinon.replace(Date, 'now', () => trueNow() + ms);
  }

  /** Lets time pass for this process alone, with no jump between its two clocks. */
  function drift(ms) {
    const [trueNow, trueUptime] = [Date.now, performance.now.bind(performance)];
    sinon.replace(Date, 'now', () => trueNow() + ms);
    sinon.stub(performance, 'now').callsFake(() => trueUptime() + ms);
  }

  async function expectSpread(from, width) {
    const offsets = (await dues()).map((due) => (due - from) / width);
    expect(Math.min(...offsets)).to.be.within(0, 0.15);
    expect(Math.max(...offsets)).to.be.within(0.85, 1.05);
  }

  it("stay where they are at a reset, if they are within min's window", async () => {
    const fleet = t.fleet({ min: 10_000, jitter: 1, start: 'wait' });
    await Promise.all(IDS.map((id) => fleet.do(id)));
    const before = await dues();
    for (let resets = 0; resets < 20; resets++) await Promise.all(IDS.map(fleet.reset));
    expect(await dues()).to.eql(before);
  });

  it("spread over min's window at a reset, if they were later", async () => {
    const slow = t.fleet({ min: 10 * HOUR, start: 'wait' });
    await Promise.all(IDS.map((id) => slow.do(id)));
    const now = Date.now();
    await Promise.all(IDS.map(t.fleet({ min: HOUR, max: 10 * HOUR, jitter: 1 }).reset));
    await expectSpread(now + HOUR, HOUR);
  });

  for (const when of ['during', 'after']) {
    it(`spread after a hold that was asked ${when} the call, until a wake`, async () => {
      const fleet = t.fleet({ min: HOUR, max: 10 * HOUR, start: 'now' });
      const end = Date.now() + 5 * HOUR;
      const hold = ({ holdMs }) => holdMs(end - Date.now());
      const backoffs = [];
      fleet.work((backoff) => (when === 'during' ? hold(backoff) : backoffs.push(backoff)));
      await Promise.all(IDS.map((id) => fleet.do(id)));
      await eventually(async () => Math.min(...(await dues())) > Date.now());
      backoffs.forEach(hold);
      await eventually(async () => Math.min(...(await dues())) >= end);
      await expectSpread(end, HOUR / 2);
      await Promise.all(IDS.map(fleet.reset));
      await expectSpread(end, HOUR / 2);
      await Promise.all(IDS.map(fleet.wake));
      for (const due of await dues()) expect(due - end).to.be.within(0, 5000);
    });
  }

  it('are the end of a hold for a poller that was woken', async () => {
    const fleet = t.fleet({ min: HOUR, max: 10 * HOUR, start: 'now' });
    const backoffs = [];
    fleet.work((backoff) => backoffs.push(backoff));
    await fleet.do('a');
    await eventually(async () => (await dueOf('a')) > Date.now());
    backoffs[0].holdMs(2 * HOUR);
    await eventually(async () => (await dueOf('a')) > Date.now() + 1.9 * HOUR);
    await fleet.wake('a');
    const end = Date.now() + 5 * HOUR;
    backoffs[0].holdMs(5 * HOUR);
    await eventually(async () => (await dueOf('a')) >= end);
    expect((await dueOf('a')) - end).to.be.below(5000);
  });

  it('back off after a call that throws a value that cannot be read', async () => {
    const { proxy, revoke } = Proxy.revocable({}, {});
    revoke();
    const thrown = [proxy, { toString: () => proxy.name }];
    const fleet = t.fleet({ min: HOUR, start: 'now' });
    fleet.work(({ id }) => Promise.reject(thrown[id]));
    for (const id of ['0', '1']) {
      await fleet.do(id);
      await eventually(async () => (await fleet.inspect(id)).failures === 1);
      expect((await fleet.inspect(id)).dueInMs).to.be.above(HOUR / 2);
    }
  });

  it('cost a poll no request for the time, however long ago the last poll was', async () => {
    const fleet = t.fleet({ min: HOUR, start: 'now' });
    const sent = sinon.spy(Redis.prototype, 'sendCommand');
    await fleet.do('a');
    fleet.work(() => drift(11_000), { concurrency: 1 });
    await eventually(async () => (await dueOf('a')) > Date.now());
    await sleep(100);
    const asksTime = ([{ name, args }]) => name.startsWith('eval') && args.length === 3;
    expect(sent.args.filter(asksTime)).to.have.length(1);
  });

  it('make an idle worker ask for the time, in case its clock has drifted', async () => {
    const fleet = t.fleet();
    fleet.work(() => {}, { worker: { drainDelay: 0.05 } });
    await eventually(async () => (await t.commandCounts()).bzpopmin);
    await t.client.config('RESETSTAT');
    drift(11_000);
    await eventually(async () => (await t.commandCounts()).time);
  });

  for (const skewMs of [HOUR, -HOUR]) {
    const skewed = `whose clock is an hour ${skewMs > 0 ? 'ahead' : 'behind'}`;

    it(`are right after commands from a process ${skewed}`, async () => {
      const timing = { min: 600_000, max: HOUR, jitter: 0, start: 'wait' };
      await t.spawn(timing);
      const fleet = t.fleet(timing);
      await fleet.do('before the clock jumped');
      const now = Date.now();
      skewClock(skewMs);
      await fleet.do('a');
      await fleet.reset('a');
      expect((await dueOf('a')) - now).to.be.within(590_000, 660_000);
      expect((await fleet.inspect('a')).dueInMs).to.be.within(540_000, 610_000);
      await fleet.wake('a');
      await eventually(() => t.starts('a').length);
    });

    it(`let no calls overlap that outlast the lock of a worker ${skewed}`, async () => {
      const timing = { min: '1h', start: 'now' };
      await t.spawn(timing, { skewMs, worker: { ...QUICK_TAKEOVER, lockDuration: 1000 } });
      await t.fleet(timing).do('a', 2000);
      await eventually(() => t.events.length > 1);
      expect(t.events.map(({ event }) => event)).to.eql(['start', 'end']);
    });

    it(`are kept by a worker ${skewed}`, async () => {
      await t.fleet({ min: 600_000, start: 'wait' }).do('later');
      const timing = { min: 200, max: 200, start: 'now' };
      await t.spawn(timing, { skewMs });
      await t.fleet(timing).do('soon');
      await eventually(() => t.starts('soon').length >= 4);
      expect(t.starts('later')).to.eql([]);
      const [first, , , fourth] = t.starts('soon');
      expect(fourth.at - first.at).to.be.at.least(590);

      await t.fleet().kill('soon');
      await t.client.config('RESETSTAT');
      await sleep(300);
      expect((await t.commandCounts()).evalsha ?? 0, 'requests while idle').to.be.below(50);
    });
  }
});
