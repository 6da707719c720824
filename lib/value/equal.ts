import { isPlain, kindOf } from '../options/rules.js';

type Fields = Record<string | number, unknown>;

/** Compares arrays, plain objects and dates by content, and all else by identity. */
export function deepEqual(first: unknown, second: unknown): boolean {
  // A list in place of recursion allows any depth, and skipping known pairs allows cycles.
  const pairs: [Fields, Fields][] = [];
  const known = new Map<object, Set<object>>();

  /** Two objects may yet be equal, and are listed to be looked into. */
  function mayBeEqual(a: unknown, b: unknown): boolean {
    if (a === b || Object.is(a, b)) return true;
    if (!a || !b || typeof a !== 'object' || typeof b !== 'object') return false;
    pairs.push([a as Fields, b as Fields]);
    return true;
  }

  function contentsMayBeEqual(a: Fields, b: Fields): boolean {
    if (Array.isArray(a) && Array.isArray(b)) {
      return a.length === b.length && a.findIndex((item, i) => !mayBeEqual(item, b[i])) < 0;
    }
    if (!isPlain(a) || !isPlain(b)) {
      return kindOf(a) === 'Date' && kindOf(b) === 'Date' && Object.is(+a, +b);
    }
    const keys = Object.keys(a);
    return (
      keys.length === Object.keys(b).length &&
      keys.every((key) => Object.hasOwn(b, key) && mayBeEqual(a[key], b[key]))
    );
  }

  if (!mayBeEqual(first, second)) return false;
  for (let pair; (pair = pairs.pop());) {
    const [a, b] = pair;
    if (known.get(a)?.has(b)) continue;
    const listed = pairs.length;
    if (!contentsMayBeEqual(a, b)) return false;
    // Only an object that holds others can be part of a cycle.
    if (pairs.length > listed) known.set(a, (known.get(a) ?? new Set<object>()).add(b));
  }
  return true;
}
