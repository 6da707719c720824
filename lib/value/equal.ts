import { isPlain, kindOf } from '../options/rules.js';

type Fields = Record<string, unknown>;
/** Whether two parts may be equal. If they are objects, that is looked into later. */
type Compare = (a: unknown, b: unknown) => boolean;

/** Comparing this many parts again costs less than remembering that they were compared. */
const FEW_PARTS = 16;

/** Compares arrays, plain objects, dates, maps, sets and bytes by content, and all else by identity. */
export function deepEqual(first: unknown, second: unknown): boolean {
  // A list in place of recursion allows any depth. Skipping known pairs allows cycles and shared parts.
  const pairs: [object, object][] = [];
  const known = new Map<object, Set<object>>();
  let parts = 0;

  const mayBeEqual: Compare = (a, b) => {
    parts++;
    if (a === b || Object.is(a, b)) return true;
    if (!a || !b || typeof a !== 'object' || typeof b !== 'object') return false;
    pairs.push([a, b]);
    return true;
  };

  if (!mayBeEqual(first, second)) return false;
  for (let pair; (pair = pairs.pop());) {
    const [a, b] = pair;
    if (known.get(a)?.has(b)) continue;
    const listed = pairs.length;
    parts = 0;
    if (!sameContents(a, b, mayBeEqual)) return false;
    if (pairs.length > listed || parts > FEW_PARTS)
      known.set(a, (known.get(a) ?? new Set<object>()).add(b));
  }
  return true;
}

function sameContents(a: object, b: object, compare: Compare): boolean {
  if (Array.isArray(a) && Array.isArray(b)) return sameItems(a, b, compare);
  if (isPlain(a) && isPlain(b)) return sameFields(a as Fields, b as Fields, compare);
  const kind = kindOf(a);
  if (kind !== kindOf(b)) return false;
  if (kind === 'Date') return Object.is(+a, +b);
  if (kind === 'ArrayBuffer' || ArrayBuffer.isView(a))
    return sameItems(bytesOf(a), bytesOf(b), compare);
  // A subclass may hide state.
  const isBuiltIn = [a, b].every((each) => isPlain(Object.getPrototypeOf(each) ?? each));
  return (
    (kind === 'Map' || kind === 'Set') &&
    isBuiltIn &&
    sameEntries(a as Set<unknown>, b as Set<unknown>, compare)
  );
}

function sameItems(a: ArrayLike<unknown>, b: ArrayLike<unknown>, compare: Compare): boolean {
  if (a.length !== b.length) return false;
  for (let i = 0; i < a.length; i++) if (!compare(a[i], b[i])) return false;
  return true;
}

function sameFields(a: Fields, b: Fields, compare: Compare): boolean {
  const keys = Object.keys(a);
  return (
    keys.length === Object.keys(b).length &&
    keys.every((key) => Object.hasOwn(b, key) && compare(a[key], b[key]))
  );
}

/** For maps and sets. Keys that both have are matched, and the rest, such as objects, are paired in order. */
function sameEntries(a: Pick<Set<unknown>, 'entries'>, b: typeof a, compare: Compare): boolean {
  const unmatched = new Map(b.entries());
  const rest: unknown[] = [];
  for (const [key, value] of a.entries()) {
    if (!unmatched.has(key)) rest.push([key, value]);
    else if (!compare(value, unmatched.get(key))) return false;
    unmatched.delete(key);
  }
  return sameItems(rest, [...unmatched], compare);
}

function bytesOf(data: object): Uint8Array {
  return ArrayBuffer.isView(data)
    ? new Uint8Array(data.buffer, data.byteOffset, data.byteLength)
    : new Uint8Array(data as ArrayBuffer);
}
