/**
 * What a redirect makes of a request. xb follows them itself, because `fetch` hides their status
 * and headers, and sends a header such as `X-Api-Key` to whichever origin they name.
 */
import type { Reply } from './body.js';
import { isBrowserFetch, isStream, type HeaderValues, type HttpRequest } from './request.js';
import { checkUrl, isSameServer, type Target } from './url.js';

/** As in the Fetch standard. */
export const MOST_REDIRECTS = 20;
const STATUSES = [301, 302, 303, 307, 308];

/** All that another origin gets of the user's headers. */
const HARMLESS_HEADERS = [
  'accept',
  'accept-encoding',
  'accept-language',
  'cache-control',
  'if-modified-since',
  'if-none-match',
  'range',
  'user-agent',
];

/** Whether this is a redirect that xb follows. */
export function isRedirect({ status, headers, request }: Reply): boolean {
  return STATUSES.includes(status) && !!headers.get('location') && isFollowedByXb(request);
}

/** The request that follows a redirect. It throws if there can be none. */
export function redirect({ status, headers, request }: Reply): HttpRequest {
  const target = locate(headers.get('location')!, request.url);
  const { method } = request;
  const becomesGet =
    status === 303 ? method !== 'GET' && method !== 'HEAD' : status < 303 && method === 'POST';
  const next = becomesGet ? asGet(request) : request;
  if (isStream(next.init.body)) throw new Error('a redirect cannot send a stream again');
  if (leaksBody(next, target)) throw new Error('a redirect would send the body to another origin');
  return sendTo(target, next, !becomesGet && (status === 301 || status === 308));
}

/** The request that an earlier poll's permanent redirects led to, unless it could not be made now. */
export function shortcut(request: HttpRequest, movedTo: Target): HttpRequest | undefined {
  const isPossible = isFollowedByXb(request) && !leaksBody(request, movedTo);
  return isPossible ? sendTo(movedTo, request, true) : undefined;
}

/**
 * Where the first request has moved for good. A way back to the first server through another is no
 * such move: a shortcut would take the user's headers to a path that the other one chose.
 */
export function newAddress(first: HttpRequest, last: HttpRequest): string | undefined {
  if (!last.redirects?.arePermanent || last.url === first.url) return undefined;
  return hasComeBack(first, last) ? undefined : last.url;
}

/** Whether redirects led through another server to the first, which so got none of the user's headers. */
export function hasComeBack(first: HttpRequest, last: HttpRequest): boolean {
  return !!last.redirects?.haveLeft && isSameServer(first.origin, last.origin);
}

/** A browser shows scripts no redirect. */
function isFollowedByXb({ init }: HttpRequest): boolean {
  return !init.redirect && !isBrowserFetch();
}

function locate(location: string, base: string): Target {
  // A header's characters are bytes, which `URL` would encode as UTF-8 a second time.
  const ascii = location.replace(/[\x80-\xff]/g, (byte) => `%${hex(byte)}`);
  const target = checkUrl(new URL(ascii, base).href.replace(/#.*/, ''), 'a redirect');
  if (target.authorization) throw new Error('a redirect must not hold credentials');
  return target;
}

function hex(byte: string): string {
  return byte.charCodeAt(0).toString(16).toUpperCase();
}

function asGet(request: HttpRequest): HttpRequest {
  const headers = pick(request.headers, (name) => !name.startsWith('content-'));
  return {
    ...request,
    method: 'GET',
    headers,
    init: { ...request.init, method: 'GET', body: null },
  };
}

function leaksBody({ origin, init }: HttpRequest, target: Target): boolean {
  return !!init.body && !isSameServer(origin, target.origin);
}

/** What is dropped for another origin stays dropped, wherever later redirects lead. */
function sendTo({ url, origin }: Target, request: HttpRequest, isPermanent: boolean): HttpRequest {
  const leaves = !isSameServer(request.origin, origin);
  const redirects = {
    arePermanent: isPermanent && (request.redirects?.arePermanent ?? true),
    haveLeft: leaves || !!request.redirects?.haveLeft,
  };
  if (!leaves) return { ...request, url, origin, redirects };
  const headers = pick(request.headers, (name) => HARMLESS_HEADERS.includes(name));
  const { referrer: _referrer, ...init } = request.init;
  return { ...request, url, origin, redirects, headers, init };
}

function pick(headers: HeaderValues, keeps: (name: string) => boolean): HeaderValues {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => keeps(name)));
}
