import { expect } from 'chai';
import { pollValue, valuesByKey } from '../../lib/index.js';
import { onBothTimers } from '../support/clocks.js';

const noop = () => {};

onBothTimers('A polled value', (t) => {
  /** `calls` collects when each call began and what it had for `last`, and `values` what a subscriber saw. */
  function watch(act, options) {
    const [calls, values] = [[], []];
    const callback = (backoff) => act(backoff, calls.push(`${backoff.last}@${t.clock.now}`));
    const polled = pollValue(callback, {
      xb: t.xb,
      min: 100,
      jitter: 0,
      initial: 'none',
      ...options,
    });
    const listener = ({ value }) => value === values.at(-1) || values.push(value);
    return { ...polled, calls, values, listener, leave: polled.subscribe(listener) };
  }
  const slowly = (value) => t.sleep(10).then(() => value);

  it('starts with its initial value, which getInitial keeps, and takes an equal result for news', async () => {
    const { get, getInitial, calls } = watch(() => 'none');
    const first = getInitial();
    await t.tick(100);
    expect(getInitial()).to.equal(first).and.include({ value: 'none', nextCallAt: undefined });
    expect([calls, get().updatedAt > 0]).to.eql([['none@0', 'none@100'], true]);
  });

  it('keeps a hold that onError sets before it unsubscribes', async () => {
    const onError = (_, { holdMs }) => (holdMs(500), leave());
    const { leave, subscribe, calls } = watch((_, call) => call > 1 || Promise.reject('429'), {
      onError,
    });
    await t.tick(10);
    subscribe(noop);
    await t.tick(490);
    expect(calls).to.eql(['none@0', 'none@500']);
  });

  describe('that is set', () => {
    it('has it at once, aborts the running call, and waits min', async () => {
      let signal;
      const { set, get, calls, values } = watch(
        (backoff) => (({ signal } = backoff), slowly('old')),
      );
      await t.tick(735);
      set('new');
      expect([get().value, get().running, signal.aborted]).to.eql(['new', false, true]);
      await t.tick(105);
      expect([values, calls.slice(3), signal.aborted]).to.eql([
        ['none', 'old', 'new'],
        ['old@730', 'new@835'],
        false,
      ]);
      await t.tick(5);
    });

    it('between calls clears its error, cuts a long wait, and keeps a pause', async () => {
      const { set, get, calls } = watch(() => Promise.reject(new Error('down')), {
        id: 'id',
        onError: noop,
      });
      await t.tick(800);
      set('new');
      expect(get()).to.include({ value: 'new', error: undefined });
      await t.tick(100);
      t.xb.pause('id');
      set('newer');
      await t.tick(1000);
      expect([calls.slice(4), get().paused]).to.eql([['new@900'], true]);
    });

    it('needs no subscriber, and gives a loop that comes later its value', async () => {
      const polled = pollValue(() => 'old', { xb: t.xb });
      polled.set('new');
      expect(t.xb.list()).to.eql([]);
      for await (const value of polled) return expect(value).to.equal('new');
      return expect.fail('no value');
    });

    it('answers the refresh of the call that it aborts, and leaves a later one to the next call', async () => {
      const { set, refresh } = watch((_, call) => slowly(call));
      const first = t.track(refresh());
      await t.tick(5);
      const second = t.track(refresh());
      set('new');
      await t.tick(20);
      expect([first, second]).to.eql([
        { at: 5, value: 'new' },
        { at: 15, value: 2 },
      ]);
    });

    for (const until of [(value) => value === 'end', async (value) => value === 'end']) {
      it(`is judged by ${until}`, async () => {
        const { set, get, calls } = watch(() => 'old', { until });
        await t.tick(10);
        set('end');
        await t.tick(1000);
        expect([get().done, get().value, calls, t.xb.list()]).to.eql([true, 'end', ['none@0'], []]);
      });
    }

    it('is not ended by a late verdict on a value that has been replaced', async () => {
      const { set, get } = watch(() => 'old', { until: (value) => slowly(value === 'end') });
      set('end');
      set('more');
      await t.tick(15);
      expect(get().done).to.equal(false);
    });

    it('stays as it was if until throws', () => {
      const { set, get } = watch(noop, { until: () => expect.fail('bad') });
      expect(() => set('new')).to.throw('bad');
      expect(get().value).to.equal('none');
    });

    it('by a listener as a call begins makes no such call', async () => {
      const { set, subscribe, calls } = watch(() => 'old');
      subscribe(({ running, value }) => running && value === 'none' && set('new'));
      await t.tick(100);
      expect(calls).to.eql(['new@100']);
    });
  });

  describe('that is cleared', () => {
    it('lets nothing from before reach a listener or the callback, and calls at once', async () => {
      let user = 'ann';
      const { clear, get, getInitial, calls, values } = watch(() => slowly(user));
      await t.tick(325);
      user = 'bob';
      clear();
      expect({ ...get(), nextCallAt: undefined }).to.eql(getInitial());
      await t.tick(130);
      expect([values, calls.slice(3)]).to.eql([
        ['none', 'ann', 'none', 'bob'],
        ['none@325', 'bob@435'],
      ]);
    });

    it('ignores the failure of the call that it aborted', async () => {
      const { clear, get } = watch((_, call) =>
        call > 1 ? call : slowly().then(() => expect.fail('401')),
      );
      await t.tick(5);
      clear();
      await t.tick(20);
      expect(get()).to.include({ value: 2, error: undefined });
    });

    for (const [how, options] of Object.entries({
      until: { until: (value) => value === 1 },
      'a kill': { onCall: ({ value }) => value === 1 && t.xb.killAll() },
    })) {
      it(`polls again after ${how} has ended it`, async () => {
        const { clear, get, calls } = watch((_, call) => call, options);
        await t.tick(10);
        expect(get().done).to.equal(true);
        clear();
        await t.tick(100);
        expect([get().done, calls]).to.eql([false, ['none@0', 'none@10', '2@110']]);
      });
    }

    it('by onError rejects the refresh that failed, and makes no call with no subscriber', async () => {
      const { clear, leave, refresh, calls } = watch(() => Promise.reject(new Error('401')), {
        onError: () => clear(),
      });
      leave();
      const outcome = t.track(refresh());
      await t.tick(1000);
      expect([outcome.error.message, calls]).to.eql(['xb: the value was cleared', ['none@0']]);
    });

    it('right after a kill by onError polls again', async () => {
      const onError = (_, { kill }) => (kill(), clear());
      const { clear, get } = watch((_, call) => (call > 1 ? call : Promise.reject('401')), {
        onError,
      });
      await t.tick(10);
      expect(get()).to.include({ value: 2, done: false });
    });

    it('with no subscriber makes no call, and has one at once for the next', async () => {
      const { clear, leave, subscribe, calls } = watch(() => 'ann');
      await t.tick(310);
      leave();
      clear();
      await t.tick(10);
      subscribe(noop);
      await t.tick(0);
      expect(calls.slice(3)).to.eql(['none@320']);
    });

    for (const hold of ['holdMs', 'holdGroupMs']) {
      it(`keeps ${hold}, with a subscriber or without`, async () => {
        const { clear, leave, subscribe, calls } = watch((backoff) => backoff[hold](500), {
          group: 'g',
        });
        await t.tick(10);
        clear();
        await t.tick(500);
        leave();
        clear();
        const end = subscribe(noop);
        await t.tick(490);
        end();
        expect(calls).to.eql(['none@0', 'none@500', 'none@1000']);
        await t.tick(500);
      });
    }

    for (const where of ['onError', 'the callback', 'a listener']) {
      it(`by ${where} at every failure calls once every min`, async () => {
        const from = (place) => where === place && polled.clear();
        const polled = watch(() => Promise.reject((from('the callback'), new Error('401'))), {
          onError: () => from('onError'),
        });
        polled.subscribe(({ error }) => error && from('a listener'));
        await t.tick(1050);
        expect([polled.calls.length, polled.get().error]).to.eql([13, undefined]);
      });
    }
  });

  describe('by key', () => {
    const MINUTE = 60_000;
    let job, calls;
    beforeEach(() => {
      calls = [];
      job = valuesByKey((key) => pollValue(() => calls.push(key), { xb: t.xb, min: '1h' }));
    });
    afterEach(() => job.clear());

    it('shares one poller, and is kept while in use and for five minutes more', async () => {
      const first = job(42);
      const leaves = [job('42'), job(42), job('other')].map((each) => each.subscribe(noop));
      await t.tick(10 * MINUTE);
      for (const leave of leaves) leave();
      await t.tick(5 * MINUTE - 1);
      expect([calls, job(42) === first, first.get().value]).to.eql([[42, 'other'], true, 1]);
      await t.tick(5 * MINUTE - 1);
      expect([job(42) === first, job('other').get().value]).to.eql([true, undefined]);
      await t.tick(5 * MINUTE);
      expect(job(42)).not.to.equal(first);
      job.clear();
    });

    it('is cleared and forgotten with all others, and again for as long as it is in use', async () => {
      const [used, unused] = [job(1), job(2)];
      const leave = used.subscribe(noop);
      unused.set('secret');
      await t.tick(0);
      job.clear();
      expect([used, unused].map((each) => each.get().value)).to.eql([undefined, undefined]);
      expect(job(1)).not.to.equal(used);
      await t.tick(10 * MINUTE);
      job.clear();
      expect([calls, used.get().value]).to.eql([[1, 1], undefined]);
      leave();
    });

    for (const [holdMs, expected] of [
      [0, 12],
      [4000, 3],
    ]) {
      it(`calls no sooner for a view that stays through a clear at each 401, with a hold of ${holdMs} ms`, async () => {
        const ask = async (backoff) => (calls.push(backoff.holdMs(holdMs)), expect.fail('401'));
        job = valuesByKey(() =>
          pollValue(ask, { xb: t.xb, jitter: 0, onError: () => job.clear() }),
        );
        let shown, leave;
        /** As React does, it looks the value up again soon after each change. */
        function render() {
          if (shown === (shown = job(1))) return;
          leave?.();
          leave = shown.subscribe(() => queueMicrotask(render));
        }
        render();
        await t.tick(10_000);
        leave();
        job.clear();
        expect(calls).to.have.length(expected);
      });
    }

    it('checks its input', () => {
      expect(() => valuesByKey()).to.throw(TypeError, 'make must be');
      expect(() => valuesByKey(noop)(1)).to.throw(TypeError, 'a result of pollValue');
      for (const key of [undefined, null, {}, NaN])
        expect(() => job(key)).to.throw(TypeError, 'key must be');
    });
  });
});
