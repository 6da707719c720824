/** Chooses the back end for each wait: the shared queue where it can be trusted, or a host timer. */
import type { TimerNode, Handle } from './back-end.js';
import * as host from './host.js';
import { Queue, type EventLoop } from './queue.js';

const hooks = globalThis.process?.getBuiltinModule?.('node:async_hooks');
const timers = globalThis.process?.getBuiltinModule?.('node:timers');

/**
 * Cloudflare's workerd passes for Node, but a timer there belongs to the request that set it, and
 * ends with it. No feature shows that, so it is known by its name.
 */
const isWorkerd = globalThis.navigator?.userAgent === 'Cloudflare-Workers';

/** The default trigger id would cost each timer a boxed number. workerd refuses any. */
const RESOURCE_OPTIONS = isWorkerd ? {} : { triggerAsyncId: 0 };

/** Remembers the async context that it was made in, such as an `AsyncLocalStorage`'s store. */
export const AsyncContext: typeof host.AsyncContext = hooks
  ? class extends hooks.AsyncResource {
      constructor() {
        super('xb', RESOURCE_OPTIONS);
      }
    }
  : host.AsyncContext;

/** Timers that let the process exit have a queue of their own, so that its host timer can too. */
let shared: { setTimeout: unknown; ref: Queue; unref: Queue } | undefined;

/**
 * Uses shared queues on `loop` for as long as the global `setTimeout` is the one given. Returns the
 * function that undoes it.
 */
export function useQueues(loop: EventLoop, setTimeout: unknown): () => void {
  const before = shared;
  shared = { setTimeout, ref: new Queue(loop, false), unref: new Queue(loop, true) };
  return () => (shared = before);
}

/** Fake timers get no queue. They can be cleared at any time, which would strand all timers in it. */
function queue(unref?: boolean): Queue | undefined {
  if (shared?.setTimeout !== setTimeout) return undefined;
  if ((setTimeout as host.MaybeFake).clock || (Date as host.MaybeFake).isMock) return undefined;
  return unref ? shared.unref : shared.ref;
}

export function clock(): number {
  return queue()?.loop.now() ?? host.clock();
}

export function setTimer(
  timer: TimerNode,
  due: number,
  now: number,
  unref: boolean,
  loose: boolean,
): Handle {
  return queue(unref)?.add(timer, due, now, loose) ?? host.setTimer(timer, due, now, unref);
}

export function shouldYield(now: number): boolean {
  return queue()?.shouldYield(now) ?? host.shouldYield(now);
}

// The queue needs Node's real functions, and fakes may be installed already. Those of node:test
// differ only in their name, as do those that zone.js puts in their place.
if (
  !isWorkerd &&
  timers?.setTimeout.name === 'setTimeout' &&
  !(process.nextTick as host.MaybeFake).clock
) {
  const { setTimeout, clearTimeout, setImmediate } = timers;
  const { performance } = process.getBuiltinModule('node:perf_hooks');
  // A host timer would otherwise inherit some poller's context, and keep it alive after the kill.
  const noContext = new hooks.AsyncResource('xb');
  useQueues(
    {
      now: performance.now.bind(performance),
      setTimeout: (callback, ms) => noContext.runInAsyncScope(() => setTimeout(callback, ms)),
      clearTimeout,
      setImmediate,
      nextTick: process.nextTick.bind(process),
    },
    setTimeout,
  );
}
