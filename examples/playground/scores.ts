// Shows what backoff has saved, and how late it has seen the news, beside the fixed rate.
import { input, show } from './dom.js';
import { clockTime, duration } from './format.js';
import { record, type News, type Side } from './record.js';

/** Names every rate that went into the totals, since min may have changed on the way. */
function describeFixedRate(): string {
  const waits = record.fixedWaits.size ? [...record.fixedWaits] : [input('min').valueAsNumber];
  const range = new Set([Math.min(...waits), Math.max(...waits)]);
  return `Fixed waits ${[...range].map(duration).join(' to ')} between requests.`;
}

function bars(backoff: number, fixed: number, format: (value: number) => string): string {
  const bar = (side: Side, name: string, value: number): string =>
    `<div class="bar ${side}" style="--share: ${(value / Math.max(backoff, fixed, 1)).toFixed(2)}">
      <span>${name}</span> <b>${format(value)}</b>
    </div>`;
  return bar('backoff', 'Backoff', backoff) + bar('fixed', 'Fixed', fixed);
}

function showRequests(): void {
  const [backoff, fixed] = [record.polls.length, record.fixed.length];
  const percent = fixed && Math.round(100 * (1 - backoff / fixed));
  show('saved', `<b>${Math.abs(percent)}%</b> ${percent < 0 ? 'more' : 'fewer'} requests`);
  show('requests', bars(backoff, fixed, String));
}

function showLateness(): void {
  // Both averages are over the same news: what both pollers have seen.
  const seen = record.news.filter(({ late }) => 'backoff' in late && 'fixed' in late);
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
  showRequests();
  showLateness();
  show('fixed-rate', describeFixedRate());
  const rows = record.news.map(newsRow).reverse().join('');
  show('news', rows || '<tr><td colspan="3" class="empty">Press “Publish news” to see.</td></tr>');
}
