// What the service does with one feed, whether it runs in one process or as a fleet.
import type { Backoff } from 'xb';
import { fetchChange, HttpError } from 'xb/http';

/** Real feeds would want minutes to hours. These waits are short enough to watch. */
export const timing = { unit: 's', min: 5, max: 30, jitter: 0.5, timeout: 20 } as const;

/** Prints the feed's items if they have changed, and gives what the next poll needs to know. */
export async function poll(url: string, seen: unknown, backoff: Backoff): Promise<unknown> {
  const found = await fetchChange(url, { seen, backoff, fingerprint: itemsOf });
  if (found.changed) {
    console.log(JSON.stringify({ url, items: await itemsOf(found.response) }));
    backoff.reset();
  }
  return found.seen;
}

/** Only the items are news. A time stamp beside them is not. */
async function itemsOf(response: Response): Promise<string[]> {
  return (await response.json()).items;
}

/** A feed that is gone for good is dropped until the next start. Any other backs off. */
export function onError(error: unknown, backoff?: Backoff): void {
  console.error(String(error));
  if (error instanceof HttpError && error.status === 410) backoff?.kill();
}
