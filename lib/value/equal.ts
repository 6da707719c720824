import { kindOf } from '../options/rules.js';

/** Whether it is an array or a plain object, also one from another frame. */
function isData(value: object): boolean {
  const prototype: unknown = Object.getPrototypeOf(value);
  return Array.isArray(value) || !prototype || !Object.getPrototypeOf(prototype);
}

/** Compares arrays, plain objects and dates by content, and all else by identity. */
export function deepEqual(first: unknown, second: unknown): boolean {
  // A list in place of recursion allows any depth, and skipping known pairs allows cycles.
  const pairs = [[first, second]] as [Record<string, unknown>, Record<string, unknown>][];
  const known = new Map<object, Set<object>>();
  for (const [a, b] of pairs) {
    if (Object.is(a, b) || known.get(a)?.has(b)) continue;
    const kind = kindOf(a);
    if (!a || typeof a !== 'object' || kind !== kindOf(b)) return false;
    if (kind === 'Date' && Object.is(+a, +b)) continue;
    if (!isData(a) || !isData(b)) return false;
    const keys = Object.keys(a);
    if (keys.length !== Object.keys(b).length) return false;
    if (kind === 'Array' && a.length !== b.length) return false;
    known.set(a, (known.get(a) ?? new Set<object>()).add(b));
    for (const key of keys) {
      if (!Object.hasOwn(b, key)) return false;
      if (a[key] !== b[key]) pairs.push([a[key], b[key]] as [typeof a, typeof b]);
    }
  }
  return true;
}
