import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { fetchChange } from '../../lib/http/index.js';
import { hang } from '../support/clocks.js';
import { runModule } from '../support/process.js';
import { eventually, sendConditionally, serve } from '../support/server.js';
import { idsOf, listAll, makeGate, QUICK_TAKEOVER, rested, useFleets } from './support/fleets.js';

const HOUR = 3_600_000;
const ONCE = { start: 'now', min: HOUR, max: 100 * HOUR, jitter: 0 };

describe("A fleet's poller", () => {
  const t = useFleets();

  async function expectDueIn(fleet, id, ms) {
    expect((await fleet.inspect(id)).dueInMs).to.be.within(ms - 20_000, ms + 100);
  }

  describe('with options of its own', () => {
    it("keeps its timing on any worker, in the fleet's unit or its own", async () => {
      const fleet = t.fleet({ unit: 's', min: 100, max: 200, jitter: 0, start: 'now' });
      await fleet.do('plain');
      await fleet.do('slow', null, { min: ' 3600 ' });
      await fleet.do('quick', null, { min: 10, max: Infinity, factor: 1e6, unit: 'ms' });
      await fleet.do('hung', 'hang', { timeout: 0.02 });
      await fleet.do('later', null, { start: 'wait' });
      t.fleet({ min: 100_000, max: 200_000, jitter: 0 }).work((_, data) => data && hang());
      expect(await rested(fleet, 'plain', 1)).to.include({ delayMs: 100_000 });
      expect(await rested(fleet, 'slow', 1)).to.include({ delayMs: HOUR });
      expect(await rested(fleet, 'quick', 2)).to.include({ delayMs: 10_000_000 });
      expect((await rested(fleet, 'hung', 1)).lastError.name).to.equal('TimeoutError');
      await rested(fleet, 'later', 0);
    });

    it('goes on from a saved snapshot', async () => {
      const fleet = t.fleet(ONCE);
      await fleet.do('a', 1, { start: { delayMs: 4 * HOUR, dueInMs: HOUR } });
      await fleet.do('copy', 1, { start: await fleet.inspect('a') });
      await expectDueIn(fleet, 'copy', HOUR);
      await fleet.do('due', 1, { start: { delayMs: 4 * HOUR, dueInMs: 0 } });
      await fleet.do('never', 1, { start: { delayMs: 1, dueInMs: 1e308 }, group: 'g' });
      fleet.work(() => {});
      expect(await rested(fleet, 'due', 1)).to.include({ delayMs: 8 * HOUR });
      expect(await fleet.inspect('never')).to.include({ calls: 0 });
    });

    it('is not started or changed with bad ones', async () => {
      const fleet = t.fleet(ONCE);
      await fleet.do('a', 'old');
      const before = await t.client.hget('bull:test:xb-a', 'data');
      const all = [{ min: 0 }, { min: 2, max: 1 }, { group: '' }, { onError() {} }, { id: 'b' }, 5];
      for (const bad of all) {
        expect(await fleet.do('b', 1, bad).catch(String)).to.include('Error: xb: ');
        expect(await fleet.update('a', bad).catch(String)).to.include('Error: xb: ');
      }
      for (const bad of [{ start: 'now' }, { min: 5, data: new Date() }])
        expect(await fleet.update('a', bad).catch(String)).to.include('TypeError: xb: ');
      expect(await t.jobKeys()).to.have.length(1);
      expect(await t.client.hget('bull:test:xb-a', 'data')).to.equal(before);
    });
  });

  describe('that is updated', () => {
    it('changes only in what was given', async () => {
      const fleet = t.fleet(ONCE);
      await fleet.do('a', { n: 1 }, { group: 'g', min: 2 * HOUR });
      const after = async (changes) => {
        expect(await fleet.update('a', changes)).to.equal(true);
        const { data, group, delayMs } = await fleet.inspect('a');
        return [data, group, delayMs / HOUR];
      };
      expect(await after({ data: undefined, jitter: 1 })).to.eql([{ n: 1 }, 'g', 2]);
      expect(await after({ data: null })).to.eql([null, 'g', 2]);
      expect(await after({ group: 'h', max: 3600, unit: 's' })).to.eql([null, 'h', 1]);
      expect(await after({ group: null })).to.eql([null, undefined, 1]);
      for (const id of ['b', 42]) expect(await fleet.update(id, { min: 1 })).to.equal(false);
    });

    it('has its wait brought within the bounds, from when it began, and keeps its hold', async () => {
      const fleet = t.fleet(ONCE);
      fleet.work(({ id, holdMs }) => id === 'held' && holdMs(5 * HOUR));
      for (const id of ['a', 'held']) await fleet.do(id).then(() => rested(fleet, id, 1));
      await fleet.update('a', { min: 3 * HOUR });
      await expectDueIn(fleet, 'a', 3 * HOUR);
      await sleep(300);
      await fleet.update('a', { max: 2 * HOUR });
      expect((await fleet.inspect('a')).dueInMs).to.be.within(HOUR, 2 * HOUR - 290);
      await fleet.update('held', { max: 1 });
      await expectDueIn(fleet, 'held', 5 * HOUR);

      await fleet.do('spread', null, { start: 'spread', min: 100 * HOUR });
      for (const id of ['a', 'spread']) await fleet.update(id, { max: 20 });
      for (const id of ['a', 'spread'])
        await eventually(async () => (await fleet.inspect(id)).calls > 2);
    });
  });

  describe('that saves', () => {
    it('reads that in its later calls, also after a throw, and a new poller does not', async () => {
      const fleet = t.fleet({ start: 'now', min: 1, max: 1 });
      const seen = [];
      const steps = [
        ({ save }, value = { list: [null, 1] }) => (save(value), value.list.pop()),
        ({ saved }) => saved.list.pop(),
        ({ save }) => (save(1), save(null), JSON.parse('{')),
        ({ save }) => save(new Map()),
        ({ save }) => save(undefined),
        ({ save, kill }) => (save(2), kill()),
        ({ kill }) => kill(),
      ];
      fleet.work((backoff) => steps[seen.push(structuredClone(backoff.saved)) - 1](backoff));
      for (const calls of [6, 7]) {
        await eventually(() => fleet.do('a'));
        await eventually(() => seen.length === calls);
      }
      const list = [null, 1];
      expect(seen).to.eql([undefined, { list }, { list }, null, null, undefined, undefined]);
      expect(t.errors[1].message).to.include('a saved value must be JSON');
    });

    it("keeps fetchChange's seen for another worker", async () => {
      const host = await serve((request, response) =>
        sendConditionally(request, response, { etag: '"1"' }, 'body'),
      );
      const changes = [];
      await t.fleet(ONCE).do('a', host.url);
      for (const calls of [1, 2]) {
        const fleet = t.fleet(ONCE);
        fleet.work(async (backoff, url) => {
          const { changed, seen } = await fetchChange(url, { seen: backoff.saved, backoff });
          changes.push(changed);
          backoff.save(seen);
        });
        if (calls > 1) await fleet.wake('a');
        await rested(fleet, 'a', calls).then(() => fleet.close());
      }
      await host.close();
      expect([changes, t.errors]).to.eql([[true, false], []]);
    });

    it('stores nothing from a call that timed out or had ended', async () => {
      const fleet = t.fleet({ start: 'now', min: 1, max: 1, timeout: 50 });
      const seen = [];
      const steps = [
        ({ save }) => save('kept'),
        ({ save }) => (save('early'), sleep(80).then(() => save('late'))),
        ({ save }) => void sleep(0, 'detached').then(save),
      ];
      fleet.work((backoff) => steps[seen.push(backoff.saved) - 1]?.(backoff));
      await fleet.do('a');
      await eventually(() => seen.length > 10 && t.errors.length > 1);
      expect(new Set(seen.slice(1))).to.eql(new Set(['kept']));
      expect(t.errors.join()).to.match(/^TimeoutError.*save came after its call had ended/);
    });

    it('stores nothing from a call that was taken over', async () => {
      const [gate, reports, seen] = [makeGate(), [], []];
      const fleet = t.fleet({ ...ONCE, onCall: ({ waitMs }) => reports.push(waitMs) });
      fleet.work(
        ({ save, saved }) => (seen.push(saved) === 1 ? (save('lost'), gate.pass()) : save('won')),
        {
          worker: { ...QUICK_TAKEOVER, skipLockRenewal: true },
        },
      );
      await fleet.do('a');
      await rested(fleet, 'a', 1).finally(gate.open);
      await eventually(() => reports.length === 2);
      await fleet.wake('a');
      await rested(fleet, 'a', 2);
      expect([seen, reports[1]]).to.eql([[undefined, undefined, 'won'], undefined]);
    });
  });

  it('is reported once its wait is stored, and can wake itself', async () => {
    const [reports, error] = [[], new Error('no')];
    const fleet = t.fleet({
      ...ONCE,
      onCall: async (report) => reports.push({ ...report, stored: await fleet.inspect('a') }),
    });
    let last;
    const steps = [
      ({ wake }) => (wake(), sleep(30, 'more')),
      (backoff) => ((last = backoff), Promise.reject(error)),
      ({ kill }) => kill(),
    ];
    await fleet.do('a', null, { group: 'g' });
    await sleep(50);
    fleet.work((backoff) => steps.shift()(backoff));
    await eventually(() => reports.length === 2);
    expect(reports[1].stored).to.include({ state: 'waiting', calls: 2, failures: 1 });
    last.wake();
    await eventually(() => reports.length === 3);
    expect(reports[0]).to.include({ id: 'a', group: 'g', attempt: 1, value: 'more', waitMs: 0 });
    expect(reports[0].durationMs).to.be.at.least(28);
    expect(reports[0].lateMs).to.be.at.least(45);
    expect(reports[1]).to.include({ attempt: 1, failed: true, error });
    expect(reports[1].waitMs).to.be.within(HOUR - 20_000, HOUR + 100);
    expect(reports[2]).to.include({ failed: false, waitMs: undefined });
  });

  it('shows any process how long its call has run', async () => {
    const fleet = t.fleet(ONCE);
    await t.spawn(ONCE, { skewMs: HOUR });
    await fleet.do('a', HOUR);
    await fleet.do('b', 0);
    const { at } = await eventually(() => t.starts('a')[0]);
    await sleep(300);
    expect((await fleet.inspect('a')).runningMs).to.be.within(290, Date.now() - at + 1000);
    expect(await rested(fleet, 'b', 1)).to.include({ runningMs: 0, data: 0 });
  });
});

