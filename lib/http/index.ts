import { callable, count, type Rules } from '../options/rules.js';
import { checkTiming, NETWORK_DEFAULTS } from '../options/settings.js';
import type { Pollers } from '../polling/pollers.js';
import { pollersOf, Xb } from '../polling/registry.js';
import { POLLER_RULES, type DoOptions } from '../polling/settings.js';
import type { Numeric, Options, Registry } from '../types.js';
import { fetchChange } from './change.js';
import { deliverChanges, type Handler } from './deliver.js';
import { checkFixedRequest, checkUrl } from './request.js';

export { HttpError } from './errors.js';
export { retryAfterMs } from './headers.js';

export interface PollUrlOptions extends Options {
  /** The registry to poll in, in place of `Xb`. */
  xb?: Registry | undefined;
  /** Options for `fetch`, or a function that gives them for each poll. */
  request?: RequestInit | (() => RequestInit | PromiseLike<RequestInit>) | undefined;
  /** The largest body, once decoded. Default 16 MiB. */
  maxBytes?: Numeric | undefined;
}

const RULES: Rules<DoOptions & { xb: Pollers; request: unknown; maxBytes: number }> = {
  ...POLLER_RULES,
  xb: pollersOf,
  // Checked once the URL is known.
  request: (value) => value,
  maxBytes: count,
};

/** For the request and its body, unless the user gave a `timeout`, which covers the whole call. */
const REQUEST_TIMEOUT_MS = 30_000;

/**
 * Polls a URL, and calls `handler` with the first content and with each change. Returns the id of
 * an ordinary poller. By default it starts now, waits 1 s to 60 s, and gives a request 30 s.
 */
export function pollUrl(url: string | URL, handler: Handler, options?: PollUrlOptions): string {
  const target = checkUrl(url);
  callable(handler, 'handler');
  const {
    xb: pollers = pollersOf(Xb, 'xb'),
    request = {},
    maxBytes = 16 * 2 ** 20,
    ...own
  } = checkTiming(options, RULES);
  if (typeof request !== 'function') checkFixedRequest(target, request);
  const callback = deliverChanges((backoff, memory) => {
    const timeout = pollers.byId.get(backoff.id)!.settings.timeout ? Infinity : REQUEST_TIMEOUT_MS;
    return fetchChange({ target, request, maxBytes, timeout, backoff }, memory);
  }, handler);
  return pollers.start(callback, own, NETWORK_DEFAULTS);
}
