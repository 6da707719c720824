import { getEventListeners } from 'node:events';
import { expect } from 'chai';
import sinon from 'sinon';
import Xb, { pollValue } from '../../lib/index.js';
import { gaps, hang, onBothTimers } from '../support/clocks.js';

const EPOCH = 1e12;
const BOOM = new Error('boom');
const IDLE = {
  value: undefined,
  error: undefined,
  running: false,
  paused: false,
  done: false,
  updatedAt: undefined,
  nextCallAt: undefined,
};
const noop = () => {};
const fail = () => Promise.reject(BOOM);

onBothTimers('pollValue', (t) => {
  beforeEach(() => sinon.stub(Date, 'now').callsFake(() => EPOCH + t.clock.now));

  /** Its methods are used detached throughout. `act` also gets the call's number. */
  function make(act, options) {
    const times = [];
    const callback = (backoff) => act(backoff, times.push(t.clock.now));
    const polled = pollValue(callback, { xb: t.xb, min: 100, jitter: 0, ...options });
    return { ...polled, polled, times };
  }
  /** A call that hangs keeps the timer of its timeout. */
  function outlastTimeouts() {
    t.xb.killAll();
    return t.tick(30_000);
  }
  const count = (_, call) => call;
  const slowCount = (_, call) => t.sleep(10).then(() => call);

  describe('polling', () => {
    it('keeps a hold for the next subscriber on a fake clock that starts at 0', async () => {
      let epochMs = 0;
      Date.now.callsFake(() => epochMs);
      const { subscribe, times } = make(({ holdMs }) => holdMs(500));
      const unsubscribe = subscribe(noop);
      await t.tick(200);
      epochMs = 200;
      unsubscribe();
      subscribe(noop);
      await t.tick(300);
      expect(times).to.eql([0, 500]);
    });

    it('hands the callback the last value, backs off while it is equal, and resets on news', async () => {
      const lasts = [];
      const { subscribe, get, times } = make(({ last }, call) => {
        lasts.push(last);
        return { big: call > 3 };
      });
      subscribe(noop);
      await t.tick(0);
      const first = get().value;
      await t.tick(300);
      expect(get().value).to.equal(first);
      await t.tick(700);
      expect(times).to.eql([0, 100, 300, 700, 800, 1000]);
      expect(lasts).to.eql([undefined, first, first, first, { big: true }, { big: true }]);
    });

    it('starts at once, waits 1 s to 60 s with jitter, and gives a call 30 s by default', async () => {
      sinon.stub(Math, 'random').returns(0);
      const { subscribe, times } = make(noop, { min: undefined, jitter: undefined });
      const stuck = make(hang, { onError: noop });
      subscribe(noop);
      stuck.subscribe(noop);
      await t.tick(29_999);
      expect(stuck.get().running).to.equal(true);
      await t.tick(1);
      expect(stuck.get().error.name).to.equal('TimeoutError');
      await t.tick(62_000);
      expect(gaps(times)).to.eql([0, 1000, 1000, 2000, 4000, 8000, 16_000, 30_000, 30_000]);
      await outlastTimeouts();
    });

    it("is an ordinary poller of Xb, or of its registry, with that one's settings", async () => {
      const leave = pollValue(noop, { id: 'mine' }).subscribe(noop);
      expect(Xb.inspect('mine').state).to.equal('waiting');
      leave();
      const reports = [];
      t.xb.init({ timeout: 5 });
      const onCall = ({ value, error, waitMs }) => reports.push([value ?? error.name, waitMs]);
      const act = (_, call) => (call > 1 ? call : hang());
      make(act, { onCall, onError: noop, until: Boolean }).subscribe(noop);
      await t.tick(1000);
      expect(reports).to.eql([
        ['TimeoutError', 100],
        [2, undefined],
      ]);
    });

    it('takes its own equals', async () => {
      const { subscribe, get } = make(count, { equals: (last, next) => next - last < 3 });
      subscribe(noop);
      await t.tick(300);
      expect(get().value).to.equal(1);
      await t.tick(400);
      expect(get().value).to.equal(4);
    });

    for (const until of [(n) => n === 2, async (n) => n === 2]) {
      it(`ends for good at ${until}`, async () => {
        const { subscribe, get, refresh, times } = make(count, { until });
        const leave = subscribe(noop);
        await t.tick(1000);
        leave();
        subscribe(noop);
        expect(await refresh()).to.equal(2);
        await t.tick(1000);
        expect(get()).to.eql({ ...IDLE, value: 2, done: true, updatedAt: EPOCH + 100 });
        expect([times, t.xb.list()]).to.eql([[0, 100], []]);
      });
    }

    it('keeps the value that until accepts, though equals sees no news in it', async () => {
      const options = { equals: () => true, until: (n) => n === 3 };
      const { subscribe, get } = make(count, options);
      subscribe(noop);
      await t.tick(1000);
      expect(get()).to.include({ value: 3, done: true });
    });

    it('waits for an async equals', async () => {
      const { subscribe, get, times } = make(count, { equals: async (_, next) => next > 2 });
      subscribe(noop);
      await t.tick(1000);
      expect([get().value, times.length > 2]).to.eql([2, true]);
    });

    for (const name of ['equals', 'until']) {
      it(`fails the call if ${name} throws`, async () => {
        const check = (...values) => values.includes(2) && expect.fail('bad');
        const { subscribe, get } = make(count, { [name]: check });
        subscribe(noop);
        await t.tick(100);
        expect(get()).to.include({ value: 1, error: t.logged.pop() });
        expect(get().error.message).to.equal('bad');
        await t.tick(200);
        expect(get()).to.include({ value: 3, error: undefined });
      });
    }

    it('ignores a call that settles after its timeout', async () => {
      const act = (_, call) => (call === 1 ? t.sleep(170).then(() => 'late') : hang());
      const until = sinon.fake.returns(true);
      const { subscribe, get, times } = make(act, { timeout: 50, onError: noop, until });
      subscribe(noop);
      await t.tick(400);
      expect(get()).to.include({ value: undefined, done: false });
      expect([times, until.callCount]).to.eql([[0, 150, 400], 0]);
      await outlastTimeouts();
    });

    it('has an error after a rejection with nothing in it', async () => {
      for (const cause of [undefined, null, 0, '']) {
        const { refresh, get } = make(() => Promise.reject(cause), { onError: noop });
        const outcome = t.track(refresh());
        await t.tick(0);
        expect(get().error).to.equal(outcome.error).and.be.an('error').and.include({ cause });
      }
    });

    it('works with Math.random stubbed', async () => {
      sinon.stub(Math, 'random').returns(0.5);
      const { polled, refresh } = make(count, { until: (n) => n === 3 });
      const [values, outcomes] = [[], [refresh(), refresh()].map(t.track)];
      void (async () => {
        for await (const value of polled) values.push(value);
      })();
      await t.tick(1000);
      expect([values, outcomes.map(({ value }) => value)]).to.eql([
        [1, 2, 3],
        [1, 1],
      ]);
    });

    it('checks its input at once', () => {
      expect(() => pollValue()).to.throw(TypeError, 'callback must be');
      expect(() => pollValue(noop).subscribe()).to.throw(TypeError, 'listener must be');
      for (const name of ['equals', 'until', 'xb', 'min', 'other']) {
        expect(() => pollValue(noop, { [name]: 'x' })).to.throw(TypeError, name);
      }
    });

    it('ends with the error if its id is taken', async () => {
      t.poll(noop, { id: 'taken' });
      const { refresh, get } = make(count, { id: 'taken' });
      const error = await refresh().catch((reason) => reason);
      expect(error.message).to.include('id must be unique');
      expect([get(), t.logged.pop()]).to.eql([{ ...IDLE, error, done: true }, error]);
    });
  });

  describe('subscribers', () => {
    it('are needed for anything to happen', async () => {
      const { get, times } = make(count);
      const state = get();
      await t.tick(1000);
      expect(get()).to.equal(state).and.eql(IDLE);
      expect([times, t.xb.list(), await t.timersLeft()]).to.eql([[], [], 0]);
    });

    it('hear of the state at once and at each change', async () => {
      const act = (_, call) => t.sleep(10).then(call === 2 ? fail : () => 'same');
      const { subscribe, get } = make(act, { onError: noop });
      const states = [];
      subscribe((state) => states.push(state));
      expect(states).to.eql([{ ...IDLE, nextCallAt: EPOCH }]);
      await t.tick(400);
      const first = { ...IDLE, value: 'same', updatedAt: EPOCH + 10 };
      expect(states.slice(1)).to.eql([
        { ...IDLE, running: true },
        { ...first, nextCallAt: EPOCH + 110 },
        { ...first, running: true },
        { ...first, error: BOOM, nextCallAt: EPOCH + 320 },
        { ...first, error: BOOM, running: true },
        { ...first, updatedAt: EPOCH + 330, nextCallAt: EPOCH + 730 },
      ]);
      expect(get()).to.equal(states.at(-1));
    });

    it('see no next call during a pause', async () => {
      const { subscribe, get } = make(count);
      subscribe(noop);
      await t.tick(10);
      t.xb.pauseAll();
      expect(get()).to.include({ paused: true, nextCallAt: undefined });
      t.xb.resumeAll();
      expect(get()).to.include({ paused: false, nextCallAt: EPOCH + 100 });
    });

    it('share one poller, 10,000 of them too, and may be one function', async () => {
      const { subscribe, times } = make(count);
      let told = 0;
      const listener = () => told++;
      const leaves = Array.from({ length: 10_000 }, () => subscribe(listener));
      await t.tick(0);
      expect([told, times]).to.eql([30_000, [0]]);
      for (const leave of [leaves[1], ...leaves.slice(1)]) leave();
      expect([told, t.xb.list().length]).to.eql([30_000, 1]);
      leaves[0]();
      expect(t.xb.list()).to.eql([]);
    });

    it('are not disturbed by one that throws', async () => {
      const { subscribe } = make(count);
      const values = [];
      const leave = subscribe(() => expect.fail('listener'));
      subscribe(({ value }) => values.push(value));
      await t.tick(0);
      expect([values, t.logged.splice(0).length]).to.eql([[undefined, undefined, 1], 3]);
      leave();
    });

    it('never hear of an old state when one changes it', async () => {
      const { subscribe, get } = make(count);
      const stale = [];
      subscribe(({ value }) => value && t.xb.pauseAll());
      subscribe((state) => stale.push(state !== get()));
      await t.tick(0);
      expect(stale).to.eql([false, false, false]);
    });

    it('abort the call when the last one leaves, and its value is ignored', async () => {
      let signal;
      const { subscribe, get } = make((backoff) => ((signal = backoff.signal), slowCount(0, 1)));
      const leave = subscribe(noop);
      await t.tick(5);
      leave();
      await t.tick(1000);
      expect([signal.aborted, get()]).to.eql([true, IDLE]);
    });

    for (const how of ['leaves', 'kills']) {
      it(`get no call if one ${how} as it starts`, async () => {
        const { subscribe, times } = make(count);
        const leave = subscribe(
          ({ running }) => running && (how === 'kills' ? t.xb.killAll : leave)(),
        );
        await t.tick(1000);
        expect(times).to.eql([]);
      });
    }

    for (const [start, at] of [
      ['now', 0],
      ['wait', 100],
      [{ delayMs: 400, dueInMs: 300 }, 300],
    ]) {
      it(`make one call at ${at} ms in Strict Mode`, async () => {
        const { subscribe, times } = make(count, { start });
        subscribe(noop)();
        subscribe(noop);
        await t.tick(at + 50);
        expect(times).to.eql([at]);
      });
    }

    it('that come back find the value, wait for min, and go on from the delay', async () => {
      const { subscribe, get, times } = make(() => t.sleep(10).then(() => 'same'));
      let leave = subscribe(noop);
      await t.tick(340);
      for (let i = 0; i < 8; i++) {
        leave();
        await t.tick(10);
        leave = subscribe(noop);
        expect(get().value).to.equal('same');
      }
      await t.tick(1000);
      expect(times).to.eql([0, 110, 320, 430, 1240]);
    });

    it('that come back wait for min after an aborted call, unless there is nothing to show', async () => {
      const { subscribe, times } = make(slowCount);
      for (const stay of [5, 115, 150]) {
        const leave = subscribe(noop);
        await t.tick(stay);
        leave();
      }
      expect(times).to.eql([0, 5, 115, 220]);
    });

    for (const stay of [5, 20]) {
      it(`that leave at ${stay} ms and come back obey a hold`, async () => {
        const { subscribe, refresh, times } = make(({ holdMs }) => (holdMs(500), t.sleep(10)));
        const leave = subscribe(noop);
        await t.tick(stay);
        leave();
        subscribe(noop)();
        subscribe(noop);
        await t.tick(100);
        void refresh();
        await t.tick(500);
        expect(times).to.eql([0, 500]);
      });
    }
  });

  describe('refresh', () => {
    it('needs no subscriber, shares one call, and leaves no poller', async () => {
      const { refresh, get, times } = make(slowCount);
      const outcomes = [refresh(), refresh(), refresh()].map(t.track);
      await t.tick(1000);
      expect(outcomes).to.eql(Array(3).fill({ at: 10, value: 1 }));
      expect([times, t.xb.list(), get().nextCallAt]).to.eql([[0], [], undefined]);
    });

    it('waits for a call that starts after it, also if the subscriber leaves', async () => {
      const { subscribe, refresh } = make(slowCount);
      const leave = subscribe(noop);
      await t.tick(5);
      const outcome = t.track(refresh());
      leave();
      await t.tick(100);
      expect(outcome.value).to.equal(2);
      expect(outcome.at).to.be.within(20, 21);
    });

    it("rejects with its call's error, which nobody has to catch", async () => {
      const { refresh } = make(fail, { onError: noop });
      void refresh();
      const outcome = t.track(refresh());
      await t.tick(0);
      expect(outcome).to.eql({ at: 0, error: BOOM });
    });

    it('obeys a pause', async () => {
      t.xb.pauseAll();
      const outcome = t.track(make(count).refresh());
      await t.tick(500);
      t.xb.resumeAll();
      await t.tick(0);
      expect(outcome).to.eql({ at: 500, value: 1 });
    });

    it('gives the final value if the running call is the last', async () => {
      const { subscribe, refresh } = make(slowCount, { until: () => true });
      subscribe(noop);
      await t.tick(5);
      const outcome = t.track(refresh());
      await t.tick(5);
      expect(outcome).to.eql({ at: 10, value: 1 });
    });

    for (const [how, kill] of Object.entries({
      kill: () => t.xb.kill('id'),
      killAll: () => t.xb.killAll(),
      close: () => t.xb.close({ deadline: 1 }),
      'a signal': (controller) => controller.abort(),
    })) {
      it(`rejects during and after ${how}, which ends the value`, async () => {
        const controller = new AbortController();
        const { signal } = controller;
        const { subscribe, refresh, get, times } = make(slowCount, { id: 'id', signal });
        const outcomes = [t.track(refresh())];
        await t.tick(5);
        outcomes.push(t.track(refresh()));
        void kill(controller);
        await t.tick(100);
        subscribe(noop);
        outcomes.push(t.track(refresh()));
        await t.tick(1000);
        expect(outcomes.map(({ error }) => error.name)).to.eql(Array(3).fill('AbortError'));
        expect([times, get()]).to.eql([[0], { ...IDLE, done: true }]);
        expect(getEventListeners(signal, 'abort')).to.eql([]);
      });
    }

    it('rejects with the error for which onError kills the poller', async () => {
      const { refresh, get } = make(fail, { onError: (_, { kill }) => kill() });
      const outcome = t.track(refresh());
      await t.tick(0);
      expect([outcome.error, get()]).to.eql([BOOM, { ...IDLE, error: BOOM, done: true }]);
    });
  });

  describe('for await', () => {
    function read(polled, onValue) {
      const values = [];
      const loop = async () => {
        for await (const value of polled) {
          values.push(value);
          if (await onValue?.(value)) break;
        }
      };
      return { values, outcome: t.track(loop()) };
    }

    it('gives the first value and each change, falsy ones too, and ends after until', async () => {
      const results = [undefined, undefined, 0, BOOM, 0, '', null, false];
      const act = (_, call) => (results[call - 1] === BOOM ? fail() : results[call - 1]);
      const { polled } = make(act, { until: (value) => value === false, onError: noop });
      const { values, outcome } = read(polled);
      await t.tick(5000);
      expect(values).to.eql([undefined, 0, '', null, false]);
      expect(outcome).to.have.keys('at', 'value');
      const late = read(polled);
      await t.tick(0);
      expect(late.values).to.eql([false]);
    });

    it('gives a slow reader the latest', async () => {
      const { values } = read(make(count, { until: (n) => n === 7 }).polled, () => t.sleep(230));
      await t.tick(2000);
      expect(values).to.eql([1, 3, 5, 7]);
    });

    it('unsubscribes on break', async () => {
      const { values } = read(make(count).polled, (n) => n === 2);
      await t.tick(1000);
      expect([values, t.xb.list()]).to.eql([[1, 2], []]);
    });

    it("is found under Babel's name for the iterator too", () => {
      const { polled } = make(count);
      expect(polled['@@asyncIterator']).to.equal(polled[Symbol.asyncIterator]).and.be.a('function');
    });

    it('can be ended while it waits', async () => {
      const iterator = make(hang).polled[Symbol.asyncIterator]();
      const waiting = [iterator.next(), iterator.next()];
      await iterator.return();
      expect((await Promise.all(waiting)).map(({ done }) => done)).to.eql([true, true]);
    });

    it('throws the reason of an aborted signal, and just ends at another kill', async () => {
      const controller = new AbortController();
      const aborted = read(make(count, { signal: controller.signal }).polled);
      const killed = read(make(count).polled);
      await t.tick(50);
      controller.abort(BOOM);
      t.xb.killAll();
      const late = read(make(count, { signal: controller.signal }).polled);
      await t.tick(0);
      expect(aborted).to.eql({ values: [1], outcome: { at: 50, error: BOOM } });
      expect(killed).to.eql({ values: [1], outcome: { at: 50, value: undefined } });
      expect(late).to.eql({ values: [], outcome: { at: 50, error: BOOM } });
    });
  });
});
