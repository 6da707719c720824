// Shows what backoff has saved, and how late it has seen the news, beside the fixed rate. The
// scores count only what has happened under the present settings.
import { input, show } from './dom.js';
import { clockTime, duration } from './format.js';
import { record, type News, type Side } from './record.js';

function bars(backoff: number, fixed: number, format: (value: number) => string): string {
  const bar = (side: Side, name: string, value: number): string =>
    `<div class="bar ${side}" style="--share: ${(value / Math.max(backoff, fixed, 1)).toFixed(2)}">
      <span>${name}</span> <b>${format(value)}</b>
    </div>`;
  return bar('backoff', 'Backoff', backoff) + bar('fixed', 'Fixed', fixed);
}

function showRequests(since: number): void {
  const backoff = record.polls.filter(({ at }) => at > since).length;
  const fixed = record.fixed.filter((at) => at > since).length;
  // A difference of one says only which poller asked last.
  const isEven = Math.abs(backoff - fixed) <= 1;
  const percent = isEven ? 0 : Math.round(100 * (1 - backoff / Math.max(fixed, 1)));
  show('saved', `<b>${Math.abs(percent)}%</b> ${percent < 0 ? 'more' : 'fewer'} requests`);
  show('requests', bars(backoff, fixed, String));
}

function showLateness(since: number): void {
  // Both averages are over the same news: what both pollers have seen.
  const seen = record.news.filter(
    ({ at, late }) => at >= since && 'backoff' in late && 'fixed' in late,
  );
  const mean = (side: Side): number =>
    seen.reduce((sum, { late }) => sum + late[side]! / seen.length, 0);
  const format = (ms: number): string => (seen.length ? duration(ms) : '–');
  show(
    'late',
    `<b>${format(mean('backoff'))}</b> ${seen.length ? 'late on average' : 'no news seen yet'}`,
  );
  show('lateness', bars(mean('backoff'), mean('fixed'), format));
}

function newsRow({ at, late }: News, index: number): string {
  const cell = (ms?: number): string => (ms === undefined ? 'not yet seen' : duration(ms));
  return `<tr><th scope="row">#${index + 1} at ${clockTime(at)}</th>
    <td>${cell(late.backoff)}</td><td>${cell(late.fixed)}</td></tr>`;
}

export function showScores(): void {
  const since = record.actions.findLast(({ name }) => name === 'settings')?.at ?? 0;
  showRequests(since);
  showLateness(since);
  const period = `Counted from ${clockTime(since)}, and anew when a setting changes.`;
  show('basis', `Fixed waits ${duration(input('min').valueAsNumber)} between requests. ${period}`);
  const rows = record.news.map(newsRow).reverse().join('');
  show('news', rows || '<tr><td colspan="3" class="empty">No news yet.</td></tr>');
}
