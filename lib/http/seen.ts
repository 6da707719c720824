/**
 * What one poll remembers for the next. Users store it, so every release must read format 1: these
 * fields, with digests that are made of the same text in the same way.
 */
import { isThenable } from '../call/notify.js';
import { kindOf, refuse } from '../options/rules.js';
import { digestText } from './digest.js';
import type { HttpRequest } from './request.js';

export const FORMAT = 1;
/** The most conditional requests in a row. */
export const FULL_TRUST = 64;

/** Each header of a conditional request, and the field of `Seen` that it sends back. */
export const VALIDATORS = { 'if-none-match': 'etag', 'if-modified-since': 'modified' } as const;
export type Condition = keyof typeof VALIDATORS;

/** What tells one content from another. */
export interface Content {
  /** A digest of the body, or for a HEAD of the headers that describe it. */
  body: string;
  /** The bytes of the body that came, once decoded. */
  size: number;
  /** A digest of the `fingerprint` function's result, if there is such a function. */
  fingerprint: string | null;
}

export interface Seen extends Content {
  format: typeof FORMAT;
  /** Random text in the next two digests, so that they cannot be looked up or matched with others. */
  salt: string;
  /** One digest of the method, the URL and the values of the headers in `vary`. */
  request: string;
  /** A digest of the URL that answered, or nothing if that is the one that was asked. */
  source: string;
  /** Whether that URL changes while the content stays, as a signed one does. */
  sourceVaries: boolean;
  /** The names of the request headers that the content depends on. */
  vary: string[];
  etag: string | null;
  modified: string | null;
  /** The epoch time, by our clock, when the second that `modified` names is over on the server. */
  settlesAt: number;
  /** What a conditional request sends. */
  conditions: Condition[];
  /** Conditions that the server refuses, or whose value once stayed the same while the content changed. */
  broken: Condition[];
  /** How many conditional requests may follow a full fetch, and how many have. */
  trust: number;
  streak: number;
}

type Test = (value: unknown) => boolean;

const isText: Test = (value) => typeof value === 'string';
const isCount: Test = (value) => Number.isInteger(value) && (value as number) >= 0;
const isConditions: Test = (value) =>
  Array.isArray(value) && value.every((name) => Object.keys(VALIDATORS).includes(name));

/** Whether it is absent, or can be sent back in a header. */
export const isValidator: Test = (value) =>
  value === null || (typeof value === 'string' && /^[\t -~\x80-\xff]+$/.test(value));

const FIELDS: Record<keyof Seen, Test> = {
  format: (value) => value === FORMAT,
  body: isText,
  size: isCount,
  fingerprint: (value) => value === null || isText(value),
  salt: isText,
  request: isText,
  source: isText,
  sourceVaries: (value) => typeof value === 'boolean',
  vary: (value) => Array.isArray(value) && value.every(isText),
  etag: isValidator,
  modified: isValidator,
  settlesAt: Number.isFinite,
  conditions: isConditions,
  broken: isConditions,
  trust: (value) => isCount(value) && (value as number) <= FULL_TRUST,
  streak: isCount,
};

/** What a user stored, as it is or as JSON in text or bytes, or `undefined` if it cannot be understood. */
export function readSeen(stored: unknown, name: string): Seen | undefined {
  // Taken for nothing seen, a missing `await` would make every poll news.
  if (isThenable(stored)) refuse(name, stored, 'a stored value: await it');
  const isBytes = ArrayBuffer.isView(stored) || kindOf(stored) === 'ArrayBuffer';
  if (isBytes) stored = new TextDecoder().decode(stored as ArrayBuffer);
  try {
    if (typeof stored === 'string') stored = JSON.parse(stored);
  } catch {
    return undefined;
  }
  const seen = Object(stored) as Seen;
  const isValid =
    Object.entries(FIELDS).every(([name, test]) => test(seen[name as keyof Seen])) &&
    seen.conditions.every((name) => seen[VALIDATORS[name]]);
  return isValid ? seen : undefined;
}

/** Fingerprints decide where both contents have one, and bodies otherwise. */
export function isNews(content: Content, seen: Seen | undefined): boolean {
  if (content.fingerprint && seen?.fingerprint) return content.fingerprint !== seen.fingerprint;
  return content.body !== seen?.body;
}

/** Makes the next poll fetch the content in full and take it for news. */
export function forgetContent(seen: Seen | undefined): Seen | undefined {
  return seen && { ...seen, body: '', fingerprint: null, trust: 0 };
}

export function digestRequest(request: HttpRequest, salt: string, vary: string[]): string {
  const names = vary.includes('*') ? Object.keys(request.headers).sort() : vary;
  const headers = names.map((name) => [name, request.headers[name]]);
  return digestText(JSON.stringify([salt, request.method, request.url, headers]));
}

export function digestSource(request: HttpRequest, salt: string, url: string): string {
  return url === request.url ? '' : digestText(JSON.stringify([salt, request.url, url]));
}
