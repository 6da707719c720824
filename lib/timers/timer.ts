/**
 * Timers. `clock()` tells the time, and a `Timer` wakes its owner at a time on that clock. One of
 * two back ends does the waiting, and the rest of xb sees neither.
 *
 *                       ┌─► host.ts    a setTimeout for each wait: pages, and fake timers
 *     Timer ─► runtime.ts
 *                       └─► queue.ts   one setTimeout for all waits: Node, Bun and Deno
 *
 * A host timer costs an allocation and the runtime's bookkeeping for each wait. The shared queue
 * avoids both. Timers that are due together are linked into a batch, a heap keeps the batches in
 * order, and one host timer is set for the earliest:
 *
 *     host timer ─► batch 1020 ms: timer ⇄ timer ⇄ timer
 *                   batch 1021 ms: timer
 *                   batch 1500 ms: timer ⇄ timer
 *
 * So setting or stopping a timer takes constant time, plus O(log batches) if that opens or empties
 * a batch. The queue checks the clock, so it fires nothing early. When much is due, it works in
 * slices of a few milliseconds, and the event loop gets a turn between them.
 *
 * Waking the process costs far more than a call. So while hundreds of timers wait, those of backoff
 * waits are rounded up to a grid, which makes few batches of many. Deadlines, timeouts and rates
 * stay exact.
 */
import type { TimerNode, Handle } from './back-end.js';
import { AsyncContext, clock, setTimer } from './runtime.js';

export { msUntil } from './back-end.js';
export { clock, shouldYield } from './runtime.js';

/**
 * A reusable timer that runs in the async context it was made in. A poller extends it, so that
 * 100,000 pollers need no closures.
 */
export abstract class Timer extends AsyncContext implements TimerNode {
  previous: TimerNode | undefined;
  next: TimerNode | undefined;
  #handle: Handle | undefined;

  /** Must not throw, since other timers may be waiting for their turn. */
  protected abstract onTimer(now: number): void;

  /**
   * Sets it for `due`, in place of any earlier time. If that has passed, it fires on the next timer
   * turn. With `unref`, it lets the process exit meanwhile. A `loose` one may be put on the grid.
   */
  set(due: number, now: number, unref: boolean, loose = false): void {
    this.clear();
    this.#handle = setTimer(this, due, now, unref, loose);
  }

  clear(): void {
    this.#handle?.remove(this);
    this.#handle = undefined;
  }

  isSet(): boolean {
    return !!this.#handle;
  }

  fire(now: number): void {
    this.clear();
    // oxlint-disable-next-line unbound-method -- the next argument binds it
    this.runInAsyncScope(this.onTimer, this, now);
  }
}

/** A timer that calls a function. */
export class CallbackTimer extends Timer {
  constructor(protected readonly onTimer: (now: number) => void) {
    super();
  }
}

/** Sets a timer for exactly `ms` from now. */
export function setIn(timer: Timer, ms: number, unref: boolean): void {
  const now = clock();
  timer.set(now + ms, now, unref);
}

/** An exact timer that is set already. With `Infinity` it never fires, but holds the process. */
export function after(ms: number, callback: () => void): Timer {
  const timer = new CallbackTimer(callback);
  setIn(timer, ms, false);
  return timer;
}
