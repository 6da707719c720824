import { setImmediate as turn } from 'node:timers/promises';
import { cpuNs, cpuPerOperation, sidesOf, times, type Work } from '../measure.js';
import { LIBRARIES, type Library, type Timing } from '../pollers.js';

const SLOW: Timing = { min: 60_000, max: 600_000, jitter: 0 };
const SIZE = 100_000;

function doAndKill(name: string, atOnce: number): Work {
  return {
    name,
    floors: ['hand-written'],
    sides: sidesOf(LIBRARIES, async (library) => {
      const start = library.prepare(SLOW, () => false);
      async function round(): Promise<void> {
        for (let done = 0; done < SIZE; done += atOnce) {
          if (atOnce === 1) library.kill(start());
          else for (const handle of times(atOnce, start)) library.kill(handle);
        }
        await turn();
      }
      return { 'ns/pair': await cpuPerOperation(SIZE, round) };
    }),
  };
}

/** Each operation meets a poller whose wait it must cut short. */
function steering(operation: 'reset' | 'wake'): Work {
  const able = Object.entries(LIBRARIES).filter(([, library]) => library[operation]);
  async function measure(library: Library): Promise<number> {
    let polls = 0;
    const handles = times(
      SIZE / 5,
      library.prepare({ min: 150, max: 60_000, jitter: 0 }, () => ++polls < 0),
    );
    let spent = 0;
    // Five rounds warm up: as many operations as in the other works.
    for (let round = -5; round < 10; round++) {
      const all = polls + handles.length;
      while (polls < all) await new Promise((resolve) => setTimeout(resolve, 5));
      const before = cpuNs();
      for (const handle of handles) library[operation]!(handle);
      // Lumino finishes its work in promise reactions.
      await new Promise((resolve) => queueMicrotask(() => process.nextTick(resolve)));
      if (round >= 0) spent += cpuNs() - before;
    }
    return spent / 10 / handles.length;
  }
  return {
    name: `${operation}: 20,000 waiting pollers`,
    sides: sidesOf(Object.fromEntries(able), async (library) => ({
      [`ns/${operation}`]: await measure(library),
    })),
  };
}

export const OPERATIONS: Work[] = [
  doAndKill('do and kill: 100,000 at once', SIZE),
  doAndKill('do and kill: one at a time', 1),
  steering('reset'),
  steering('wake'),
];
