/** From the user's `request` option to what `fetch` is given. */
import { abortSignal, copyOptions, kindOf, refuse } from '../options/rules.js';
import { withoutUrls } from './errors.js';
import type { Target } from './url.js';

/** By their names in lower case. */
export type HeaderValues = Record<string, string>;

/** A request without its conditions: as the user gave it, or as redirects have changed it. */
export interface HttpRequest {
  /** In upper case. */
  method: string;
  url: string;
  origin: string;
  headers: HeaderValues;
  /** The user's other options for `fetch`. */
  init: RequestInit;
  /** Set once it has been redirected. */
  redirects?: {
    /** Whether all of them were permanent, and left the method as it was. */
    arePermanent: boolean;
    /** Whether one of them left the first server, and so cost it the user's headers. */
    haveLeft: boolean;
  };
}

/** For a `Request` that is never sent. */
const NOWHERE = 'https://xb.invalid/';

export function makeRequest({ url, origin, authorization }: Target, given: unknown): HttpRequest {
  const init = given === undefined ? { headers: {} as HeaderValues } : checkInit(given);
  const { headers, method = 'GET' } = init;
  if (authorization) headers.authorization ??= authorization;
  return { method: method.toUpperCase(), url, origin, headers, init };
}

/** Returns a copy with headers of its own. */
function checkInit(given: unknown): RequestInit & { headers: HeaderValues } {
  // A promise, a Request or a Headers would pass for a RequestInit, and be ignored in part.
  const kind = kindOf(given);
  if (kind !== 'Object') {
    throw new TypeError(
      `xb: request must be a RequestInit or a function that gives one; got ${kind}`,
    );
  }
  const init: RequestInit = copyOptions(given, 'request');
  if (init.mode === 'no-cors') refuse('request.mode', init.mode, 'one whose answer can be read');
  if (init.signal) abortSignal(init.signal, 'request.signal');
  try {
    const headers = init.headers ? Object.fromEntries(new Headers(init.headers)) : {};
    return Object.assign(init, { headers });
  } catch {
    // The platform's message would quote the header.
    throw new TypeError('xb: request.headers must be valid HTTP header names and values');
  }
}

/** Refuses at the call what `fetch` would refuse at every poll. */
export function checkFixedRequest(given: unknown): void {
  const init = checkInit(given);
  if (isStream(init.body)) refuse('request.body', init.body, 'reusable, which a stream is not');
  try {
    new Request(NOWHERE, { ...init, signal: null });
  } catch (cause) {
    const problem = withoutUrls((cause as Error).message);
    throw new TypeError(`xb: request must be a valid RequestInit: ${problem}`);
  }
}

export function isStream(body: unknown): boolean {
  return Symbol.asyncIterator in Object(body) || 'getReader' in Object(body);
}

/**
 * Whether `fetch` is a browser's, with an HTTP cache and CORS. Only that drops a header that needs a
 * preflight from a `no-cors` request. Deno's workers and test DOMs have a `location` too.
 */
export function isBrowserFetch(): boolean {
  if (!globalThis.location) return false;
  const { headers } = new Request(NOWHERE, { mode: 'no-cors', headers: { 'if-none-match': '*' } });
  return !headers.has('if-none-match');
}

/**
 * What `fetch` is given for a conditional request, or without `conditions` for a full fetch. No
 * cache may answer either one without asking the server, unless the user set `cache`.
 */
export function initFor(
  { init, headers }: HttpRequest,
  conditions: HeaderValues | undefined,
  signal: AbortSignal,
): RequestInit {
  // A header of ours would force a preflight. So the browser's cache sets the conditions, and its
  // 304 reaches us as a 200.
  if (isBrowserFetch()) return { cache: conditions ? 'no-cache' : 'reload', ...init, signal };

  // Elsewhere a header does the work of a cache mode, which workerd may refuse and React Native
  // turns into a query parameter. Express answers 304 to `max-age=0`, but never to `no-cache`.
  // happy-dom hangs on a 304 unless it finds that word, so a test DOM adds it where servers ignore it.
  const revalidate = globalThis.document ? 'max-age=0, x-no-cache' : 'max-age=0';
  const control = init.cache ? {} : { 'cache-control': conditions ? revalidate : 'no-cache' };
  const sent = Object.assign(control as HeaderValues, headers, conditions);
  return { redirect: 'manual', ...init, headers: sent, signal };
}
