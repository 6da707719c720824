import { callable, count, type Rules } from '../checks.js';
import Xb from '../index.js';
import type { Defaults } from '../profiles.js';
import { DO_RULES, internalsOf, type CheckedOptions, type Internals } from '../registry.js';
import { checkTiming, inMs, mergeInto, remoteDefaults } from '../settings.js';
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

const RULES: Rules<CheckedOptions & { xb: Internals; request: unknown; maxBytes: number }> = {
  ...DO_RULES,
  xb: internalsOf,
  // Checked once the URL is known.
  request: (value) => value,
  maxBytes: count,
};

/** For the request and its body, unless the user gave a `timeout`, which covers the whole call. */
const REQUEST_TIMEOUT_MS = 30_000;

/** The defaults of one registry's URL pollers, and whether the user gave that registry a timeout. */
interface UrlSettings {
  defaults: Defaults;
  hasTimeout: boolean;
}

const urlSettings = new WeakMap<Internals, UrlSettings>();

function urlSettingsOf(xb: Internals): UrlSettings {
  const settings: UrlSettings = urlSettings.get(xb) ?? {
    hasTimeout: false,
    // The registry calls this again at each `init`.
    defaults(given) {
      settings.hasTimeout = given.timeout !== undefined;
      return mergeInto(remoteDefaults('now', Infinity), inMs(given));
    },
  };
  urlSettings.set(xb, settings);
  return settings;
}

/**
 * Polls a URL, and calls `handler` with the first content and with each change. Returns the id of
 * an ordinary poller. By default it starts now, waits 1 s to 60 s, and gives a request 30 s.
 */
export function pollUrl(url: string | URL, handler: Handler, options?: PollUrlOptions): string {
  const target = checkUrl(url);
  callable(handler, 'handler');
  const {
    xb = internalsOf(Xb, 'xb'),
    request = {},
    maxBytes = 16 * 2 ** 20,
    ...own
  } = checkTiming(options, RULES);
  if (typeof request !== 'function') checkFixedRequest(target, request);
  const settings = urlSettingsOf(xb);
  const callback = deliverChanges((backoff, memory) => {
    const timeout = own.timeout || settings.hasTimeout ? Infinity : REQUEST_TIMEOUT_MS;
    return fetchChange({ target, request, maxBytes, timeout, backoff }, memory);
  }, handler);
  return xb.start(callback, own, settings.defaults);
}
