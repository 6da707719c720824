import { kindOf, refuse } from '../options/rules.js';
import { digestText } from './digest.js';

/** The digest of what a `fingerprint` function gave, whatever the order of its keys. */
export function digestFingerprint(result: unknown): string {
  if (result === undefined) refuseResult(result);
  return digestText(JSON.stringify(result, withSortedKeys));
}

function withSortedKeys(_key: string, value: unknown): unknown {
  if (Object(value) !== value || Array.isArray(value)) return value;
  // JSON would write every Map, Set or promise as {}, and no change would ever show.
  if (kindOf(value) !== 'Object') refuseResult(value);
  return Object.fromEntries(Object.entries(value as object).sort(([a], [b]) => (a < b ? -1 : 1)));
}

function refuseResult(value: unknown): never {
  refuse("fingerprint's result", value, 'JSON, with null for nothing');
}
