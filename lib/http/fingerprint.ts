import { isPlain, refuse } from '../options/rules.js';
import { digestText } from './digest.js';

/** The digest of what a `fingerprint` function gave, whatever the order of its keys. */
export function digestFingerprint(result: unknown): string {
  if (result === undefined) refuseResult(result);
  /** The objects that are being written. JSON sees only their sorted copies, so it finds no cycle. */
  const path: { given: unknown; copy: object }[] = [];

  function replace(this: Record<string, unknown>, key: string, value: unknown): unknown {
    const given = this[key];
    // JSON would write NaN and an invalid Date as null. No change would show.
    if (typeof value === 'number' && !Number.isFinite(value)) refuseResult(value);
    if (value === null && given !== null) refuseResult(given);
    if (Object(value) !== value) return value;

    while (path.length && path[path.length - 1]!.copy !== this) path.pop();
    if (path.some((outer) => outer.given === given)) refuseResult(given, 'which has no cycle');
    const copy = withSortedKeys(value as object);
    path.push({ given, copy });
    return copy;
  }

  return digestText(JSON.stringify(result, replace));
}

function withSortedKeys(value: object): object {
  if (Array.isArray(value)) return value;
  // JSON would write a Map or an instance's private fields as {}.
  if (!isPlain(value)) refuseResult(value);
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}

function refuseResult(value: unknown, hint = 'with null for nothing'): never {
  refuse("fingerprint's result", value, `JSON, ${hint}`);
}