describe("A fleet's list", () => {
  const t = useFleets();

  it('has every poller that lives throughout, while jobs move and others come and go', async () => {
    const fleet = t.fleet({ min: 1, max: 1 });
    const ids = idsOf(2000);
    await Promise.all(ids.map((id) => fleet.do(id, { id })));
    fleet.work(() => sleep(1));
    const seen = new Set();
    for await (const { id, data } of fleet.list()) {
      if (!data) continue;
      expect(data).to.eql({ id });
      seen.add(id);
      void fleet
        .do(`more ${id}`)
        .then(() => id % 2 && fleet.kill(`more ${id}`))
        .catch(() => {});
    }
    expect(seen).to.eql(new Set(ids));
  });

  it("has no other fleet's pollers, and no killed one", async () => {
    const fleets = ['a*', 'ab', '[a]\\'].map((name) => t.fleet(ONCE, name));
    const gate = makeGate();
    expect(await listAll(fleets[0])).to.eql([]);
    fleets[0].work(gate.pass);
    await fleets[0].do('killed');
    await gate.reached;
    await fleets[0].kill('killed');
    await Promise.all(fleets.map((fleet, index) => fleet.do(`id:${index}`)));
    const lists = await Promise.all(fleets.map(listAll)).finally(gate.open);
    expect(lists.map((list) => list.map(({ id }) => id))).to.eql([['id:0'], ['id:1'], ['id:2']]);
  });

  it('reads large pollers a few at a time', async () => {
    const fleet = t.fleet();
    await Promise.all(idsOf(20).map((id) => fleet.do(id, 'x'.repeat(600_000))));
    await fleet.list().next();
    expect((await t.commandCounts()).hmget).to.equal(2);
    expect(await listAll(fleet)).to.have.length(20);
  });

  it('misses nobody if Redis restarts meanwhile', async () => {
    const fleet = t.fleet();
    await Promise.all(idsOf(2000).map((id) => fleet.do(id)));
    const seen = new Set();
    let count = 0;
    for await (const { id } of fleet.list()) {
      seen.add(id);
      if (++count === 1000) await t.redis.stop().then(t.redis.start);
      if (count === 1000) await eventually(() => t.client.dbsize().catch(() => 0));
    }
    expect(seen.size).to.equal(2000);
  });
});

