// What the service does with one feed, whether it runs in one process or as a fleet.
import type { Backoff } from 'xb';
import { fetchChange, HttpError } from 'xb/http';

const MAX_MS = 30_000;
const DAY_MS = 86_400_000;

/** Real feeds would want minutes to hours. These waits are short enough to watch. */
export const timing = { min: '5s', max: MAX_MS, jitter: 0.5 };
/** Jitter is added to a hold, so one of this length still ends within max. */
const LONGEST_FRESH_MS = MAX_MS * (1 - timing.jitter);

/** What one poll of a feed hands to the next. */
export interface FeedState {
  seen?: unknown;
  movedTo?: string;
}

/** Prints the items of the feed whose URL is the poller's id, if they have changed. */
export async function poll(
  backoff: Backoff,
  { seen, movedTo }: FeedState = {},
  save: (state: FeedState) => void,
): Promise<void> {
  const url = backoff.id;
  // If this poll fails, the next starts over from the feed's own URL.
  save({ seen });
  const found = await fetchChange(url, { seen, movedTo, backoff, fingerprint: itemsOf });
  if (found.changed) {
    console.log(JSON.stringify({ url, items: await itemsOf(found.response) }));
    backoff.reset();
  }
  backoff.holdMs(Math.min(freshMs(found.response), LONGEST_FRESH_MS));
  save({ seen: found.seen, movedTo: found.movedTo });
}

/** Only the items are news. A time stamp beside them is not. */
async function itemsOf(response: Response): Promise<string[]> {
  return ((await response.json()) as { items: string[] }).items;
}

/** For how long the host says that the feed will stay as it is. */
function freshMs({ headers }: Response): number {
  const maxAge = /(?:^|[\s,])max-age=(\d+)/i.exec(headers.get('cache-control') ?? '')?.[1];
  return Math.max(Number(maxAge ?? 0) - (Number(headers.get('age')) || 0), 0) * 1000;
}

/** A feed that is gone is asked once a day, for as long as it is listed. Any other backs off. */
export function onError(error: unknown, backoff?: Backoff): void {
  console.error(String(error));
  if (error instanceof HttpError && error.status === 410) backoff?.holdMs(DAY_MS);
}
