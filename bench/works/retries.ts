import assert from 'node:assert/strict';
import asyncRetry from 'async-retry';
import * as cockatiel from 'cockatiel';
import pRetry from 'p-retry';
import { retry } from 'xb';
import { nsPerOperation, sidesOf, times, type Work } from '../measure.js';

type Retry = (task: () => Promise<number>) => Promise<number>;

/** Only cockatiel can check its options once, ahead of time, and so it does. */
const policy = cockatiel.retry(cockatiel.handleAll, {
  maxAttempts: 9,
  backoff: new cockatiel.ExponentialBackoff({
    initialDelay: 10,
    generator: cockatiel.noJitterGenerator,
  }),
});

/** Up to 10 attempts, 10, 20, 40 ms apart. */
const RETRIES: Record<string, Retry> = {
  xb: (task) => retry(task, { min: 10, jitter: 0 }),
  'async-retry': (task) => asyncRetry(task, { retries: 9, minTimeout: 10, randomize: false }),
  cockatiel: (task) => policy.execute(task),
  'p-retry': (task) => pRetry(task, { retries: 9, minTimeout: 10 }),
};

const failure = new Error('try again');

function failThrice(): () => Promise<number> {
  let calls = 0;
  return () => (++calls > 3 ? Promise.resolve(calls) : Promise.reject(failure));
}

export const retries: Work = {
  name: 'retries',
  rows: {
    '50,000 at once, three failures each': sidesOf(RETRIES, async (run) => {
      const began = performance.now();
      await run(failThrice());
      assert(performance.now() - began > 65, 'the waits were too short');
      const ns = await nsPerOperation(50_000, async () => {
        const calls = await Promise.all(times(50_000, () => run(failThrice())));
        assert(calls.every((made) => made === 4));
      });
      return { 'µs/retry': ns / 1000 };
    }),
  },
};
