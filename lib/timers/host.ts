/** The back end with a host timer for each wait. Bundles for pages get it in place of `runtime.ts`. */
import { LONGEST_TIMEOUT, timeoutFor, type TimerNode, type Handle } from './back-end.js';

/** The properties that fake timers add: `clock` for sinon, Jest and Vitest, `isMock` for node:test. */
export interface MaybeFake {
  clock?: { performance?: { now(): number } };
  isMock?: boolean;
}

/** Pages have no async context to keep. */
export class AsyncContext {
  runInAsyncScope<This>(action: (this: This, now: number) => void, self: This, now: number): void {
    action.call(self, now);
  }
}

/** Monotonic milliseconds. Follows a fake `setTimeout` also where `performance` is left real. */
export function clock(): number {
  const fake = (Date as MaybeFake).isMock ? Date : (setTimeout as MaybeFake).clock?.performance;
  return (fake ?? performance).now();
}

export function setTimer(timer: TimerNode, due: number, now: number, unref: boolean): Handle {
  // Fake timers may be swapped before this is cleared, and only its own clock can clear it.
  const clear = clearTimeout;
  let timeout: NodeJS.Timeout;
  function waitFrom(time: number): void {
    const ms = timeoutFor(due, time);
    timeout = setTimeout(
      () => (ms < LONGEST_TIMEOUT ? timer.fire(clock()) : waitFrom(time + ms)),
      ms,
    );
    // In a page the timeout is a number.
    if (unref) timeout.unref?.();
  }
  waitFrom(now);
  return { remove: () => clear(timeout) };
}

/** Only the shared queue works in time slices. */
export function shouldYield(_now: number): boolean {
  return false;
}
