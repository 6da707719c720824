/** Async pollers in a process that sleeps between calls, as it would after hours of polling. */
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { quantile, sidesOf, times, watch, type Sides, type Work } from '../measure.js';
import { FAST, jittered, nextDelay, PAIR } from '../pollers.js';
import type { Library, Phase, Timing } from '../pollers.js';

/** Only so many pollers read the clock, so that measuring lateness adds little to the CPU. */
const PROBES = 500;

let polls = 0;
let lateness: number[] = [];

function hasNews(): boolean {
  polls++;
  return Math.random() < 0.2;
}

const check = async (): Promise<boolean> => hasNews();

/** One of all the waits that a poller has in its life. */
function randomWait(timing: Timing): { delay: number; wait: number } {
  let delay = timing.min;
  while (delay < timing.max && Math.random() >= 0.2) delay = nextDelay(delay, false, timing);
  return { delay, wait: jittered(delay, timing) };
}

/** Where a poller is at a random moment, which is more likely to fall in a long wait. */
function randomPhase(timing: Timing): Phase {
  for (;;) {
    const { delay, wait } = randomWait(timing);
    const dueInMs = Math.ceil(Math.random() * timing.max);
    if (dueInMs <= wait) return { delayMs: delay, dueInMs };
  }
}

/** A probe works out for itself when each call is due, so it has no jitter. */
function startProbe(library: Library, timing: Timing): void {
  const phase = randomPhase(timing);
  let delay = phase.delayMs;
  let due = performance.now() + phase.dueInMs;
  library.prepare(timing, async () => {
    const now = performance.now();
    const news = hasNews();
    lateness.push(now - due);
    delay = nextDelay(delay, news, timing);
    due = now + delay;
    return news;
  })(phase);
}

/** A burst of fast polls gets the code compiled, which would take minutes at the real rate. */
async function compile(library: Library, jitter: number): Promise<void> {
  const start = library.prepare({ ...FAST, jitter }, check);
  const handles = times(2000, () => start());
  await sleep(700);
  for (const handle of handles) library.kill(handle);
}

function meanWait(timing: Timing): number {
  return times(10_000, () => randomWait(timing).wait).reduce((a, b) => a + b) / 10_000;
}

function pollers(size: number, timing: Timing, forMs = 6000): Sides {
  return sidesOf(PAIR, async (library) => {
    const start = library.prepare(timing, check);
    for (let i = 0; i < size; i++) {
      if (i < PROBES) startProbe(library, { ...timing, jitter: 0 });
      else start(randomPhase(timing));
    }
    // First waits have odd lengths, which cost each side more, so all must end before the timing.
    const firstWaits = sleep(Math.max(timing.max, 2000) + 200);
    // A full collection throws compiled code away, so it comes first.
    gc!();
    await compile(library, timing.jitter);
    await firstWaits;
    // The first seconds of slow polling can cost twice as much as later ones, so they are not counted.
    await watch(() => polls, Math.min(timing.max, 4000));

    lateness = [];
    const { ns, stepsPerSecond, wakeUpsPerSecond } = await watch(() => polls, forMs);

    const share = stepsPerSecond / ((size * 1000) / meanWait(timing));
    assert(share > 0.8 && share < 1.2, `made ${share} times the calls that were due`);
    assert(quantile(lateness, 0) > -2, 'a call came early');
    return {
      'µs/poll': ns / 1000,
      'wake-ups/s': wakeUpsPerSecond,
      'median ms late': quantile(lateness, 0.5),
      '99th percentile ms late': quantile(lateness, 0.99),
    };
  });
}

const PLAIN: Timing = { min: 1000, max: 8000, jitter: 0 };

export const steady: Work = {
  name: 'steady',
  rows: {
    // So few calls take so little CPU that one late compilation would spoil a shorter timing.
    '1,000 pollers, 1–8 s': pollers(1000, PLAIN, 10_000),
    '10,000 pollers, 1–8 s': pollers(10_000, PLAIN),
    '100,000 pollers, 1–8 s': pollers(100_000, PLAIN),
    '3,000 pollers, 0.7–5 s': pollers(3000, { min: 700, max: 5000, jitter: 0 }),
    'jitter 0.5, 10,000 pollers, 1–4 s': pollers(10_000, { min: 1000, max: 4000, jitter: 0.5 }),
  },
};

export const few: Work = {
  name: 'few',
  rows: { '10 pollers, 4–64 ms': pollers(10, FAST, 2000) },
};
