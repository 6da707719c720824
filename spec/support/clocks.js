import { nextTick } from 'node:process';
import FakeTimers from '@sinonjs/fake-timers';
import { expect } from 'chai';
import sinon from 'sinon';
import { createXb } from '../../lib/index.js';
import { useQueues } from '../../lib/timers/runtime.js';

/** Each gives a fake clock that xb runs by, and the function that gives xb its real one back. */
export const TIMERS = {
  'host timers'() {
    const clock = FakeTimers.install({ toFake: ['setTimeout', 'clearTimeout', 'performance'] });
    return { clock, restore: () => clock.uninstall() };
  },
  'the shared queue'() {
    const clock = FakeTimers.createClock();
    const { setTimeout: set, clearTimeout, setImmediate } = clock;
    const injected = {
      now: () => clock.now,
      setTimeout: set,
      clearTimeout,
      setImmediate,
      nextTick,
    };
    return { clock, restore: useQueues(injected, setTimeout) };
  },
};

/**
 * Runs specs on both kinds of timer. `t` is filled anew for each, and each must leave no timer
 * behind and no error logged that it did not take from `t.logged`.
 */
export function onBothTimers(title, specs) {
  for (const [name, install] of Object.entries(TIMERS)) {
    describe(`${title}, on ${name}`, () => {
      const t = {
        tick: (ms) => t.clock.tickAsync(ms),
        sleep: (ms) => new Promise((resolve) => t.clock.setTimeout(resolve, ms)),
        /** Starts a poller. `times` collects when it is called; `act` also gets the call's number. */
        poll(act, options) {
          const times = [];
          const id = t.xb.do((backoff) => {
            times.push(t.clock.now);
            return act?.(backoff, times.length);
          }, options);
          return { id, times };
        },
        /** Collects when and how a promise settles. */
        track(promise) {
          const outcome = {};
          promise.then(
            (value) => Object.assign(outcome, { at: t.clock.now, value }),
            (error) => Object.assign(outcome, { at: t.clock.now, error }),
          );
          return outcome;
        },
        async timersLeft() {
          await t.tick(0);
          return [...(t.clock.timers?.values() ?? [])].filter(({ immediate }) => !immediate).length;
        },
      };
      beforeEach(() => {
        Object.assign(t, install(), { xb: createXb(), logged: [] });
        sinon.stub(console, 'error').callsFake((error) => t.logged.push(error));
      });
      afterEach(async () => {
        t.xb.killAll();
        const left = await t.timersLeft();
        t.restore();
        sinon.restore();
        expect({ left, logged: t.logged }).to.eql({ left: 0, logged: [] });
      });
      specs(t);
    });
  }
}

export function gaps(times) {
  return times.map((time, index) => time - (times[index - 1] ?? 0));
}

export function hang() {
  return new Promise(() => {});
}

export function rejectOnAbort(signal) {
  return new Promise((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));
}
