import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';

/** Figures by name. The lead is taken from the first, and the others are shown beside it. */
export type Figures = Record<string, number>;

/** Each side runs in a process of its own. The first is compared with the best of the others. */
export type Sides = Record<string, () => Promise<Figures>>;

/** One table. */
export interface Work {
  name: string;
  rows: Record<string, Sides>;
  /** Set where the first figure is a speed and not a cost. */
  moreIsBetter?: boolean;
  /** The side that the lead is taken against, in place of the best. */
  baseline?: string;
}

export function sidesOf<T>(
  contenders: Record<string, T>,
  measure: (contender: T) => Promise<Figures>,
): Sides {
  return Object.fromEntries(
    Object.entries(contenders).map(([name, contender]) => [name, () => measure(contender)]),
  );
}

/** User and system time of all threads, the garbage collector's included. */
function cpuNs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) * 1000;
}

export interface Usage {
  /** CPU for each step of the counter. */
  ns: number;
  stepsPerSecond: number;
  /** How often a thread of the process went to sleep, as the kernel counts it. */
  wakeUpsPerSecond: number;
}

/** Watches the process for `ms`, while something else drives a counter. */
export async function watch(count: () => number | Promise<number>, ms: number): Promise<Usage> {
  const sleeps = (): number => process.resourceUsage().voluntaryContextSwitches;
  const before = { count: await count(), time: performance.now(), sleeps: sleeps(), cpu: cpuNs() };
  await sleep(ms);
  const cpu = cpuNs() - before.cpu;
  const seconds = (performance.now() - before.time) / 1000;
  const wakeUpsPerSecond = (sleeps() - before.sleeps) / seconds;
  const steps = (await count()) - before.count;
  assert(steps > 0, 'nothing ran');
  return { ns: cpu / steps, stepsPerSecond: steps / seconds, wakeUpsPerSecond };
}

/** CPU for each of the `size` operations of a batch, over a second or more, after one to warm up. */
export async function nsPerOperation(size: number, batch: () => unknown): Promise<number> {
  await batch();
  const before = cpuNs();
  let batches = 0;
  for (; cpuNs() - before < 1e9; batches++) await batch();
  return (cpuNs() - before) / size / batches;
}

export async function waitFor(what: string, isDone: () => boolean): Promise<void> {
  const deadline = performance.now() + 60_000;
  while (!isDone()) {
    assert(performance.now() < deadline, `gave up waiting for ${what}`);
    await sleep(1);
  }
}

/** What is alive on the heap, with the buffers that it holds. */
export function heapBytes(): number {
  gc!();
  gc!();
  const { heapUsed, external } = process.memoryUsage();
  return heapUsed + external;
}

export function quantile(values: ArrayLike<number>, q: number): number {
  return Float64Array.from(values).sort()[Math.floor(q * values.length)]!;
}

export function times<T>(size: number, make: (index: number) => T): T[] {
  return Array.from({ length: size }, (_, index) => make(index));
}
