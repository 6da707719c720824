/** More pollers than a core can serve, so the process never sleeps. */
import { setImmediate as turn } from 'node:timers/promises';
import {
  heapBytes,
  quantile,
  sidesOf,
  times,
  waitFor,
  watch,
  type Sides,
  type Work,
} from '../measure.js';
import { checkWaits, FAST, LIBRARIES, PAIR, type Library } from '../pollers.js';

let polls = 0;
const CHECKS = {
  sync: (): boolean => ++polls % 5 === 0,
  async: async (): Promise<boolean> => ++polls % 5 === 0,
};

async function startCrowd(size: number, start: () => unknown): Promise<void> {
  for (let i = 0; i < size; i++) start();
  await waitFor('two calls for each poller', () => polls >= 2 * size);
}

function cpu(size: number, kind: 'sync' | 'async', libraries: Record<string, Library>): Sides {
  return sidesOf(libraries, async (library) => {
    await checkWaits(library, kind);
    await startCrowd(size, library.prepare(FAST, CHECKS[kind]));
    const { ns } = await watch(() => polls, size > 100_000 ? 2000 : 1000);
    return { 'ns/poll': ns };
  });
}

export const saturated: Work = {
  name: 'saturated',
  rows: {
    'sync, 100,000 pollers': cpu(100_000, 'sync', LIBRARIES),
    'async, 100,000 pollers': cpu(100_000, 'async', LIBRARIES),
    'sync, 1,000,000 pollers': cpu(1_000_000, 'sync', PAIR),
  },
};

export const heap: Work = {
  name: 'heap',
  rows: {
    '100,000 pollers with options that differ': sidesOf(LIBRARIES, async (library) => {
      const starts = times(100, (n) => library.prepare({ ...FAST, max: 64 + n }, CHECKS.sync));
      let started = 0;
      const before = heapBytes();
      await startCrowd(100_000, () => starts[started++ % 100]!());
      return { 'B/poller': (heapBytes() - before) / 100_000 };
    }),
  },
};

/** The longest time between two turns of the event loop, while every poller gets one call. */
async function longestStall(): Promise<number> {
  await turn();
  // Blocking for longer than the wait makes every poller due at once.
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 60);
  const all = polls + 100_000;
  let longest = 0;
  while (polls < all) {
    const before = performance.now();
    await turn();
    longest = Math.max(longest, performance.now() - before);
  }
  return longest;
}

export const stampede: Work = {
  name: 'stampede',
  rows: {
    '100,000 pollers due at once': sidesOf(PAIR, async (library) => {
      await startCrowd(100_000, library.prepare({ min: 50, max: 50, jitter: 0 }, CHECKS.sync));
      const stalls: number[] = [];
      while (stalls.length < 11) stalls.push(await longestStall());
      return { 'longest stall of the event loop, ms': quantile(stalls, 0.5) };
    }),
  },
};
