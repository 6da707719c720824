import assert from 'node:assert/strict';
import asyncRetry from 'async-retry';
import backoff from 'backoff';
import * as cockatiel from 'cockatiel';
import pRetry from 'p-retry';
import { makeBackoffMachine, retry } from 'xb';
import { cpuPerOperation, sidesOf, times, type Work } from '../measure.js';

type Retry = (task: () => Promise<number>) => Promise<number>;

/** Up to 10 attempts, 10, 20, 40 ms apart. Only cockatiel can check its options once, and does. */
const limits = {
  maxAttempts: 9,
  backoff: new cockatiel.ExponentialBackoff({
    initialDelay: 10,
    generator: cockatiel.noJitterGenerator,
  }),
};
const policy = cockatiel.retry(cockatiel.handleAll, limits);
const RETRIES: Record<string, Retry> = {
  xb: (task) => retry(task, { min: 10, jitter: 0 }),
  'async-retry': (task) => asyncRetry(task, { retries: 9, minTimeout: 10, randomize: false }),
  cockatiel: (task) => policy.execute(task),
  'p-retry': (task) => pRetry(task, { retries: 9, minTimeout: 10 }),
};

const { signal } = new AbortController();
const failure = new Error('try again');
const retryIf = (error: unknown): boolean => error === failure;
const choosyPolicy = cockatiel.retry(cockatiel.handleWhen(retryIf), limits);

const failing: Work = {
  name: 'retry: 50,000 at once, three failures each',
  sides: sidesOf(RETRIES, async (run) => ({
    'ns/retry': await cpuPerOperation(50_000, async () => {
      const calls = await Promise.all(
        times(50_000, () => {
          let made = 0;
          return run(() => (++made > 3 ? Promise.resolve(made) : Promise.reject(failure)));
        }),
      );
      assert(calls.every((made) => made === 4));
    }),
  })),
};

function succeeding(name: string, retries: Record<string, Retry>): Work {
  return {
    name,
    sides: sidesOf(retries, async (run) => ({
      'ns/retry': await cpuPerOperation(300_000, async () => {
        let sum = 0;
        for (let i = 0; i < 300_000; i++) sum += await run(async () => 1);
        assert.equal(sum, 300_000);
      }),
    })),
  };
}

/** Each gives the function that waits 2, 4, 8, 8, … ms. */
const MACHINES: Record<string, () => () => Promise<unknown>> = {
  xb: () => makeBackoffMachine({ firstDuration: 2, durationCeiling: 8 }).wait,
  'hand-written': () => {
    let delay = 1;
    return () => new Promise((resolve) => setTimeout(resolve, (delay = Math.min(delay * 2, 8))));
  },
  backoff: () => {
    const waits = backoff.exponential({ initialDelay: 2, maxDelay: 8 });
    return () => new Promise((resolve) => waits.once('ready', resolve).backoff());
  },
};

const machine: Work = {
  name: 'machine: 10,000 loops of ten waits',
  floors: ['hand-written'],
  sides: sidesOf(MACHINES, async (make) => ({
    'ns/wait': await cpuPerOperation(100_000, () =>
      Promise.all(
        times(10_000, async () => {
          const wait = make();
          for (let i = 0; i < 10; i++) await wait();
        }),
      ),
    ),
  })),
};

export const RETRYING: Work[] = [
  failing,
  succeeding('success: retry that succeeds at once', RETRIES),
  succeeding('success: the same with default options', {
    xb: retry,
    cockatiel: RETRIES.cockatiel!,
  }),
  succeeding('success: the same with a signal', {
    xb: (task) => retry(task, { signal }),
    cockatiel: (task) => policy.execute(task, signal),
    'p-retry': (task) => pRetry(task, { signal }),
  }),
  succeeding('success: the same with retryIf', {
    xb: (task) => retry(task, { min: 10, jitter: 0, retryIf }),
    cockatiel: (task) => choosyPolicy.execute(task),
    'p-retry': (task) =>
      pRetry(task, { minTimeout: 10, shouldRetry: ({ error }) => retryIf(error) }),
  }),
  machine,
];
