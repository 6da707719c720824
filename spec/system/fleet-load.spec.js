import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { eventually } from '../support/server.js';
import { idsOf, makeGate, useFleets } from './support/fleets.js';

const HOUR = 3_600_000;

describe('A fleet under load', () => {
  const t = useFleets();

  /** Leaves pollers overdue behind five calls that do not end until `proceed`. */
  async function makeBacklog(ids, data) {
    const gate = makeGate();
    const fleet = t.fleet({ start: 'now', min: HOUR });
    const called = [];
    await Promise.all(ids.map((id) => fleet.do(id, data)));
    fleet.work(({ id }) => (called.push(id), gate.pass()), { concurrency: 5 });
    await eventually(() => called.length === 5);
    return { fleet, called, proceed: gate.open };
  }

  it('calls once each of 10,000 pollers that are started together and kill themselves', async () => {
    await t.spawn({}, { worker: {} });
    const fleet = t.fleet({ start: 'now' });
    const ids = idsOf(10_000);
    expect(await Promise.all(ids.map((id) => fleet.do(id, 'kill')))).to.not.include(false);
    await eventually(async () => t.events.length >= ids.length && !(await t.jobKeys()).length);
    const called = t.events.map(({ id }) => id);
    expect([called.length, new Set(called).size]).to.eql([10_000, 10_000]);
  });

  const ORDERS = {
    'oldest first': (ids) => ids,
    'newest first': (ids) => ids.toReversed(),
    scattered: (ids) => ids.map((_, index) => ids[(index * 1777) % ids.length]),
  };
  for (const [name, order] of Object.entries(ORDERS)) {
    it(`inspects and kills overdue pollers, ${name}, with no search and a few commands each`, async () => {
      const ids = idsOf(3000);
      const { fleet, proceed } = await makeBacklog(ids);
      try {
        expect(await t.client.llen('bull:test:wait')).to.equal(2995);
        await t.client.config('RESETSTAT');
        expect(await fleet.inspect('2999')).to.include({ state: 'queued' });
        expect(await Promise.all(order(ids).map(fleet.kill))).to.not.include(false);
        const counts = await t.commandCounts();
        expect(counts).to.not.have.any.keys('lrem', 'lpos', 'lrange');
        expect((await t.commandCount()) / ids.length).to.be.below(20);
        expect(await t.jobKeys()).to.have.length(5);
      } finally {
        proceed();
      }
    });
  }

  it('calls the overdue pollers that were not killed, or were started again, in their order', async () => {
    const { fleet, called, proceed } = await makeBacklog(idsOf(100), { killed: true });
    const queued = (await t.client.lrange('bull:test:wait', 0, -1)).map((id) => id.slice(3));
    const [revived, ...others] = queued.toReversed();
    await fleet.kill(revived);
    await fleet.do(revived);
    for (const id of others.slice(20)) await fleet.kill(id);
    proceed();
    await eventually(async () => called.length >= 26 && (await t.jobKeys()).length === 26);
    expect(called.slice(5)).to.eql([revived, ...others.slice(0, 20)]);
  });

  it('kills, and so frees space, when Redis is full', async () => {
    const ids = idsOf(100);
    const { fleet, called, proceed } = await makeBacklog(ids, 'x'.repeat(50_000));
    try {
      await fleet.do('waiting');
      const used = Number((await t.client.info('memory')).match(/used_memory:(\d+)/)[1]);
      await t.client.config('SET', 'maxmemory', used - 2_000_000);
      expect(await fleet.do('more').catch(String)).to.include('OOM');
      for (const id of ['waiting', called[0], '99']) {
        for (const command of [fleet.reset, fleet.wake, fleet.kill])
          expect(await command(id)).to.equal(true);
      }
      await Promise.all(ids.map(fleet.kill));
      expect(await fleet.do('more')).to.equal(true);
    } finally {
      proceed();
    }
  });

  it("stores a call's result when Redis is full", async () => {
    const { fleet, proceed } = await makeBacklog(idsOf(5));
    await t.client.config('SET', 'maxmemory', 1);
    proceed();
    await eventually(async () => (await fleet.inspect('0')).state === 'waiting');
  });

  const TROUBLES = {
    full: [
      ['CONFIG', 'SET', 'maxmemory', 1],
      ['CONFIG', 'SET', 'maxmemory', 0],
    ],
    'short of replicas': [
      ['CONFIG', 'SET', 'min-replicas-to-write', 1],
      ['CONFIG', 'SET', 'min-replicas-to-write', 0],
    ],
    'refusing to block': [
      ['ACL', 'SETUSER', 'default', '-@blocking'],
      ['ACL', 'SETUSER', 'default', '+@all'],
    ],
    'forbidding scripts': [
      ['ACL', 'SETUSER', 'default', '-@scripting'],
      ['ACL', 'SETUSER', 'default', '+@all'],
    ],
  };
  for (const [trouble, [begin, end]] of Object.entries(TROUBLES)) {
    it(`asks and reports a few times a second while Redis is ${trouble}, then goes on`, async () => {
      const fleet = t.fleet({ min: HOUR, start: 'wait' });
      await fleet.do('a');
      await t.client.call(...begin);
      const began = performance.now();
      let calls = 0;
      fleet.work(() => calls++);
      await eventually(() => t.errors.length);
      await sleep(1000);
      const refused = (await t.client.info('stats')).match(/total_error_replies:(\d+)/)[1];
      const seconds = (performance.now() - began) / 1000;
      expect(t.errors.length).to.be.at.most(1 + 2 * seconds);
      expect(Number(refused)).to.be.below(30 * seconds);
      await t.client.call(...end);
      await fleet.wake('a');
      await eventually(() => calls);
    });
  }
});
