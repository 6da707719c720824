import assert from 'node:assert/strict';
import asyncRetry from 'async-retry';
import * as cockatiel from 'cockatiel';
import pRetry from 'p-retry';
import { retry } from 'xb';
import { nsPerOperation, sidesOf, times, type Sides, type Work } from '../measure.js';

type Retry = (task: () => Promise<number>) => Promise<number>;

/** Only cockatiel can check its options once, ahead of time, and so it does. */
const policy = cockatiel.retry(cockatiel.handleAll, {
  maxAttempts: 9,
  backoff: new cockatiel.ExponentialBackoff({
    initialDelay: 10,
    generator: cockatiel.noJitterGenerator,
  }),
});

const sleep = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));

/** With no `wait`, it has no timers and no checks, which is the floor for any library. */
function loop(wait?: (ms: number) => Promise<void>): Retry {
  return async (task) => {
    for (let attempt = 1, delay = 10; ; attempt++, delay *= 2) {
      try {
        return await task();
      } catch (error) {
        if (attempt === 10) throw error;
      }
      if (wait) await wait(delay);
    }
  };
}

/** Up to 10 attempts, 10, 20, 40 ms apart. */
const RETRIES: Record<string, Retry> = {
  xb: (task) => retry(task, { min: 10, jitter: 0 }),
  'async-retry': (task) => asyncRetry(task, { retries: 9, minTimeout: 10, randomize: false }),
  cockatiel: (task) => policy.execute(task),
  'p-retry': (task) => pRetry(task, { retries: 9, minTimeout: 10 }),
};

const floor = loop();
const failure = new Error('try again');

function failThrice(): () => Promise<number> {
  let calls = 0;
  return () => (++calls > 3 ? Promise.resolve(calls) : Promise.reject(failure));
}

function failing(contenders: Record<string, Retry>): Sides {
  return sidesOf(contenders, async (run) => {
    const began = performance.now();
    await run(failThrice());
    assert(run === floor || performance.now() - began > 65, 'the waits were too short');
    const ns = await nsPerOperation(50_000, async () => {
      const calls = await Promise.all(times(50_000, () => run(failThrice())));
      assert(calls.every((made) => made === 4));
    });
    return { 'µs/retry': ns / 1000 };
  });
}

export const retries: Work = {
  name: 'retries',
  rows: {
    '50,000 at once, three failures each': failing(RETRIES),
    'the same, against a loop': failing({ xb: RETRIES.xb!, 'hand-written': loop(sleep) }),
    'the same, against a loop with no timers': failing({ xb: RETRIES.xb!, 'hand-written': floor }),
    'success at once': sidesOf(RETRIES, async (run) => {
      const succeed = (): Promise<number> => Promise.resolve(1);
      const ns = await nsPerOperation(50_000, async () => {
        for (let i = 0; i < 50_000; i++) assert((await run(succeed)) === 1);
      });
      return { 'µs/retry': ns / 1000 };
    }),
  },
};
