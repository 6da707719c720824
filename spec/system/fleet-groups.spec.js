import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { CallBackoff } from '../../lib/call/arguments.js';
import { eventually, serve } from '../support/server.js';
import {
  expectLeft,
  idsOf,
  interceptScripts,
  makeGate,
  QUICK_TAKEOVER,
  rested,
  useFleets,
} from './support/fleets.js';

const HOUR = 3_600_000;
const ONCE = { start: 'now', min: HOUR, max: HOUR, jitter: 0 };
const ALWAYS = { start: 'now', min: 1, max: 1 };

/** The shortest time that any `count` of the times span. */
const shortestSpan = (times, count) =>
  Math.min(...times.slice(count - 1).map((time, index) => time - times[index]));

describe("A fleet's groups", () => {
  const t = useFleets();
  const fill = (fleet, ids, group, data) =>
    Promise.all(ids.map((id) => fleet.do(id, data, { group })));

  /** Starts a worker, and gives the list of its calls. */
  function record(fleet, callback, options) {
    const calls = [];
    fleet.work((backoff) => {
      calls.push({ id: backoff.id, at: Date.now() });
      return callback?.(backoff, calls.length);
    }, options);
    return calls;
  }

  /** Has each answer to a request for a turn pass through `intercept`. */
  function interceptTurns(intercept) {
    interceptScripts(
      ([group, id]) => group === 'xb.group.g' && id?.startsWith('xb-'),
      (send) => send().finally(intercept),
    );
  }

  it('keep a host within its rate, on three workers, through a ban, a restart and a quiet time', async () => {
    const arrivals = [];
    const host = await serve((_, response) => {
      response.end(arrivals.push(Date.now()) === 12 ? '1500' : '0');
    });
    try {
      const options = { ...ALWAYS, groups: { rate: 5 } };
      const spawnAll = () => Promise.all([1, 2, 3].map(() => t.spawn(options)));
      const children = await spawnAll();
      await fill(t.fleet(options), idsOf(15), 'g', host.url);
      await eventually(() => arrivals.length >= 22);
      await Promise.all(children.map((child) => t.stop(child, 'SIGTERM')));
      await sleep(2000);
      await spawnAll();
      await eventually(() => arrivals.length >= 35);
    } finally {
      await host.close();
    }
    expect(shortestSpan(arrivals, 6)).to.be.at.least(1000);
    // A call may start while the answer with the ban is still on its way.
    const ban = t.events.filter(({ event }) => event === 'end')[11].at;
    expect(arrivals.filter((at) => at > ban + 150 && at < arrivals[11] + 1500)).to.eql([]);
    const starts = t.events.filter(({ event }) => event === 'start');
    expect(
      shortestSpan(
        starts.map(({ at }) => at),
        3,
      ),
    ).to.be.above(250);
    expect(new Set(starts.map(({ id }) => id)).size).to.equal(15);
  });

  it('have each their own rate, from a function, whoever started the pollers', async () => {
    const groups = (name) => ({ slow: { rate: '0.5' }, 'fast:猫': { rate: 40 } })[name];
    const starter = t.fleet(ALWAYS);
    for (const group of ['slow', 'fast:猫', 'free'])
      await fill(starter, [`${group} 1`, `${group} 2`, `${group} 3`], group);
    const calls = record(t.fleet({ ...ALWAYS, groups }));
    const timesOf = (name) => calls.filter(({ id }) => id.startsWith(name)).map(({ at }) => at);
    await eventually(() => timesOf('slow').length > 1 && timesOf('fast').length > 50);
    expect(shortestSpan(timesOf('slow'), 2)).to.be.at.least(2000);
    expect(shortestSpan(timesOf('fast'), 41)).to.be.at.least(1000);
    expect(timesOf('free').length).to.be.above(timesOf('fast').length);
  });

  it('refuse concurrency and bad rates, and make no call without a rate', async () => {
    expect(() => t.fleet({ groups: { concurrency: 2 } })).to.throw('groups.concurrency');
    expect(() => t.fleet({ groups: { rate: 0 } })).to.throw(RangeError, 'rate');
    let limits = { concurrency: 2 };
    const fleet = t.fleet({ ...ONCE, groups: () => limits });
    expect(await fill(fleet, ['a'], 'g').catch(String)).to.include('groups.concurrency');
    expect(await fleet.update('a', { group: 'g' }).catch(String)).to.include('groups.concurrency');
    await fill(t.fleet(ONCE), ['a', 'b'], 'g');
    expect([await fleet.wake('a'), await fleet.kill('b')]).to.eql([true, true]);
    const calls = record(fleet, undefined, { worker: QUICK_TAKEOVER });
    expect((await eventually(() => t.errors[0])).message).to.include('groups.concurrency');
    expect(calls).to.eql([]);
    limits = { rate: 1 };
    await rested(fleet, 'a', 1);
  });

  for (const rate of [20, Infinity]) {
    it(`are held, newcomers and wakes included, at a rate of ${rate}`, async () => {
      const waits = [];
      const onCall = ({ waitMs }) => waits.push(waitMs);
      const fleet = t.fleet({ ...ALWAYS, groups: { rate }, onCall });
      const calls = record(fleet, ({ holdGroupMs }, count) => {
        if (count === 1) [1500, 1].forEach(holdGroupMs);
      });
      await fill(fleet, ['first'], 'g');
      await eventually(() => waits.length);
      await fill(fleet, ['new', 'woken', 'moved'], 'g');
      await fleet.wake('woken');
      const { dueInMs, groupHeldMs } = await fleet.inspect('new');
      const [leftMs, inspectedAt] = [[dueInMs, groupHeldMs, waits[0]], Date.now()];
      await fleet.update('moved', { group: 'other' });
      await eventually(() => new Set(calls.map(({ id }) => id)).size === 4);
      const end = calls[0].at + 1500;
      const early = calls.slice(1).filter(({ at }) => at < end);
      expect(new Set(early.map(({ id }) => id))).to.eql(new Set(['moved']));
      for (const ms of leftMs) expect(ms).to.be.within(end - inspectedAt, 1502);
    });
  }

  describe('that back off', () => {
    const gateOf = async (field) => Number(await t.client.hget('bull:test:xb.group.g', field));
    const endHold = () => t.client.hset('bull:test:xb.group.g', 'heldUntil', 1);

    /** Has a worker of its own make one call in the group, and resolves once all of it is stored. */
    async function callWith(act, group = 'g') {
      const [fleet, id] = [t.fleet(ONCE), randomUUID()];
      fleet.work((backoff) => act(CallBackoff.ownerOf(backoff)));
      await fleet.do(id, null, { group });
      const snapshot = await rested(fleet, id, 1);
      await fleet.close();
      return snapshot;
    }

    it('double their hold from 1 s to a minute across workers, and start over after a success', async () => {
      const refuse = async (ms) => {
        const began = Date.now();
        await callWith((owner) => owner.backOffGroup(owner.groupName));
        expectLeft((await gateOf('heldUntil')) - Date.now(), ms, began);
        expect(await t.client.pttl('bull:test:xb.group.g')).to.be.above(ms);
        await endHold();
      };
      for (const seconds of [1, 2, 4, 8, 16, 32, 60, 60]) await refuse(seconds * 1000);
      await callWith((owner) => owner.resetGroup());
      await refuse(1000);
    });

    it('neither double nor start over while they are held', async () => {
      await t.client.hset('bull:test:xb.group.g', 'delay', 16_000);
      await callWith((owner) => [
        owner.backOffGroup(owner.groupName),
        owner.backOffGroup(owner.groupName),
        owner.resetGroup(),
      ]);
      expect(await gateOf('delay')).to.equal(32_000);
    });

    it('cost a success no request if they have no delay', async () => {
      let requests = 0;
      interceptScripts(
        (args) => args.join() === 'xb.group.g',
        (send) => (requests++, send()),
      );
      await callWith(async (owner) => {
        const before = requests;
        owner.resetGroup();
        await owner.bookTurn('other', 0);
        expect(requests).to.equal(before);
      });
      expect(t.errors).to.eql([]);
    });

    it('are not needed, since a poller with none is held for a second', async () => {
      const began = Date.now();
      const { id } = await callWith(
        (owner) => [owner.backOffGroup(owner.groupName), owner.resetGroup()],
        null,
      );
      expectLeft((await t.entry(id)).heldUntil - Date.now(), 1000, began);
    });
  });

  it('book turns for the further requests of a call, in any group, if they come in time', async () => {
    const fleet = t.fleet({
      ...ONCE,
      groups: (name) => (name === 'free' ? {} : { rate: 1 / 3600 }),
    });
    const [began, waits] = [Date.now(), []];
    const bookings = [
      ['g', 0],
      ['g', 2 * HOUR],
      ['g', Infinity],
      ['other', 0],
      ['other', 0],
      ['free', 0],
      ['free', 0],
      [],
    ];
    fleet.work(async (backoff) => {
      for (const each of bookings) waits.push(await CallBackoff.ownerOf(backoff).bookTurn(...each));
    });
    await fill(fleet, ['a'], 'g').then(() => rested(fleet, 'a', 1));
    // A call counts for a second more than its spacing, since its request may be slow to arrive.
    const turn = HOUR + 1000;
    [turn, turn, 2 * turn, 0, turn, 0, 0, 0].forEach((ms, index) =>
      expectLeft(waits[index][0], ms, began),
    );
    expect(waits.map(([, isBooked]) => Number(isBooked))).to.eql([0, 1, 1, 1, 0, 1, 1, 1]);
  });

  it("book at most every other turn of another group's, while its own pollers wait", async () => {
    const fleet = t.fleet({ ...ONCE, groups: { rate: 5 } });
    const turns = [];
    fleet.work(async (backoff) => {
      if (backoff.id !== 'guest') return void turns.push('own');
      await eventually(() => turns.length);
      while (turns.filter((turn) => turn === 'guest').length < 5) {
        const [ms, isBooked] = await CallBackoff.ownerOf(backoff).bookTurn('busy', HOUR);
        await sleep(ms + 10);
        if (isBooked) turns.push('guest');
      }
    });
    await fill(fleet, ['guest'], 'g');
    await fill(fleet, idsOf(100), 'busy');
    await rested(fleet, 'guest', 1);
    const shared = turns.slice(turns.indexOf('guest'), turns.lastIndexOf('guest'));
    expect(shared).to.include('own');
  });

  it('with no rate spread their pollers by their jitter after a hold', async () => {
    const fleet = t.fleet({ ...ONCE, max: 10 * HOUR, jitter: 1 });
    record(fleet, ({ holdGroupMs }) => holdGroupMs(HOUR));
    await fill(fleet, ['first'], 'g').then(() => rested(fleet, 'first', 1));
    await fill(fleet, idsOf(100), 'g');
    const scores = idsOf(100).map((id) => t.client.zscore('bull:test:delayed', `xb-${id}`));
    const hours = (await Promise.all(scores)).map((score) => (score / 4096 - Date.now()) / HOUR);
    expect(Math.min(...hours)).to.be.within(0.99, 1.3);
    expect(Math.max(...hours)).to.be.within(1.7, 2.01);
  });

  it('show a hold in the snapshot of a running poller', async () => {
    const [fleet, gate] = [t.fleet(ONCE), makeGate()];
    fleet.work(({ holdGroupMs }) => (holdGroupMs(HOUR), gate.pass()));
    await fleet.do('a', null, { group: 'g' });
    const isHeld = ({ state, dueInMs }) => state === 'running' && dueInMs;
    const dueInMs = await eventually(() => fleet.inspect('a').then(isHeld)).finally(gate.open);
    expect(dueInMs).to.be.within(HOUR - 60_000, HOUR + 1000);
  });

  it('are not needed for holdGroupMs, which then holds the one poller', async () => {
    const fleet = t.fleet(ALWAYS);
    record(fleet, ({ holdGroupMs }) => holdGroupMs(HOUR));
    await fleet.do('a');
    await eventually(async () => (await fleet.inspect('a')).dueInMs > HOUR / 2);
  });

  for (const where of ['this', 'another']) {
    it(`take back a turn if a hold comes from ${where} process before it is used`, async () => {
      const holder = t.fleet(ONCE);
      let hold;
      const calls = record(holder, ({ holdGroupMs }) => (hold = holdGroupMs));
      await fill(holder, ['first'], 'g').then(() => rested(holder, 'first', 1));
      const gate = makeGate();
      interceptTurns(async () => {
        // A hold that this process did not ask for is only to be found in Redis.
        if (where === 'this') hold(HOUR);
        else await t.client.hset('bull:test:xb.group.g', 'heldUntil', Date.now() + HOUR);
        if (where === 'another') await sleep(1000);
        gate.open();
      });
      await fill(holder, ['second'], 'g');
      await gate.pass();
      await eventually(
        async () =>
          calls.at(-1).id === 'second' ||
          (await t.client.zscore('bull:test:delayed', 'xb-second')) / 4096 > Date.now() + HOUR / 2,
      );
      expect(calls.at(-1).id).to.equal('first');
    });
  }

  it('give turns though Redis is far away, but not to a worker that is closing', async () => {
    const fleet = t.fleet({ ...ONCE, groups: { rate: 5 } });
    const calls = record(fleet);
    let closing;
    interceptTurns(() => (calls.length && (closing = fleet.close()), sleep(150)));
    await fill(fleet, ['a', 'b'], 'g');
    await eventually(() => closing && [closing]).then(([closed]) => closed);
    expect(calls).to.have.length(1);
  });

  it('let a wake go ahead, but starve nobody', async () => {
    const fleet = t.fleet({ ...ONCE, groups: { rate: 20 } });
    await fill(fleet, idsOf(30), 'g');
    await sleep(5);
    await fill(fleet, ['eager 1', 'eager 2'], 'g');
    await Promise.all(['eager 1', 'eager 2'].map(fleet.wake));
    const calls = record(fleet, ({ id, wake }) => id.startsWith('eager') && wake());
    await eventually(() => new Set(calls.map(({ id }) => id)).size === 32);
    expect(calls.findIndex(({ id }) => id.startsWith('eager'))).to.be.below(15);
    expect(calls.length).to.be.below(100);
  });

  for (const kind of ['slow', 'held']) {
    it(`cost Redis and other groups nothing for 10,000 due pollers in a ${kind} one`, async () => {
      const fleet = t.fleet({ ...ONCE, groups: { rate: 5 } });
      await fill(fleet, idsOf(10_000), 'g');
      await t.client.config('RESETSTAT');
      const calls = record(
        fleet,
        ({ id, holdGroupMs }) => kind === 'held' && id >= 0 && holdGroupMs(HOUR),
      );
      await fill(fleet, ['a', 'b', 'c', 'd', 'e', 'f', 'g', 'h', 'i', 'j'], 'other');
      await eventually(() => calls.filter(({ id }) => isNaN(id)).length === 10);
      // Fetching each of the crowd just once would take 300,000.
      expect(await t.commandCount()).to.be.below(2000 + 1000 * calls.length);
      expect(calls.length > 11).to.equal(kind === 'slow');
    });
  }

  for (const [how, remove] of Object.entries({
    killed: (fleet, id) => fleet.kill(id),
    moved: (fleet, id) => fleet.update(id, { group: 'other' }),
    'put off': (fleet, id) => fleet.update(id, { min: HOUR }),
  })) {
    it(`go on at once when those at the front of the line are ${how}`, async () => {
      const fleet = t.fleet({ start: 'wait', min: 1, groups: { rate: 1 } });
      await fill(fleet, idsOf(500), 'g');
      await sleep(5);
      await fill(fleet, ['last'], 'g');
      await Promise.all(idsOf(500).map((id) => remove(fleet, id)));
      const calls = record(fleet);
      await eventually(() => calls.some(({ id }) => id === 'last'));
    });
  }

  it('go on when the worker that fetched the first in line has died', async () => {
    const fleet = t.fleet({ ...ONCE, groups: { rate: 0.01 } });
    await fill(fleet, ['a', 'b', 'c'], 'g');
    await t.client.zrem('bull:test:delayed', 'xb-a');
    await t.client.lpush('bull:test:active', 'xb-a');
    const calls = record(fleet, undefined, { worker: { skipStalledCheck: true } });
    expect(await eventually(() => calls[0])).to.include({ id: 'b' });
  });

  it('take holds, wakes and kills when Redis is full', async () => {
    const fleet = t.fleet({ ...ONCE, groups: { rate: 5 } });
    const gate = makeGate();
    record(fleet, async ({ holdGroupMs }) => (await gate.pass(), holdGroupMs(HOUR * 2)), {
      concurrency: 1,
    });
    await fill(fleet, ['a', 'b', 'c'], 'g');
    await gate.reached;
    await t.client.config('SET', 'maxmemory', 1).finally(gate.open);
    expect((await rested(fleet, 'a', 1)).dueInMs).to.be.above(HOUR);
    expect([await fleet.wake('b'), await fleet.kill('c')]).to.eql([true, true]);
  });

  it('leave nothing in Redis', async () => {
    const fleet = t.fleet({ ...ALWAYS, groups: { rate: 50 } });
    const calls = record(fleet, ({ holdGroupMs }) => holdGroupMs(20));
    await fill(fleet, idsOf(10), 'g');
    await eventually(() => calls.length > 10);
    const keys = () => t.client.keys('*group*');
    const lives = await Promise.all((await keys()).map((key) => t.client.pttl(key)));
    expect(lives).to.have.length(3).and.not.include(-1);
    await Promise.all(idsOf(10).map(fleet.kill));
    await eventually(async () => !(await keys()).length);
  });
});
