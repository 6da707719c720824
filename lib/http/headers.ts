/** Reads the headers in which a server asks its client to stay away. */
import { refuse } from '../options/rules.js';

const LONGEST_HOLD_MS = 24 * 60 * 60 * 1000;

/** As much of a response as these rules need. */
interface Head {
  status?: number;
  headers: Pick<Headers, 'get'>;
}

/** Reads a header as milliseconds after `sentAt`, the time of its response, or else as NaN. */
type Parse = (value: string, sentAt: number, status: number | undefined) => number;

/** One with a `remaining` header counts only if the quota is used up. */
type RestHeader = [name: string, parse: Parse, remaining?: string];

const RETRY_HEADERS: RestHeader[] = [
  ['retry-after-ms', parseNumber], // Azure
  ['x-ms-retry-after-ms', parseNumber], // Azure
  ['retry-after', parseTime],
];

/** The headers that say when a used-up quota is reset. */
const QUOTA_HEADERS: RestHeader[] = [
  ['ratelimit', parseQuotas], // IETF drafts from 7 on
  ['ratelimit-reset', parseTime, 'ratelimit-remaining'], // GitLab, earlier IETF drafts
  ['x-ratelimit-reset-after', parseTime, 'x-ratelimit-remaining'], // Discord
  ['x-ratelimit-reset', parseTime, 'x-ratelimit-remaining'], // GitHub, Reddit, Mastodon
  ['x-rate-limit-reset', parseTime, 'x-rate-limit-remaining'], // X
];

/**
 * How long a response asks its client to stay away, at most 24 hours: by `Retry-After`, or else the
 * reset of a used-up quota, and no less than `X-Poll-Interval`. `undefined` if it does not ask.
 */
export function retryAfterMs(response: Head): number | undefined {
  if (!(Object(response) as Head).headers?.get) refuse('response', response, 'a Response');
  const rest = restMs(response);
  const interval = parseNumber(response.headers.get('x-poll-interval')) * 1000;
  return asHold(interval >= (rest ?? 0) ? interval : rest);
}

/**
 * The rest that is asked of the client as a whole, and not only of the poller of one URL. A 503 is
 * no such request, since it may come from one broken route.
 * @internal
 */
export function groupRestMs(response: Head): number | undefined {
  const isLimited = response.status === 429 || response.status === 403 || quotaResetMs(response);
  return isLimited ? asHold(restMs(response)) : undefined;
}

/**
 * What is left of the rest that a response asks for.
 * @internal
 */
export function restMs(response: Head): number | undefined {
  const retryMs = firstTime(response, RETRY_HEADERS);
  return retryMs || (quotaResetMs(response) ?? retryMs);
}

/** The quota in a response from a cache may be another client's. */
function quotaResetMs(response: Head): number | undefined {
  return ageMs(response) ? undefined : firstTime(response, QUOTA_HEADERS);
}

/** The first time to come that one of these headers names. */
function firstTime(response: Head, among: RestHeader[]): number | undefined {
  const { status, headers } = response;
  let ms: number | undefined;
  for (const [name, parse, remaining] of among) {
    const value = headers.get(name);
    if (!value || (remaining && !isUsedUp(headers.get(remaining), status))) continue;
    // Times are measured against the server's own clock, since ours may disagree with it.
    const age = ageMs(response);
    const left = parse(value, parseDate(headers.get('date')) || Date.now() - age, status) - age;
    if (left > 0) return left;
    if (left === 0) ms = 0;
  }
  return ms;
}

/** How long a cache has had the response. */
function ageMs({ headers }: Head): number {
  return Math.max(parseNumber(headers.get('age')) * 1000 || 0, 0);
}

function asHold(ms: number | undefined): number | undefined {
  return ms && Math.min(Math.round(ms), LONGEST_HOLD_MS);
}

/** Reddit counts in fractions, and Mastodon goes below zero. A 429 need not count at all. */
function isUsedUp(remaining: string | null | undefined, status: number | undefined): boolean {
  return remaining ? parseNumber(remaining) < 1 : status === 429;
}

/** A decimal number, or NaN. A header that was sent twice arrives as a list, and its first counts. */
function parseNumber(value: string | null | undefined): number {
  return Number(value?.match(/^\s*(-?\d+(\.\d+)?)\s*(,|$)/)?.[1]);
}

/** Seconds left, a date, or an epoch time in seconds or milliseconds. Their sizes tell them apart. */
function parseTime(value: string, sentAt: number): number {
  const number = parseNumber(value);
  if (number >= 1e12) return number - sentAt;
  if (number >= 1e9) return number * 1000 - sentAt;
  return Number.isNaN(number) ? parseDate(value) - sentAt : number * 1000;
}

/**
 * The latest reset of the used-up quotas in `"hour";r=0;t=30, "day";r=9;t=600`, or of the one in
 * `limit=9, remaining=0, reset=30`.
 */
function parseQuotas(value: string, sentAt: number, status: number | undefined): number {
  const unnamed = value.toLowerCase().replace(/"(\\.|[^"\\])*"/g, '');
  const quotas = unnamed.includes('remaining') ? [unnamed] : unnamed.split(',');
  const resets = quotas
    .filter((quota) => isUsedUp(quota.match(/\b(?:r|remaining)\s*=([^;,]*)/)?.[1], status))
    .map((quota) => parseTime(quota.match(/\b(?:t|reset)\s*=([^;,]*)/)?.[1] ?? '', sentAt))
    .filter((ms) => ms >= 0);
  return resets.length ? Math.max(...resets) : NaN;
}

/**
 * In milliseconds since the epoch, or NaN. Left to itself, `Date.parse` finds dates in `120` and
 * `soon 5`, and takes the asctime spelling, which names no zone, for local time.
 * @internal
 */
export function parseDate(header: string | null): number {
  if (!header) return NaN;
  const date = header.trim().replace(/ \d\d:\d\d(:\d\d)? \d{4}$/, '$& GMT');
  const hasZone = /\d:\d\d.*(GMT|UTC|Z|[+-]\d\d:?\d\d)( \(.*\))?$/i.test(date);
  return hasZone ? Date.parse(date) : NaN;
}
