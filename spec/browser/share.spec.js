import { setImmediate as turn } from 'node:timers/promises';
import { expect } from 'chai';
import fc from 'fast-check';
import sinon from 'sinon';
import { pauseWhenAway, shareAcrossTabs } from '../../lib/browser/index.js';
import { createXb, pollValue, valuesByKey } from '../../lib/index.js';
import { hang, onBothTimers } from '../support/clocks.js';
import { makeChannels, makeLocks } from './stand-ins.js';

const GLOBALS = ['window', 'document', 'navigator', 'BroadcastChannel'];
const noop = () => {};

/** The rules, on stand-in tabs. `system/tabs.spec.js` tries real ones. */
onBothTimers('shareAcrossTabs', (t) => {
  describe('with stand-ins', () => {
    let originals, tabs, calls, act, epoch;
    beforeEach(() => {
      originals = GLOBALS.map((name) => [name, Object.getOwnPropertyDescriptor(globalThis, name)]);
      for (const name of GLOBALS) delete globalThis[name];
      Object.assign(globalThis, {
        window: new EventTarget(),
        navigator: { locks: makeLocks() },
        BroadcastChannel: makeChannels(),
      });
      sinon.stub(Date, 'now').callsFake(() => epoch + t.clock.now);
      [tabs, calls, act, epoch] = [[], [], () => ({ same: true }), 1e12];
    });
    afterEach(async () => {
      for (const { xb } of [...tabs, t]) xb.killAll();
      await t.tick(1000);
      const left = [BroadcastChannel?.open.size ?? 0, (await navigator.locks?.query())?.held ?? []];
      for (const [name, original] of originals) {
        delete globalThis[name];
        if (original) Object.defineProperty(globalThis, name, original);
      }
      expect(left).to.eql([0, []]);
    });

    /** The global `document` is that of the tab that acted last. */
    async function open(label, { state = 'visible', name = 'n', idle, ...options } = {}) {
      const page = Object.assign(new EventTarget(), { visibilityState: state });
      const inTab = (action) => async (argument) => {
        globalThis.document = page;
        action(argument);
        await t.tick(0);
      };
      globalThis.document = page;
      const xb = createXb({ min: 100, jitter: 0, onError: noop });
      const callback = (backoff) => act(backoff, calls.push(`${label} ${t.clock.now}`));
      const shared = shareAcrossTabs(pollValue(callback, { xb, id: 'id', ...options }), name);
      let unsubscribe;
      const tab = {
        ...shared,
        xb,
        page,
        join: inTab(() => {
          unsubscribe = shared.subscribe(noop);
          tab.channel = [...(BroadcastChannel?.open ?? [])].at(-1);
        }),
        leave: inTab(() => unsubscribe()),
        become: inTab((visibilityState) =>
          Object.assign(page, { visibilityState }).dispatchEvent(new Event('visibilitychange')),
        ),
      };
      tabs.push(tab);
      if (!idle) await tab.join();
      return tab;
    }
    const slowCount = (_, call) => t.sleep(10).then(() => call);

    it('polls in one tab for each name, and gives a new tab the state with no call', async () => {
      const a = await open('a');
      await t.tick(50);
      const [b, other] = [await open('b'), await open('other', { name: 'other', min: 1000 })];
      expect(b.get()).to.eql(a.get()).and.not.eql(other.get());
      await t.tick(700);
      expect(calls).to.eql(['a 0', 'other 50', 'a 100', 'a 300', 'a 700']);
      expect(b.get()).to.eql(a.get());
    });

    it('keeps the identity of what has not changed, in every tab', async () => {
      act = (_, call) => (call < 3 ? [new Date(1)] : Promise.reject(new Error('down')));
      await open('a');
      const b = await open('b');
      const { value } = b.get();
      await t.tick(350);
      const state = b.get();
      await open('c');
      expect(b.get()).to.equal(state).and.include({ value });
      expect(state.error.message).to.equal('down');
    });

    const HANDOVERS = {
      'loses its subscriber': (tab) => tab.leave(),
      'is hidden': (tab) => tab.become('hidden'),
      'is killed': (tab) => tab.xb.killAll(),
      crashes(tab) {
        tab.channel.isCut = true;
        tab.xb.killAll();
      },
    };
    for (const [how, handOver] of Object.entries(HANDOVERS)) {
      it(`goes on with the delay in a visible tab when the leader ${how}`, async () => {
        const [a, hidden] = [await open('a'), await open('hidden', { state: 'hidden' })];
        const b = await open('b');
        await t.tick(350);
        await handOver(a);
        await t.tick(1200);
        expect(calls).to.eql(['a 0', 'a 100', 'a 300', 'b 700', 'b 1500']);
        expect(hidden.get()).to.eql(b.get()).and.include({ done: false });
      });

      for (const [hold, at] of [
        ['holdMs', 5],
        ['holdMs', 50],
        ['holdGroupMs', 5],
      ]) {
        it(`obeys ${hold} when the leader ${how} at ${at} ms`, async () => {
          act = (backoff, call) => (backoff[hold](500), slowCount(backoff, call));
          const [a, b] = [await open('a', { group: 'g' }), await open('b', { group: 'g' })];
          await t.tick(at);
          await handOver(a);
          const outcome = t.track(b.refresh());
          await t.tick(600);
          expect([calls, outcome]).to.eql([['a 0', 'b 500'], { at: 510, value: 2 }]);
        });
      }

      it(`answers a refresh when the leader ${how} during its call`, async () => {
        act = slowCount;
        const [a, , c] = [await open('a'), await open('b'), await open('c')];
        await t.tick(50);
        const outcome = t.track(c.refresh());
        await t.tick(5);
        await handOver(a);
        await t.tick(50);
        expect([calls, outcome]).to.eql([['a 0', 'a 50', 'b 55'], { at: 65, value: 3 }]);
      });
    }

    it('polls in a hidden tab only while no visible one has a subscriber', async () => {
      await open('a', { state: 'hidden' });
      await t.tick(50);
      const b = await open('b');
      await t.tick(100);
      await b.leave();
      await t.tick(200);
      expect(calls).to.eql(['a 0', 'b 100', 'a 300']);
    });

    it('catches up beside pauseWhenAway when another tab shows', async () => {
      const a = await open('a');
      pauseWhenAway(a.xb);
      const b = await open('b', { state: 'hidden' });
      pauseWhenAway(b.xb);
      await t.tick(750);
      await a.become('hidden');
      await t.tick(200);
      await b.become('visible');
      expect(calls.slice(3)).to.eql(['a 700', 'b 950']);
    });

    it('refreshes from any tab, with one call for many and with no subscriber', async () => {
      act = (backoff, call) => (call === 3 ? Promise.reject('no') : slowCount(backoff, call));
      const [a, b] = [await open('a'), await open('b', { idle: true })];
      await t.tick(50);
      const outcomes = [b.refresh(), b.refresh(), a.refresh()].map(t.track);
      await t.tick(20);
      expect(outcomes).to.eql(Array(3).fill({ at: 60, value: 2 }));
      const failed = t.track(b.refresh());
      await t.tick(0);
      expect([failed.error, calls, b.xb.list()]).to.eql(['no', ['a 0', 'a 50', 'a 70'], []]);
    });

    it('ends in every tab at until, and tells later tabs', async () => {
      act = (_, call) => call;
      const until = (n) => n === 2;
      const [a, b] = [await open('a', { until }), await open('b', { until })];
      const values = [];
      const loop = async () => {
        for await (const value of b) values.push(value);
      };
      const ended = t.track(loop());
      await t.tick(200);
      await a.leave();
      const c = await open('c', { until });
      await t.tick(1000);
      expect([values, ended.at, calls]).to.eql([[1, 2], 100, ['a 0', 'a 100']]);
      expect([c.get().done, await c.refresh()]).to.eql([true, 2]);
      await b.leave();
      await c.leave();
    });

    it('stays ended when a tab that never heard of that polls', async () => {
      act = (_, call) => call;
      const a = await open('a', { until: () => true });
      await a.leave();
      const b = await open('b');
      await a.join();
      await t.tick(100);
      expect([a.get().value, a.get().done, b.get().value]).to.eql([1, true, 3]);
      await a.leave();
    });

    it('does not repeat at once a call whose onError has killed', async () => {
      act = (_, number) => (number > 1 ? Promise.reject(new Error('401')) : 1);
      const onError = (_, { kill }) => kill();
      for (const label of 'abc') await open(label, { onError });
      await t.tick(1000);
      expect(calls).to.eql(['a 0', 'a 100', 'b 300', 'c 700']);
    });

    it('ends only in the tab that is killed, and rejects its refresh', async () => {
      act = slowCount;
      const [a, b] = [await open('a'), await open('b')];
      const outcome = t.track(b.refresh());
      b.xb.killAll();
      await t.tick(50);
      expect([outcome.error.name, b.get().done, a.get().done]).to.eql(['AbortError', true, false]);
    });

    it('ends in a following tab at a kill of its id, at its signal, and at close', async () => {
      const controller = new AbortController();
      const { signal } = controller;
      const [a, b, c, d] = [
        await open('a'),
        await open('b'),
        await open('c', { signal }),
        await open('d'),
      ];
      expect([b.xb.list(), b.xb.kill('other'), b.xb.kill('id')]).to.eql([[], false, true]);
      controller.abort();
      await d.xb.close();
      const late = await open('late', { signal });
      await a.leave();
      await t.tick(1000);
      expect([[b, c, d, late].map((tab) => tab.get().done), calls]).to.eql([
        Array(4).fill(true),
        ['a 0'],
      ]);
    });

    for (const writer of ['the leader', 'a follower', 'a tab with no subscriber']) {
      for (const [write, value, nextCall] of [
        ['set', 'new', 'a 195'],
        ['clear', 'initial', 'a 105'],
      ]) {
        it(`takes a ${write} from ${writer} to every tab, past a running call`, async () => {
          const lasts = [];
          act = (backoff) => (lasts.push(backoff.last), t.sleep(10).then(() => 'old'));
          const options = { initial: 'initial', min: 90 };
          const all = [
            await open('a', options),
            await open('b', options),
            await open('c', options),
          ];
          const idle = await open('idle', { ...options, idle: true });
          await t.tick(105);
          const tab = { 'the leader': all[0], 'a follower': all[1] }[writer] ?? idle;
          tab[write]('new');
          expect(tab.get().value).to.equal(value);
          await t.tick(9);
          expect(all.map((each) => each.get().value)).to.eql([value, value, value]);
          await t.tick(85);
          expect([calls[2], lasts[2]]).to.eql([nextCall, value]);
        });
      }
    }

    it('lets no result that is on its way undo a write', async () => {
      act = slowCount;
      const [a, b] = [await open('a'), await open('b')];
      const values = [];
      await t.tick(115);
      const delayed = sinon.stub(b.channel, 'postMessage');
      b.set('new');
      const leave = b.subscribe(({ value }) => values.push(value));
      await t.tick(10);
      delayed.restore();
      expect(a.get().value).to.equal(2);
      b.channel.postMessage(delayed.firstCall.args[0]);
      await t.tick(0);
      expect([a.get().value, [...new Set(values)]]).to.eql(['new', ['new']]);
      leave();
    });

    for (const [role, index] of Object.entries({ 'the leader': 0, 'a follower': 1 })) {
      for (const [later, value] of [
        ['clear', undefined],
        ['set', 'later'],
      ]) {
        it(`lets no earlier set that is on its way undo a ${later} in ${role}`, async () => {
          const lasts = [];
          act = ({ last }, call) => (call > 1 ? (lasts.push(last), hang()) : 'first');
          const both = [await open('a', { timeout: Infinity }), await open('b')];
          const [writer, other] = [both[index], both[1 - index]];
          const delayed = sinon.stub(other.channel, 'postMessage');
          other.set('earlier');
          await t.tick(10);
          delayed.restore();
          writer[later]('later');
          for (const [message] of delayed.args) other.channel.postMessage(message);
          await t.tick(200);
          expect([both.map((tab) => tab.get().value), lasts]).to.eql([[value, value], [value]]);
        });
      }
    }

    it('takes a clear to a tab where the value was killed', async () => {
      act = (_, call) => call;
      const [a, b] = [await open('a'), await open('b')];
      b.xb.kill('id');
      a.clear();
      await t.tick(0);
      expect(b.get()).to.include({ value: 2, done: false });
    });

    it('takes writes to a tab that holds a value but has no subscriber', async () => {
      act = (_, call) => call;
      const until = (value) => value === 1;
      const [a, b] = [await open('a', { until }), await open('b', { until })];
      for (const tab of [b, a]) await tab.leave();
      a.set('new');
      await t.tick(0);
      expect(b.get()).to.include({ value: 'new', done: true });
      a.clear();
      await t.tick(0);
      expect([b.get(), BroadcastChannel.open.size]).to.eql([b.getInitial(), 0]);
      await b.join();
      expect(b.get()).to.include({ value: 2, done: false });
    });

    it('closes the channel of a value that nobody holds any more', async () => {
      globalThis.document = new EventTarget();
      (() => shareAcrossTabs(pollValue(noop, { xb: t.xb }), 'n').set(1))();
      expect(BroadcastChannel.open.size).to.equal(1);
      // The stub keeps a stack trace of each call, and so its callers.
      Date.now.resetHistory();
      for (let i = 0; i < 100 && BroadcastChannel.open.size; i++) await turn().then(() => gc());
      expect(BroadcastChannel.open.size).to.equal(0);
    });

    it("keeps a value that was set when a new leader's call fails", async () => {
      act = () => t.sleep(10).then(() => Promise.reject(new Error('down')));
      const a = await open('a', { idle: true });
      a.set('new');
      await t.tick(5);
      await open('b');
      await a.join();
      await t.tick(10);
      expect([a.get().value, a.get().error.message]).to.eql(['new', 'down']);
    });

    it('ends in every tab at a set that until accepts, and goes on in all after a clear', async () => {
      act = (_, call) => call;
      const until = (value) => value === 'done';
      const both = [await open('a', { until }), await open('b', { until })];
      both[1].set('done');
      await t.tick(1000);
      expect([both.map((tab) => tab.get().done), calls]).to.eql([[true, true], ['a 0']]);
      both[1].clear();
      await t.tick(0);
      for (const tab of both) expect(tab.get()).to.include({ value: 2, done: false });
      expect(() => both[1].set(noop)).to.throw(TypeError, 'cannot be cloned');
    });

    for (const [cause, state, provoke, at] of [
      ['a missed call', 'visible', noop, 8000],
      ['an unanswered clear', 'visible', (tab) => tab.clear(), 2000],
      ['an unanswered refresh', 'visible', (tab) => tab.refresh(), 2000],
      ['an unanswered refresh', 'hidden', (tab) => tab.refresh(), 2000],
    ]) {
      it(`takes over in a ${state} tab from a stuck leader after ${cause}`, async () => {
        act = (_, number) => number;
        const [a, b] = [
          await open('a', { state, min: 5000 }),
          await open('b', { state, min: 5000 }),
        ];
        a.channel.isCut = true;
        a.xb.pauseAll();
        void provoke(b);
        await t.tick(at + 1);
        expect(calls[1]).to.be.oneOf([`b ${at}`, `b ${at + 1}`]);
        a.channel.isCut = false;
        a.xb.resumeAll();
        void b.refresh();
        await t.tick(5000);
        expect([calls.filter((each) => each[0] === 'a'), a.get()]).to.eql([['a 0'], b.get()]);
      });
    }

    it('leaves the lead to a leader whose call is slow, or that is paused', async () => {
      act = () => t.sleep(10_000);
      const [a, b] = [await open('a'), await open('b')];
      await t.tick(10_050);
      a.xb.pauseAll();
      await t.tick(10_000);
      expect([calls, b.get().nextCallAt]).to.eql([['a 0'], undefined]);
    });

    it('is paused in a tab whose own registry is', async () => {
      const [a, b] = [await open('a'), await open('b')];
      const seen = [];
      for (const [tab, method] of [
        [a, 'pauseAll'],
        [b, 'pauseAll'],
        [a, 'resumeAll'],
        [b, 'resumeAll'],
      ]) {
        tab.xb[method]();
        await t.tick(100);
        seen.push(`${a.get().paused} ${b.get().paused}`);
      }
      expect(seen).to.eql(['true false', 'true true', 'false true', 'false false']);
    });

    it('works with valuesByKey', async () => {
      globalThis.document = new EventTarget();
      const [a, b] = [1, 2].map(() =>
        valuesByKey((key) =>
          shareAcrossTabs(
            pollValue(() => calls.push(key), { xb: t.xb }),
            key,
          ),
        ),
      );
      const leaves = [a('x'), b('x'), b('y')].map((value) => value.subscribe(noop));
      await t.tick(10);
      expect([calls, a('x').get().value, b('x').get().value]).to.eql([['x', 'y'], 1, 1]);
      const kept = b('x');
      a.clear();
      await t.tick(10);
      expect(kept.get().value).to.equal(3);
      b.clear();
      for (const leave of leaves) leave();
    });

    it('agrees in all tabs after any events, and answers every refresh', async () => {
      const event = fc.tuple(
        fc.nat(2),
        fc.constantFrom('toggle', 'hidden', 'visible', 'set', 'clear', 'refresh'),
        fc.constantFrom(0, 0, 3, 10, 120),
      );
      let runs = 0;
      const property = fc.asyncProperty(fc.array(event, { minLength: 20 }), async (events) => {
        let stored = 0;
        act = () => Promise.resolve(stored).then((value) => t.sleep(5).then(() => value));
        const options = { name: `run ${runs++}`, max: 400 };
        const all = [await open('a', options), await open('b', options), await open('c', options)];
        const [away, outcomes] = [new Set(), []];
        for (const [index, name, ms] of events) {
          const tab = all[index];
          await tab.become(/hidden|visible/.test(name) ? name : tab.page.visibilityState);
          if (name === 'toggle')
            await (away.delete(tab) ? tab.join() : (away.add(tab), tab.leave()));
          if (name === 'refresh') outcomes.push([stored, t.track(tab.refresh())]);
          if (name === 'set' || name === 'clear') tab[name](++stored);
          await t.tick(ms);
          for (const each of all) {
            if (/set|clear/.test(name)) expect(each.get().value ?? stored).to.equal(stored);
          }
        }
        for (const tab of away) await tab.join();
        await t.tick(1000);
        for (const tab of all) expect(tab.get().value, 'the final value').to.equal(stored);
        for (const [least, { value, error }] of outcomes) {
          if (error) expect(error.message).to.include('cleared');
          else expect(value, 'a refresh').to.be.at.least(least);
        }
        expect(all.flatMap((tab) => tab.xb.list())).to.have.length(1);
        for (const tab of all) await tab.leave();
      });
      await fc.assert(property, {
        seed: 1,
        numRuns: 30,
        includeErrorInReport: true,
        endOnFailure: true,
      });
    });

    it('makes no call in a waiting tab that is resumed', async () => {
      await open('a');
      (await open('b')).xb.resume('id');
      await t.tick(100);
      expect(calls).to.eql(['a 0', 'a 100']);
    });

    it('takes over from a frozen tab, and wipes no value on the way', async () => {
      const a = await open('a', { state: 'hidden', min: 5000 });
      const b = await open('b', { state: 'hidden' });
      a.channel.isCut = true;
      act = slowCount;
      await open('c');
      await t.tick(749);
      expect(calls).to.have.length(1);
      await t.tick(6);
      expect([calls.length, b.get().value]).to.eql([2, { same: true }]);
      await t.tick(10);
      expect(b.get().value).to.equal(2);
    });

    it('gives a new leader the result that the old one sent late', async () => {
      const a = await open('a', { state: 'hidden', min: 5000 });
      const late = sinon.stub(a.channel, 'postMessage');
      const b = await open('b', { start: 'wait', min: 5000 });
      await t.tick(800);
      late.wrappedMethod.call(a.channel, late.firstCall.args[0]);
      await t.tick(4200);
      expect([calls, b.get().value]).to.eql([['a 0', 'b 5000'], { same: true }]);
    });

    it('goes on when the clock is set back', async () => {
      act = (_, call) => call;
      await open('a');
      const b = await open('b');
      epoch -= 3_600_000;
      await t.tick(100);
      expect(b.get().value).to.equal(2);
    });

    it('takes the write of a new tab after the clock is set back', async () => {
      const a = await open('a');
      a.set('old');
      epoch -= 3_600_000;
      (await open('b', { idle: true })).set('new');
      await t.tick(0);
      expect(a.get().value).to.equal('new');
    });

    it('makes one call in Strict Mode, and waits for min on coming back', async () => {
      const a = await open('a', { idle: true });
      a.subscribe(noop)();
      await a.join();
      await t.tick(310);
      await a.leave();
      await a.join();
      await t.tick(100);
      expect(calls).to.eql(['a 0', 'a 100', 'a 300', 'a 400']);
    });

    it("carries an error's name and plain fields, and says what cannot be cloned", async () => {
      const error = Object.assign(new Error('down'), { name: 'HttpError', status: 503, noop });
      const steps = [() => Promise.reject(error), () => Promise.reject(noop), () => ({ noop })];
      act = (backoff, call) => steps[call - 1]?.() ?? backoff.last;
      const [a, b] = [await open('a'), await open('b')];
      expect(a.get().error).to.equal(error);
      expect(b.get().error).to.be.an('error').and.include({ name: 'HttpError', status: 503 });
      await t.tick(100);
      expect(b.get().error.message).to.include('the error cannot be cloned');
      await t.tick(200);
      for (const tab of [a, b]) {
        expect(tab.get().error.message).to.include('the value cannot be cloned');
      }
      await t.tick(400);
      expect(b.get().error).to.equal(undefined);
    });

    for (const [lack, remove] of Object.entries({
      'Web Locks': () => (navigator.locks = undefined),
      BroadcastChannel: () => (globalThis.BroadcastChannel = undefined),
    })) {
      it(`polls in each tab without ${lack}`, async () => {
        remove();
        await open('a');
        await open('b');
        expect(calls).to.eql(['a 0', 'b 0']);
      });
    }

    it('polls for itself where locks are refused', async () => {
      const query = sinon.stub(navigator.locks, 'query').rejects(new Error('SecurityError'));
      await open('a');
      query.restore();
      expect(calls).to.eql(['a 0']);
    });

    it('polls for itself on a server, and checks its input', async () => {
      const polled = pollValue(() => 1, { xb: t.xb });
      const outcome = t.track(shareAcrossTabs(polled, 'n').refresh());
      expect(BroadcastChannel.open.size).to.equal(0);
      await t.tick(0);
      expect(outcome.value).to.equal(1);
      expect(() => shareAcrossTabs(undefined, 'n')).to.throw(TypeError, 'a result of pollValue');
      expect(() => shareAcrossTabs(polled)).to.throw(TypeError, 'name must be');
    });
  });
});
