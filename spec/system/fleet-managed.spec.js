import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { transformSync } from 'esbuild';
import sinon from 'sinon';
import { fetchChange } from '../../lib/http/index.js';
import { hang } from '../support/clocks.js';
import { exampleUnder } from '../support/docs.js';
import { runModule } from '../support/process.js';
import { eventually, sendConditionally, serve } from '../support/server.js';
import {
  expectLeft,
  idsOf,
  listAll,
  makeGate,
  QUICK_TAKEOVER,
  rested,
  useFleets,
} from './support/fleets.js';

const HOUR = 3_600_000;
const ONCE = { start: 'now', min: HOUR, max: 100 * HOUR, jitter: 0 };

describe("A fleet's poller", () => {
  const t = useFleets();

  let began;
  beforeEach(() => (began = Date.now()));

  async function expectDueIn(fleet, id, ms) {
    expectLeft((await fleet.inspect(id)).dueInMs, ms, began);
  }

  it('takes the commands of one process for one id in the order they were given', async () => {
    const fleet = t.fleet();
    await fleet.do('a', 1);
    const answers = [fleet.kill('a'), fleet.do('a', 2), fleet.kill('a'), fleet.do('a', 3)];
    answers.push(fleet.do('a', 4), fleet.update('a', { group: 'g' }));
    expect(await Promise.all(answers)).to.eql([true, true, true, true, false, true]);
    expect(await fleet.inspect('a')).to.include({ data: 3, group: 'g' });
  });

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

    it('backs off to ten times a lone min, wherever that is given', async () => {
      const far = { start: { delayMs: 1e12, dueInMs: 0 } };
      const [lone, bounded] = [t.fleet({ min: '1 min' }), t.fleet({ max: '5s' })];
      await lone.do('of the fleet', 1, far);
      await bounded.do('of do', 1, { ...far, min: '6s' });
      await bounded.do('within max', 1, { ...far, min: '2s' });
      await bounded.do('of update', 1, { start: 'now' });
      await bounded.update('of update', { min: '1h', factor: 1e6 });
      const delayOf = async (fleet, id) => (await fleet.inspect(id)).delayMs;
      expect(await delayOf(lone, 'of the fleet')).to.equal(600_000);
      expect(await delayOf(bounded, 'of do')).to.equal(60_000);
      expect(await delayOf(bounded, 'within max')).to.equal(5000);
      bounded.work(() => {});
      await rested(bounded, 'of update', 1);
      await bounded.update('of update', { min: '20ms' });
      await eventually(async () => (await delayOf(bounded, 'of update')) === 5000);
    });

    it('takes durations with their units, whatever unit says', async () => {
      const fleet = t.fleet({
        unit: 'days',
        min: '1.5H',
        max: '2 days',
        timeout: '20ms',
        start: 'now',
      });
      await fleet.do('a');
      await fleet.do('b', 1, { min: ' 5 min ', unit: 'h', group: null });
      fleet.work(hang);
      expect(await rested(fleet, 'a', 1)).to.include({ delayMs: 1.5 * HOUR, failures: 1 });
      expect(await rested(fleet, 'b', 1)).to.include({ delayMs: 300_000, group: undefined });
      await fleet.update('b', { min: '600s' });
      expect(await fleet.inspect('b')).to.include({ delayMs: 600_000 });
      for (const min of ['5 months', '1m30s'])
        expect(await fleet.update('b', { min }).catch(String)).to.include('"30s"');
      expect(await fleet.close({ deadline: '20s' })).to.equal(0);
    });

    for (const group of ['g', null]) {
      it(`keeps the holds of a snapshot ${group ? 'in a group' : 'with no group'}`, async () => {
        const [old, fleet] = [t.fleet(ONCE, 'old'), t.fleet(ONCE)];
        old.work(({ holdMs, holdGroupMs }) => (holdMs(2 * HOUR), holdGroupMs(3 * HOUR)));
        await old.do('a', 1, { group: 'g' });
        const start = JSON.parse(JSON.stringify(await rested(old, 'a', 1)));
        expectLeft(start.heldMs, 2 * HOUR, began);
        expectLeft(start.groupHeldMs, 3 * HOUR, began);

        const called = [];
        fleet.work(({ id }) => called.push(id));
        began = Date.now();
        await fleet.do('a', 1, { start: { ...start, dueInMs: 0 }, group });
        await fleet.do('joins', 1, { group: 'g' });
        await Promise.all([fleet.wake('a'), fleet.reset('a'), fleet.update('a', { max: 1 })]);
        await fleet.do('a', 1, { start, group: 'free' });
        await fleet.do('last', 1, { group: 'free' }).then(() => rested(fleet, 'last', 1));
        expect(called).to.eql(group ? ['last'] : ['joins', 'last']);
        const restored = await fleet.inspect('a');
        expectLeft(restored.heldMs, group ? start.heldMs : start.groupHeldMs, began);
        expectLeft(restored.dueInMs, start.groupHeldMs, began);
      });
    }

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

    it('is not written to if it has those values already', async () => {
      const fleet = t.fleet();
      const options = { min: '1h', max: Infinity, timeout: '1 min', group: 'g' };
      await fleet.do(
        'a',
        { n: 1 },
        { ...options, start: { delayMs: 4 * HOUR, dueInMs: 9 * HOUR } },
      );
      await fleet.do('plain', 1, { start: { delayMs: 1000, dueInMs: HOUR } });
      const [before, plain] = [await t.entry('a'), await t.entry('plain')];
      for (const same of [{ ...options, data: { n: 1 } }, undefined])
        expect(await fleet.update('a', same)).to.equal(true);
      await fleet.update('plain', { min: '1s', max: '1 min' });
      expect([await t.entry('a'), (await t.entry('plain')).due]).to.eql([before, plain.due]);
    });

    it("refuses a bare number where do named another unit than the fleet's", async () => {
      const fleet = t.fleet();
      await fleet.do('a', 1, { min: 10, max: 60, unit: 's' });
      await fleet.do('same', 1, { min: 10, unit: 'ms' });
      const before = await t.entry('a');
      for (const bare of [{ max: 30 }, { min: '30', data: 2 }, { timeout: 1 }])
        expect(await t.fleet().update('a', bare).catch(String)).to.include('ambiguous');
      expect(await t.entry('a')).to.eql(before);
      const all = [{ max: '30s' }, { max: 30 }, { min: 20, unit: 's' }, { factor: 3 }];
      const answers = all.map((changes) => fleet.update('a', changes).catch(() => 'refused'));
      expect(await Promise.all(answers)).to.eql([true, 'refused', true, true]);
      expect((await t.entry('a')).timing).to.eql({ min: 20_000, max: 30_000, factor: 3 });
      expect(await fleet.update('same', { max: 30 })).to.equal(true);
    });

    it("stays in step with a table, by the docs' recipe", async () => {
      const fleet = t.fleet({ ...ONCE, start: 'wait' });
      const recipe = exampleUnder('docs/fleet.md', 'Keep pollers in step with a table');
      const { code } = transformSync(recipe, { loader: 'ts' });
      // oxlint-disable-next-line no-implied-eval -- it runs the docs' own text
      const sync = new Function('fleet', `${code}; return sync;`)(fleet);
      const row = (id, url, max = '1 day') => ({ id, url: `https://${url}`, max });
      await sync([row(1, 'a.test/1'), row(2, 'a.test/2'), row(3, 'a.test/3')]);
      const kept = await t.entry('1');
      const rows = [row(1, 'a.test/1'), row(2, 'b.test/2', '5 min'), row(4, 'a.test/4')];
      await Promise.all([sync(rows), sync(rows)]);
      const listed = (await listAll(fleet)).map((each) => [
        each.id,
        each.data.url,
        each.group,
        each.delayMs,
      ]);
      expect(listed).to.have.deep.members([
        ['1', 'https://a.test/1', 'a.test', HOUR],
        ['2', 'https://b.test/2', 'b.test', 300_000],
        ['4', 'https://a.test/4', 'a.test', HOUR],
      ]);
      expect(await t.entry('1')).to.eql(kept);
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
    expectLeft(reports[1].waitMs, HOUR, began);
    expect(reports[2]).to.include({ failed: false, waitMs: undefined });
  });

  it("counts a failed call's own wake as a reset, but not one from onError", async () => {
    const onError = (_, { id, wake, attempt }) => id === 'b' && attempt === 1 && !woke++ && wake();
    const fleet = t.fleet({ ...ONCE, onError });
    let woke = 0;
    fleet.work(({ id, wake }) => (id === 'a' && wake(), Promise.reject(new Error('down'))));
    for (const id of 'ab') await fleet.do(id, 1, { start: { delayMs: 50 * HOUR, dueInMs: 0 } });
    expect(await rested(fleet, 'a', 1)).to.include({ delayMs: HOUR, failures: 1 });
    await rested(fleet, 'b', 2);
  });

  it('is named in the log of its failure', async () => {
    const logged = sinon.stub(console, 'error');
    const fleet = t.fleet({ ...ONCE, onError: undefined });
    fleet.work(() => JSON.parse('{'));
    await fleet.do('feed:42').then(() => rested(fleet, 'feed:42', 1));
    expect(logged.args.join()).to.match(/SyntaxError.*feed:42/);
    await t.redis.stop();
    await eventually(() => logged.args.join().includes('ECONNREFUSED'));
  });

  it('shows any process how long its call has run', async () => {
    const fleet = t.fleet(ONCE);
    await t.spawn(ONCE, { skewMs: HOUR });
    await fleet.do('a', HOUR);
    await fleet.do('b', 0);
    await eventually(() => t.starts('a')[0]);
    await sleep(300);
    expect((await fleet.inspect('a')).runningMs).to.be.within(290, Date.now() - began + 2);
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
    await t.client.config('RESETSTAT');
    await fleet.list().next();
    expect((await t.commandCounts()).hget).to.equal(2);
    expect(await listAll(fleet)).to.have.length(20);
  });
});