describe('A fleet that closes with a deadline', () => {
  const t = useFleets();

  it('lets calls end until then, and gives the others to another worker at once', async () => {
    const reports = {};
    const onCall = (report) => (reports[report.id] = report);
    const fleet = t.fleet({ ...ONCE, min: 3600, max: 3600, unit: 's', onCall });
    const signals = {};
    fleet.work(({ id, signal, save, holdMs }) => {
      signals[id] = signal;
      save('unfinished');
      if (id === 'held') holdMs(HOUR);
      return id === 'quick' ? sleep(400) : id === 'hung' ? hang() : sleep(HOUR, 0, { signal });
    });
    for (const id of ['hung', 'polite', 'held', 'quick']) await fleet.do(id);
    await eventually(() => Object.keys(signals).length === 4);
    const [other, repeated] = [t.fleet(ONCE), []];
    expect(await fleet.close({ deadline: -1 }).catch(String)).to.include('RangeError');
    const closings = [fleet.close(), fleet.close({ deadline: '1' })];
    other.work(({ id, attempt, saved }) => repeated.push([id, attempt, saved]));
    await Promise.all(closings);
    await eventually(() => repeated.length === 2, 3000);
    expect(repeated).to.have.deep.members(['hung', 'polite'].map((id) => [id, 1, undefined]));
    expect([signals.quick.aborted, signals.hung.aborted, t.errors]).to.eql([false, true, []]);
    expect(reports.polite).to.include({ failed: false, waitMs: 0 });
    expect(await rested(other, 'polite', 1)).to.include({ failures: 0, lastError: undefined });
    await rested(other, 'held', 0);
  });

  for (const signal of ['SIGSTOP', 'SIGKILL']) {
    it(`resolves, and lets the process end, when a call hangs and Redis got ${signal}`, async () => {
      const printed = runModule(`
        import { createFleet } from 'xb/bullmq';
        const fleet = createFleet('test', { connection: ${JSON.stringify(t.connection)}, onError() {} });
        await new Promise((resolve) => fleet.work(() => (resolve(), new Promise(() => {}))));
        void fleet.do('ready', null, { start: 'wait', min: 1e6 }).catch(() => {});
        await new Promise((resolve) => setTimeout(resolve, 1000));
        const began = performance.now();
        await fleet.close({ deadline: 300 });
        const closedMs = performance.now() - began;
        process.on('exit', () => console.log(JSON.stringify([closedMs, performance.now() - began])));`);
      const fleet = t.fleet({ start: 'now' });
      await fleet.do('a');
      await eventually(() => fleet.inspect('ready'));
      await fleet.close();
      await (signal === 'SIGKILL' ? t.redis.stop(signal) : t.redis.signal(signal));
      const [closedMs, endedMs] = JSON.parse(
        await printed.finally(() => t.redis.signal('SIGCONT')),
      );
      // Without the deadline it would take for ever, and with only the calls aborted, 10 s.
      expect(closedMs).to.be.within(190, 3000);
      // A request that went on waiting for Redis would hold the process for 10 s.
      expect(endedMs).to.be.below(6000);
    });
  }
});
