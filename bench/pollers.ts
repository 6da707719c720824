/** The same poller, written with each library. */
import assert from 'node:assert/strict';
import { Poll } from '@lumino/polling';
import backoff from 'backoff';
import Xb, { type Backoff } from 'xb';
import { waitFor } from './measure.js';

export interface Timing {
  min: number;
  max: number;
  jitter: number;
}

/** 100,000 pollers at this timing ask for more calls than a core can make. */
export const FAST: Timing = { min: 4, max: 64, jitter: 0 };

/** A point in a poller's life: the delay that it has reached, and the time until its call. */
export interface Phase {
  delayMs: number;
  dueInMs: number;
}

/** One poll. It tells whether there was news. */
export type Check = () => boolean | Promise<boolean>;

export interface Library<Handle = unknown> {
  /** Gives the function that starts a poller. Only the libraries of `PAIR` take a phase. */
  prepare(timing: Timing, check: Check): (phase?: Phase) => Handle;
  kill(handle: Handle): void;
}

function isAsync(check: Check): check is () => Promise<boolean> {
  return check.constructor !== Function;
}

export function nextDelay(delay: number, news: boolean, { min, max }: Timing): number {
  return news ? min : Math.min(delay * 2, max);
}

/** A random wait from the same window as xb's. */
export function jittered(delay: number, { min, max, jitter }: Timing): number {
  if (!jitter) return delay;
  const low = Math.max(min, delay * (1 - jitter));
  return Math.ceil(low + Math.random() * (Math.min(max, low + jitter * delay) - low));
}

export function callbackOf(check: Check): (backoff: Backoff) => unknown {
  return isAsync(check)
    ? async (backoff) => {
        if (await check()) backoff.reset();
      }
    : (backoff) => {
        if (check()) backoff.reset();
      };
}

const xb: Library<string> = {
  prepare({ min, max, jitter }, check) {
    const callback = callbackOf(check);
    return (start) => Xb.do(callback, start ? { min, max, jitter, start } : { min, max, jitter });
  },
  kill: Xb.kill,
};

export const handWritten: Library<{ timer: NodeJS.Timeout }> = {
  prepare(timing, check) {
    const promised = isAsync(check);
    return (phase) => {
      let delay = phase?.delayMs ?? timing.min;
      const tick: () => void = promised
        ? async (): Promise<void> => {
            delay = nextDelay(delay, await check(), timing);
            loop.timer = setTimeout(tick, jittered(delay, timing));
          }
        : (): void => {
            delay = nextDelay(delay, check() as boolean, timing);
            loop.timer = setTimeout(tick, jittered(delay, timing));
          };
      const loop = { timer: setTimeout(tick, phase?.dueInMs ?? jittered(delay, timing)) };
      return loop;
    };
  },
  kill: (loop) => clearTimeout(loop.timer),
};

const nodeBackoff: Library<backoff.Backoff> = {
  prepare({ min, max, jitter }, check) {
    const onReady: (this: backoff.Backoff) => void = isAsync(check)
      ? async function (this: backoff.Backoff): Promise<void> {
          if (await check()) this.reset();
          this.backoff();
        }
      : function (this: backoff.Backoff): void {
          if (check()) this.reset();
          this.backoff();
        };
    return () => {
      const poller = backoff.exponential({
        initialDelay: min,
        maxDelay: max,
        randomisationFactor: jitter,
      });
      poller.on('ready', onReady).backoff();
      return poller;
    };
  },
  kill: (poller) => poller.reset(),
};

/** Lumino's own backoff is random and only follows errors, so each poll schedules the next. */
const lumino: Library<Poll> = {
  prepare: (timing, check) => () => {
    let delay = timing.min;
    const poll: Poll = new Poll({
      auto: false,
      frequency: { interval: timing.min },
      async factory() {
        delay = nextDelay(delay, await check(), timing);
        void poll.schedule({ interval: jittered(delay, timing) });
      },
    });
    void poll.schedule({ interval: jittered(delay, timing) });
    return poll;
  },
  kill: (poll) => poll.dispose(),
};

export const PAIR: Record<string, Library> = { xb, 'hand-written': handWritten };
export const LIBRARIES: Record<string, Library> = { ...PAIR, backoff: nodeBackoff, lumino };

/** Fails unless a library's waits double up to max and start over after news. */
export async function checkWaits(library: Library, kind: 'sync' | 'async'): Promise<void> {
  const waits: number[] = [];
  let last = performance.now();
  function check(): boolean {
    // A wait counts from 2 ms early to nearly twice its length, since the machine may be busy.
    waits.push(40 * 2 ** Math.floor(Math.log2((performance.now() - last + 2) / 40)));
    last = performance.now();
    return waits.length === 3;
  }
  const timing = { min: 40, max: 80, jitter: 0 };
  const start = library.prepare(timing, kind === 'sync' ? check : async () => check());
  const handle = start();
  await waitFor('four calls', () => waits.length >= 4);
  library.kill(handle);
  assert.deepEqual(waits.slice(0, 4), [40, 80, 80, 40]);
}
