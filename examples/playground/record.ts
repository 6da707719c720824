// Everything that has happened. Times are in milliseconds since the page began.
import type { CallReport } from 'xb';

export type Side = 'backoff' | 'fixed';
export type Outcome = 'quiet' | 'news' | 'failed' | 'timeout';

/** A request of the poller that backs off. */
export interface Poll {
  at: number;
  /** How long the wait before it lasted. */
  waited: number;
  outcome: Outcome;
}

export interface News {
  at: number;
  /** How long each poller took to see it, once it has. */
  late: Partial<Record<Side, number>>;
}

export const record = {
  polls: [] as Poll[],
  /** When the fixed rate made its requests. */
  fixed: [] as number[],
  /** Each wait that the fixed rate has been set to for one of them. */
  fixedWaits: new Set<number>(),
  news: [] as News[],
  /** When the latest thing happened. */
  end: 0,
};

const began = performance.now();
const now = (): number => performance.now() - began;
let waitBegan = 0;

/** Extends the record to the present, and gives that time. */
function stamp(): number {
  return (record.end = now());
}

/** Notes what a call's answer showed to a poller, and tells whether any of it was new. */
function see(side: Side, { failed, value: version }: CallReport, at: number): boolean {
  if (failed) return false;
  const unseen = record.news.slice(0, Number(version)).filter(({ late }) => !(side in late));
  for (const news of unseen) news.late[side] = at - news.at;
  return unseen.length > 0;
}

/** Polling starts or resumes. The time for which it stood still is not a wait. */
export function recordStart(): void {
  waitBegan = now();
}

export function recordNews(): void {
  record.news.push({ at: stamp(), late: {} });
}

export function recordBackoff(report: CallReport): void {
  const end = stamp();
  const at = end - report.durationMs;
  let outcome: Outcome = see('backoff', report, end) ? 'news' : 'quiet';
  if (report.failed) {
    outcome = (report.error as Error).name === 'TimeoutError' ? 'timeout' : 'failed';
  }
  record.polls.push({ at, waited: Math.max(at - waitBegan, 0), outcome });
  waitBegan = end;
}

export function recordFixed(report: CallReport, waitMs: number): void {
  const end = stamp();
  see('fixed', report, end);
  record.fixed.push(end - report.durationMs);
  record.fixedWaits.add(waitMs);
}
