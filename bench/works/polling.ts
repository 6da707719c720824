import assert from 'node:assert/strict';
import { AsyncLocalStorage } from 'node:async_hooks';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { cpuPerCount, grouped, heapBytes, quantile, sidesOf, times } from '../measure.js';
import type { Figures, Work } from '../measure.js';
import { interval, LIBRARIES, neverEarly, type Library, type Timing } from '../pollers.js';

const FAST: Timing = { min: 4, max: 64, jitter: 0 };

/** Fails unless a library keeps the timeline that the others keep. */
async function verify(library: Library): Promise<void> {
  const waits: number[] = [];
  let last = performance.now();
  await new Promise<void>((resolve) => {
    const handle = library.prepare({ min: 25, max: 100, jitter: 0 }, () => {
      waits.push(2 ** Math.round(Math.log2((performance.now() - last) / 25)) * 25);
      last = performance.now();
      if (waits.length === 6) setImmediate(() => resolve(library.kill(handle)));
      return waits.length === 4;
    })();
  });
  assert.deepEqual(waits, [25, 50, 100, 100, 25, 50]);
}

interface Load {
  size: number;
  timing?: Timing;
  promised?: boolean;
  inStore?: boolean;
  seconds?: number;
}

function cpu(name: string, load: Load, libraries = LIBRARIES): Work {
  const { size, timing = FAST, promised, inStore, seconds = 2 } = load;
  return {
    name,
    floors: ['setInterval'],
    sides: sidesOf({ ...libraries, setInterval: interval }, async (library: Library) => {
      if (library !== interval) await verify(library);
      if (inStore) new AsyncLocalStorage().enterWith('request');
      let polls = 0;
      const check = promised
        ? async (): Promise<boolean> => ++polls % 5 === 0
        : (): boolean => ++polls % 5 === 0;
      times(size, library.prepare(timing, check));
      return { 'ns/poll': await cpuPerCount(() => polls, seconds * 500, seconds * 1000) };
    }),
  };
}

const { xb, 'hand-written': handWritten } = LIBRARIES;
const PAIR = { xb: xb!, 'hand-written': handWritten! };

/** Pollers that start at odd times and have news at random, so that few keep step. */
function untuned(size: number, timing: Timing): Work {
  const { min, max, jitter } = timing;
  return {
    name: `untuned: ${grouped(size)} async pollers, ${min}–${max} ms, jitter ${jitter}`,
    sides: sidesOf(PAIR, async (library) => {
      await verify(library);
      let polls = 0;
      const start = library.prepare(timing, async () => (polls++, Math.random() < 0.2));
      for (let group = 0; group < 50; group++) {
        times(size / 50, start);
        await sleep(Math.random() * 20);
      }
      return { 'ns/poll': await cpuPerCount(() => polls, 2500, 2500) };
    }),
  };
}

function few(size: number): Work {
  async function measure(library: Library): Promise<Figures> {
    await verify(library);
    const lateness: number[] = [];
    times(size, () => {
      let delay = FAST.min;
      let due = performance.now() + delay;
      library.prepare(FAST, () => {
        const now = performance.now();
        const news = lateness.push(now - due) % 5 === 0;
        delay = news ? FAST.min : Math.min(delay * 2, FAST.max);
        due = now + delay;
        return news;
      })();
    });
    const perPoll = await cpuPerCount(() => lateness.length, 1000, 4000);
    return {
      'ns/poll': perPoll,
      'median ms late': quantile(lateness, 0.5),
      '99th percentile ms late': quantile(lateness, 0.99),
      '% early': (100 * lateness.filter((ms) => ms < 0).length) / lateness.length,
    };
  }
  return {
    name: `few: ${grouped(size)} at 4–64 ms`,
    sides: sidesOf({ ...PAIR, 'never early': neverEarly }, measure),
  };
}

const heap: Work = {
  name: 'heap: 100,000 pollers',
  sides: sidesOf(LIBRARIES, async (library) => {
    let polls = 0;
    const start = library.prepare(FAST, () => ++polls % 5 === 0);
    const before = heapBytes();
    for (let i = 0; i < 100_000; i++) start();
    await sleep(1500);
    return { 'B/poller': (heapBytes() - before) / 100_000 };
  }),
};

/** The queue's worst case: no two pollers share a batch. */
const sparseHeap: Work = {
  name: 'heap: 100,000, each due in a millisecond of its own',
  sides: sidesOf(PAIR, async (library) => {
    const check = (): boolean => false;
    const before = heapBytes();
    for (let i = 0; i < 100_000; i++) {
      const wait = 60_000 + 2 * i;
      library.prepare({ min: wait, max: wait, jitter: 0 }, check)();
    }
    return { 'B/poller': (heapBytes() - before) / 100_000 };
  }),
};

const stampede: Work = {
  name: 'stampede: 100,000 due in the same millisecond',
  sides: sidesOf(PAIR, async (library) => {
    let polls = 0;
    times(
      100_000,
      library.prepare({ min: 50, max: 50, jitter: 0 }, () => ++polls < 0),
    );
    const delays = monitorEventLoopDelay({ resolution: 1 });
    const worst: number[] = [];
    for (let round = 0; round < 15; round++) {
      // Blocking for longer than the wait makes every poller due at once.
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 60);
      const all = polls + 100_000;
      delays.reset();
      delays.enable();
      await sleep(3);
      while (polls < all) await sleep(1);
      await sleep(2);
      delays.disable();
      worst.push(delays.percentile(99) / 1e6);
    }
    return { '99th percentile ms of loop delay': quantile(worst, 0.5) };
  }),
};

export const POLLING: Work[] = [
  cpu('sync: 100,000 pollers, 4–64 ms', { size: 100_000 }),
  cpu('async: 100,000 pollers, 4–64 ms', { size: 100_000, promised: true }),
  cpu('jitter: 10,000 pollers, 1–4 s', {
    size: 10_000,
    timing: { min: 1000, max: 4000, jitter: 0.5 },
    seconds: 8,
  }),
  cpu('store: 100,000 pollers in an AsyncLocalStorage', { size: 100_000, inStore: true }, PAIR),
  cpu('million: 1,000,000 pollers, 4–64 ms', { size: 1_000_000, seconds: 4 }, PAIR),
  untuned(5000, { min: 10, max: 100, jitter: 0 }),
  untuned(30_000, { min: 70, max: 900, jitter: 0.2 }),
  untuned(300_000, { min: 300, max: 1500, jitter: 0 }),
  ...[1, 10, 1000].map(few),
  heap,
  sparseHeap,
  stampede,
];
