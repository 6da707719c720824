import { inspect } from 'node:util';
import { isPlain, refuse } from '../options/rules.js';

/** The data travels to Redis and back with every poll. */
const MOST_BYTES = 2 ** 20;
const ACCEPTED = 'JSON: plain objects, arrays, strings, finite numbers, booleans and null';

/** Returns a copy, or refuses what would not come back from storage as it went in. */
export function checkData(data: unknown, name: string): unknown {
  let json: string | undefined;
  try {
    json = JSON.stringify(data, function (this: Record<string, unknown>, key, converted: unknown) {
      const value = this[key];
      if (Object.is(value, converted) && isStorable(value, Array.isArray(this))) return value;
      throw new TypeError(
        `got ${typeof value === 'object' ? `a ${value!.constructor.name}` : inspect(value)} at key ${JSON.stringify(key)}`,
      );
    });
  } catch (cause) {
    throw new TypeError(`xb: ${name} must be ${ACCEPTED}; ${(cause as Error).message}`, { cause });
  }
  if (json === undefined) return undefined;
  const bytes = Buffer.byteLength(json);
  if (bytes > MOST_BYTES) refuse(name, bytes, `at most ${MOST_BYTES} bytes of JSON`, RangeError);
  return JSON.parse(json);
}

/** For a callback, which is free to change what it is handed. */
export function copyOf(data: unknown): unknown {
  return data && typeof data === 'object' ? JSON.parse(JSON.stringify(data)) : data;
}

function isStorable(value: unknown, inArray: boolean): boolean {
  if (value === undefined) return !inArray;
  if (typeof value === 'number') return Number.isFinite(value);
  if (typeof value !== 'object') return typeof value === 'string' || typeof value === 'boolean';
  return !value || Array.isArray(value) || isPlain(value);
}