describe('A fleet that closes with a deadline', () => {
  const t = useFleets();

  it('lets calls end until then, and gives the others to another worker at once', async () => {
    const reports = {};
    const onCall = (report) => (reports[report.id] = report);
    const fleet = t.fleet({ ...ONCE, min: 3600, max: 3600, unit: 's', onCall });
    const [signals, gate] = [{}, makeGate()];
    fleet.work(({ id, signal, save, holdMs }) => {
      signals[id] = signal;
      save('unfinished');
      if (id === 'held') holdMs(HOUR);
      return id === 'quick' ? gate.pass() : id === 'hung' ? hang() : sleep(HOUR, 0, { signal });
    });
    for (const id of ['hung', 'aborts', 'held', 'quick']) await fleet.do(id);
    await eventually(() => Object.keys(signals).length === 4);
    const [other, repeated] = [t.fleet(ONCE), []];
    expect(await fleet.close({ deadline: -1 }).catch(String)).to.include('RangeError');
    const closings = [fleet.close(), fleet.close({ deadline: '1' })];
    gate.open();
    other.work(({ id, attempt, saved }) => repeated.push([id, attempt, saved]), {
      worker: { skipStalledCheck: true },
    });
    expect(await Promise.all(closings)).to.eql([3, 3]);
    // With its stalled check off, the other worker gets only what is handed back.
    await eventually(() => repeated.length === 2);
    expect(repeated).to.have.deep.members(['hung', 'aborts'].map((id) => [id, 1, undefined]));
    expect([signals.quick.aborted, signals.hung.aborted, t.errors]).to.eql([false, true, []]);
    expect(reports.aborts).to.include({ failed: false, waitMs: 0 });
    expect(await rested(other, 'aborts', 1)).to.include({ failures: 0, lastError: undefined });
    await rested(other, 'held', 0);
  });

  // The process sleeps while Redis stops. What it does next decides whether its command is sent.
  for (const [what, signal, noticed, failure] of [
    ['is frozen', 'SIGSTOP', 'undefined', 'before Redis answered; the command may yet take effect'],
    [
      'has just died',
      'SIGKILL',
      'undefined',
      'before Redis answered; the command may yet take effect',
    ],
    ['is known to be gone', 'SIGKILL', 'complaint', 'with no connection to Redis'],
  ]) {
    it(`resolves, and lets the process end, when a call hangs and Redis ${what}`, async () => {
      const [asleep, stopped] = ['asleep', 'stopped'].map((name) => join(t.redis.folder, name));
      const printed = runModule(`
        import { existsSync, writeFileSync } from 'node:fs';
        import { createFleet } from 'xb/bullmq';
        let onError;
        const complaint = new Promise((resolve) => (onError = resolve));
        const fleet = createFleet('test', { connection: ${JSON.stringify(t.connection)}, onError });
        await fleet.do('a', null, { start: 'now' });
        await new Promise((resolve) => fleet.work(() => (resolve(), new Promise(() => {}))));
        writeFileSync(${JSON.stringify(asleep)}, '');
        while (!existsSync(${JSON.stringify(stopped)})) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
        await ${noticed};
        const command = fleet.wake('a').catch(String);
        console.log(await fleet.close({ deadline: '300ms' }), await command);`);
      await eventually(() => existsSync(asleep));
      await (signal === 'SIGKILL' ? t.redis.stop(signal) : t.redis.signal(signal));
      writeFileSync(stopped, '');
      // A command that close had waited for would have failed for 10 s without Redis.
      expect(await printed.finally(() => t.redis.signal('SIGCONT'))).to.equal(
        `1 Error: xb: the fleet closed ${failure}`,
      );
    });
  }
});
