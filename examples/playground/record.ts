// Everything that has happened. Times are in milliseconds, on a clock that runs only while the
// pollers do.
import type { CallReport } from 'xb';
import { now } from './clock.js';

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

/** Something that the visitor did. */
export interface Action {
  at: number;
  name: 'wake' | 'reset' | 'kill' | 'away' | 'settings';
}

/** Changes of settings that come closer together than this are one drag of a slider. */
const DRAG_MS = 1000;

export const record = {
  polls: [] as Poll[],
  /** When the fixed rate made its requests. */
  fixed: [] as number[],
  news: [] as News[],
  actions: [] as Action[],
  /** When the latest thing happened. */
  end: 0,
};

const requestBegan = { backoff: 0, fixed: 0 };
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

/** New pollers start. Their first wait begins now. */
export function recordStart(): void {
  waitBegan = now();
}

export function recordNews(): void {
  record.news.push({ at: stamp(), late: {} });
}

export function recordAction(name: Action['name']): void {
  record.actions.push({ at: stamp(), name });
}

export function recordSettings(): void {
  const last = record.actions.at(-1);
  if (last?.name === 'settings' && now() - last.at < DRAG_MS) record.actions.pop();
  recordAction('settings');
}

export function recordRequest(side: Side): void {
  requestBegan[side] = now();
}

export function recordBackoff(report: CallReport): void {
  const [at, end] = [requestBegan.backoff, stamp()];
  let outcome: Outcome = see('backoff', report, end) ? 'news' : 'quiet';
  if (report.failed) {
    outcome = (report.error as Error).name === 'TimeoutError' ? 'timeout' : 'failed';
  }
  record.polls.push({ at, waited: at - waitBegan, outcome });
  waitBegan = end;
}

export function recordFixed(report: CallReport): void {
  see('fixed', report, stamp());
  record.fixed.push(requestBegan.fixed);
}
