/** A host timer for each wait. Bundles for pages get this file in place of `runtime.ts`. */
import { draw } from '../delay.js';
import type { Timer } from './timer.js';

/** A host timer set for longer than this fires at once. */
export const LONGEST_TIMEOUT = 2 ** 31 - 1;

/** The marks that fake timers leave: those of sinon, Jest and Vitest, and those of node:test. */
export interface Marked {
  clock?: { performance?: { now(): number } };
  isMock?: boolean;
}

/** Pages have no async context. */
export const Context: new () => object = Object;

export function fireInContext(timer: Timer): void {
  timer.fire();
}

/** Monotonic milliseconds. Follows a fake `setTimeout` also where `performance` is left real. */
export function now(): number {
  const clock = (Date as Marked).isMock ? Date : (setTimeout as Marked).clock?.performance;
  return (clock ?? performance).now();
}

export function schedule(timer: Timer, unref: boolean, shortest: number, longest: number): void {
  const ms = draw(shortest, longest);
  const beyond = ms - LONGEST_TIMEOUT;
  // Fake timers may be swapped before this is cleared, and a handle means nothing to another clock.
  const clear = clearTimeout;
  const handle = setTimeout(
    () => (beyond > 0 ? schedule(timer, unref, beyond, beyond) : timer.ring()),
    Math.min(Math.ceil(ms), LONGEST_TIMEOUT),
  );
  // In a page the handle is a number.
  if (unref) handle.unref?.();
  timer.due = Math.ceil(now() + ms);
  timer.place = { remove: () => clear(handle) };
}

/** Only the shared queue has slices. Bundlers drop a call of an empty function. */
export function isSliceSpent(): boolean | void {}
