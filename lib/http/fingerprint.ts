import { isPlain, refuse } from '../options/rules.js';
import { digestText } from './digest.js';

/** The digest of what a `fingerprint` function gave, whatever the order of its keys. */
export function digestFingerprint(result: unknown): string {
  if (result === undefined) refuseResult(result);
  return digestText(JSON.stringify(result, withSortedKeys));
}

function withSortedKeys(this: Record<string, unknown>, key: string, value: unknown): unknown {
  // JSON would write NaN and an invalid Date as null, and a Map or an instance's private fields as
  // {}. No change would show.
  if (typeof value === 'number' && !Number.isFinite(value)) refuseResult(value);
  if (value === null && this[key] !== null) refuseResult(this[key]);
  if (Object(value) !== value || Array.isArray(value)) return value;
  if (!isPlain(value as object)) refuseResult(value);
  return Object.fromEntries(Object.entries(value as object).sort(([a], [b]) => (a < b ? -1 : 1)));
}

function refuseResult(value: unknown): never {
  refuse("fingerprint's result", value, 'JSON, with null for nothing');
}
