/** What `Timer` and the two back ends know of each other. `timer.ts` has the overview. */
import type { Linked } from './list.js';

/** A timer as a back end sees it. */
export interface TimerNode extends Linked<TimerNode> {
  /** Removes it from its handle, and runs it. */
  fire(now: number): void;
  isSet(): boolean;
}

/** What a back end returns for a timer that it has set. */
export interface Handle {
  remove(timer: TimerNode): void;
}

/** A host timer that is set for longer than this fires at once. */
export const LONGEST_TIMEOUT = 2 ** 31 - 1;

/** In whole milliseconds, rounded up, and 0 if it has passed. A floating-point error adds none. */
export function msUntil(due: number, now: number): number {
  return Math.max(Math.ceil(due - now - 1e-3), 0);
}

/** What to give a host timer. */
export function timeoutFor(due: number, now: number): number {
  return Math.min(msUntil(due, now), LONGEST_TIMEOUT);
}
