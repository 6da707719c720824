import { nextTick } from 'node:process';
import { setImmediate as turn } from 'node:timers/promises';
import sinon from 'sinon';
import { useQueues } from '../../lib/timers/runtime.js';

/**
 * A fake event loop on which time never stands still: every reading of the clock takes a little,
 * and timers fire at odd fractions of a millisecond.
 */
class MovingClock {
  now = 0.37;
  timers = new Set();

  /** Timers fire up to `mostEarly` before their time, as Node's do. */
  constructor(mostEarly) {
    this.mostEarly = mostEarly;
  }

  read = () => (this.now += Math.random() / 1000);

  setTimeout = (callback, ms) => {
    const error = Math.random() * (0.3 + this.mostEarly) - this.mostEarly;
    return this.#add(callback, Math.max(ms, 1) + error);
  };

  setImmediate = (callback) => this.#add(callback, 0);

  clearTimeout = (timer) => this.timers.delete(timer);

  async tick(ms) {
    const end = this.now + ms;
    for (;;) {
      await turn();
      const [next] = [...this.timers].sort((a, b) => a.at - b.at);
      if (!next || next.at > Math.max(end, this.now)) break;
      this.timers.delete(next);
      this.now = Math.max(this.now, next.at);
      next.callback();
    }
    this.now = Math.max(this.now, end);
  }

  #add(callback, ms) {
    const timer = { callback, at: this.now + ms, unref() {} };
    this.timers.add(timer);
    return timer;
  }
}

/** Each gives a moving clock that xb runs by, and the function that gives xb its real one back. */
export const MOVING_TIMERS = {
  'host timers'() {
    const [clock, sandbox] = [new MovingClock(0), sinon.createSandbox()];
    const setTimeout = Object.assign(clock.setTimeout, {
      clock: { performance: { now: clock.read } },
    });
    sandbox.replace(globalThis, 'setTimeout', setTimeout);
    sandbox.replace(globalThis, 'clearTimeout', clock.clearTimeout);
    return { clock, restore: () => sandbox.restore() };
  },
  'the shared queue'() {
    const clock = new MovingClock(0.9);
    return { clock, restore: useQueues({ ...clock, now: clock.read, nextTick }, setTimeout) };
  },
};
