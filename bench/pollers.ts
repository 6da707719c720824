/** The same poller, written with each library. */
import { Poll } from '@lumino/polling';
import backoff from 'backoff';
import Xb, { type Backoff } from 'xb';

export interface Timing {
  min: number;
  max: number;
  jitter: number;
}

/** One poll. It tells whether there was news. */
export type Check = () => boolean | Promise<boolean>;

export interface Library<Handle = unknown> {
  /** Gives the function that starts a poller. */
  prepare(timing: Timing, check: Check): () => Handle;
  kill(handle: Handle): void;
  reset?(handle: Handle): void;
  wake?(handle: Handle): void;
}

function isAsync(check: Check): check is () => Promise<boolean> {
  return check.constructor !== Function;
}

function jittered(delay: number, { min, max, jitter }: Timing): number {
  if (!jitter) return delay;
  const low = Math.max(min, delay * (1 - jitter));
  return Math.ceil(low + Math.random() * (Math.min(max, low + jitter * delay) - low));
}

const xb: Library<string> = {
  prepare(timing, check) {
    Xb.init(timing);
    const callback = isAsync(check)
      ? async (backoff: Backoff): Promise<void> => {
          if (await check()) backoff.reset();
        }
      : (backoff: Backoff): void => {
          if (check()) backoff.reset();
        };
    return () => Xb.do(callback);
  },
  kill: Xb.kill,
  reset: Xb.reset,
  wake: Xb.wake,
};

const handWritten: Library<{ timer: NodeJS.Timeout }> = {
  prepare(timing, check) {
    const { min, max } = timing;
    const promised = isAsync(check);
    return () => {
      let delay = min;
      const tick: () => void = promised
        ? async (): Promise<void> => {
            delay = (await check()) ? min : Math.min(delay * 2, max);
            loop.timer = setTimeout(tick, jittered(delay, timing));
          }
        : (): void => {
            delay = check() ? min : Math.min(delay * 2, max);
            loop.timer = setTimeout(tick, jittered(delay, timing));
          };
      const loop = { timer: setTimeout(tick, jittered(delay, timing)) };
      return loop;
    };
  },
  kill: (loop) => clearTimeout(loop.timer),
};

/** The hand-written loop with xb's guarantee: if Node's timer is early, it sleeps on. Sync only. */
export const neverEarly: Library<{ timer: NodeJS.Timeout }> = {
  prepare:
    ({ min, max }, check) =>
    () => {
      let delay = min;
      let due = performance.now() + delay;
      const tick = (): void => {
        let left = Math.ceil(due - performance.now());
        if (left <= 0) {
          left = delay = check() ? min : Math.min(delay * 2, max);
          due = performance.now() + delay;
        }
        loop.timer = setTimeout(tick, left);
      };
      const loop = { timer: setTimeout(tick, delay) };
      return loop;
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
  reset(poller) {
    poller.reset();
    poller.backoff();
  },
};

/** Lumino's own backoff is random and only follows errors, so each poll schedules the next. */
const lumino: Library<Poll> = {
  prepare: (timing, check) => () => {
    const poll: Poll = new Poll({
      auto: false,
      frequency: { interval: timing.min },
      async factory() {
        delay = (await check()) ? timing.min : Math.min(delay * 2, timing.max);
        void poll.schedule({ interval: jittered(delay, timing) });
      },
    });
    let delay = timing.min;
    void poll.schedule({ interval: jittered(delay, timing) });
    return poll;
  },
  kill: (poll) => poll.dispose(),
  reset: (poll) => void poll.schedule(),
  wake: (poll) => void poll.refresh(),
};

export const LIBRARIES: Record<string, Library> = {
  xb,
  'hand-written': handWritten,
  backoff: nodeBackoff,
  lumino,
};

/** Fixed rate, so it computes no delay and sets no new timer. */
export const interval: Library<NodeJS.Timeout> = {
  prepare:
    ({ min, max }, check) =>
    () =>
      setInterval(check as () => void, (min + max) / 2),
  kill: clearInterval,
};
