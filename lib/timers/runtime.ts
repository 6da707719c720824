/** Chooses between a server runtime's shared queue and a host timer for each wait. */
import type { AsyncResource } from 'node:async_hooks';
import * as host from './host.js';
import { Queue, type Clock } from './queue.js';
import type { Timer } from './timer.js';

const hooks = globalThis.process?.getBuiltinModule?.('node:async_hooks');
const timers = globalThis.process?.getBuiltinModule?.('node:timers');

/** Remembers the async context that it was made in. */
export const Context: typeof host.Context = hooks
  ? class extends hooks.AsyncResource {
      // Here nearly every timer stands in a line, so its links get room in the object.
      previous: unknown;
      next: unknown;

      constructor() {
        // A trigger id of 0 says "none". The default would cost each timer a boxed number.
        super('xb', 0);
      }
    }
  : host.Context;

export const fireInContext: typeof host.fireInContext = hooks
  ? (timer) => (timer as Timer & AsyncResource).runInAsyncScope(host.fireInContext, null, timer)
  : host.fireInContext;

let shared: { over: unknown; held: Queue; unheld: Queue } | undefined;

/**
 * Puts timers in shared queues that run by `clock`, whenever the global `setTimeout` is `over`.
 * Returns the function that undoes it.
 */
export function share(clock: Clock, over: unknown): () => void {
  const before = shared;
  shared = { over, held: new Queue(clock, false), unheld: new Queue(clock, true) };
  return () => (shared = before);
}

/**
 * Nothing is shared under fake timers. They can be cleared or swapped behind a queue's back,
 * which would strand every timer in it.
 */
function queue(unref?: boolean): Queue | undefined {
  if (shared?.over !== setTimeout) return undefined;
  if ((setTimeout as host.Marked).clock || (Date as host.Marked).isMock) return undefined;
  return unref ? shared.unheld : shared.held;
}

export function now(): number {
  return queue()?.now() ?? host.now();
}

export function schedule(
  timer: Timer,
  unref: boolean,
  shortest: number,
  longest: number,
  from?: number,
): void {
  const common = queue(unref);
  if (common) common.add(timer, shortest, longest, from);
  else host.schedule(timer, unref, shortest, longest);
}

export function isSliceSpent(): boolean | void {
  return queue()?.isSliceSpent();
}

// If node:test's mock timers are on already, only the function's name gives them away.
if (
  timers?.setTimeout.name === 'setTimeout' &&
  !((process.hrtime as host.Marked).clock ?? (process.nextTick as host.Marked).clock)
) {
  const { setTimeout, clearTimeout, setImmediate } = timers;
  const { hrtime } = process;
  let origin = 0;
  // Quicker than performance.now(), and set to agree with it.
  const read = (): number => {
    const time = hrtime();
    return time[0] * 1e3 + time[1] / 1e6 - origin;
  };
  origin = read() - performance.now();
  // A host timer would otherwise inherit some poller's context, and keep it alive after the kill.
  const neutral = new hooks.AsyncResource('xb');
  share(
    {
      now: read,
      setTimeout: (callback, ms) => neutral.runInAsyncScope(() => setTimeout(callback, ms)),
      clearTimeout,
      setImmediate,
      nextTick: process.nextTick.bind(process),
    },
    setTimeout,
  );
}
