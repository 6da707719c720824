// Publishes news, when the visitor asks for it or a quiet spell is over.
import { now } from './clock.js';
import { feed } from './feed.js';
import { record, recordNews } from './record.js';

/** The quiet spells, which repeat. They are uneven, so that news meets short waits and long ones. */
const QUIET_MS = [5000, 9000, 3500, 14_000, 6500, 11_000];

export function publishNews(): void {
  feed.version++;
  recordNews();
}

export function isNewsDue(): boolean {
  const quietMs = now() - (record.news.at(-1)?.at ?? 0);
  return quietMs >= QUIET_MS[record.news.length % QUIET_MS.length]!;
}
