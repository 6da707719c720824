import { check, positive, refuse, type Rules } from '../options/rules.js';
import type { Numeric } from '../types.js';
import { findChange, type PollBackoff } from './change.js';
import { HTTP_RULES, type HttpOptions, type HttpSettings } from './options.js';
import { readSeen, type Seen } from './seen.js';
import { checkUrl } from './url.js';

/** The options of `fetchChange`. */
export interface FetchChangeOptions extends HttpOptions {
  /** The `seen` that the last poll gave, or its JSON as text or bytes. A promise is refused. Anything else, such as `null`, counts as nothing seen. */
  seen?: unknown;
  /** What a poller, a fleet or `retry` handed its callback. The poll follows its signal and sets its holds, but does not reset it. */
  backoff?: PollBackoff | undefined;
  /** The most milliseconds for the whole poll, which may be `Infinity`. Default 30,000. */
  timeout?: Numeric | undefined;
}

/** What `fetchChange` found. */
export interface Change {
  /** Whether the content differs from what was seen. The first content does. */
  changed: boolean;
  /** The response, for its headers. Its body is readable if `changed`. */
  response: Response;
  /** Opaque JSON for the next poll. Store it once the change is dealt with. */
  seen: object | null;
}

const RULES: Rules<
  HttpSettings & { seen: Seen | undefined; backoff: PollBackoff; timeout: number }
> = {
  ...HTTP_RULES,
  seen: readSeen,
  backoff: (value, name) =>
    typeof (value as Partial<PollBackoff> | null)?.holdMs === 'function'
      ? (value as PollBackoff)
      : refuse(name, value, 'what xb handed a callback'),
  timeout: positive,
};

/** Polls a URL once, and tells whether its content differs from what `options.seen` remembers. */
export async function fetchChange(
  url: string | URL,
  options?: FetchChangeOptions,
): Promise<Change> {
  const target = checkUrl(url);
  const given = check(options, RULES);
  const { changed, response, seen } = await findChange({ target, ...given }, given.seen);
  return { changed, response, seen: seen ?? null };
}
