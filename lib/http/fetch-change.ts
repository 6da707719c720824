import { bound } from '../options/duration.js';
import { check, refuse, type Rules } from '../options/rules.js';
import type { Duration } from '../types.js';
import { replay } from './body.js';
import { HTTP_RULES, type HttpSettings } from './options.js';
import { Poll } from './poll.js';
import { readSeen, type Seen } from './seen.js';
import type { HttpOptions, PollBackoff } from './types.js';
import { checkUrl, type Target } from './url.js';

/** The options of `fetchChange`. */
export interface FetchChangeOptions extends HttpOptions {
  /** The `seen` that the last poll gave, or its JSON as text or bytes. A promise is refused. Anything else, such as `null`, counts as nothing seen. */
  seen?: unknown;
  /** The `movedTo` that the last poll gave. It is asked first, and gets only the headers that a redirect there would. */
  movedTo?: string | null | undefined;
  /** What a poller, a fleet or `retry` handed its callback. The poll follows its signal and sets its holds, but does not reset it. */
  backoff?: PollBackoff | undefined;
  /** The most time for the whole poll, which may be `Infinity`. A bare number is in milliseconds. Default `'30s'`. */
  timeout?: Duration | undefined;
}

/** What `fetchChange` found. */
export interface Change {
  /** Whether the content differs from what was seen. The first content does. */
  changed: boolean;
  /** The response, for its headers. Its body is readable if `changed`. */
  readonly response: Response;
  /** Opaque JSON for the next poll. Store it once the change is dealt with. */
  seen: object | null;
  /** Where permanent redirects led, if any did. Pass it to the next poll as `movedTo`, and keep the URL. */
  movedTo: string | undefined;
}

interface FetchChangeSettings extends HttpSettings {
  seen: Seen | undefined;
  movedTo: Target | undefined;
  backoff: PollBackoff;
  timeout: number;
}

const RULES: Rules<FetchChangeSettings> = {
  ...HTTP_RULES,
  seen: readSeen,
  movedTo: (value, name) => (value ? checkUrl(value, name) : undefined),
  backoff: (value, name) =>
    typeof (value as Partial<PollBackoff> | null)?.holdMs === 'function'
      ? (value as PollBackoff)
      : refuse(name, value, 'what xb handed a callback'),
  timeout: bound,
};

/** Polls a URL once, and tells whether its content differs from what `options.seen` remembers. */
export async function fetchChange(
  url: string | URL,
  options?: FetchChangeOptions,
): Promise<Change> {
  const target = checkUrl(url);
  const given = check(options, RULES);
  const poll = new Poll({ target, ...given }, given.backoff, given.timeout);
  const result = await poll.run(given.seen, given.movedTo, given.backoff?.signal);
  let response: Response | undefined;
  return {
    changed: result.changed,
    get response() {
      return (response ??= replay(result.reply, result.body));
    },
    seen: result.seen ?? null,
    movedTo: result.movedTo,
  };
}
