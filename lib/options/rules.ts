/**
 * Checks what users give. A rule returns a clean value, or throws an error that names the cause.
 * `unit` is how many milliseconds a bare number stands for, if the value is a duration.
 */
export type Rule<T> = (value: unknown, name: string, unit?: number) => T;
export type Rules<T> = { [Key in keyof T]-?: Rule<T[Key]> };

/** Such as `Object`, `Map` or `Promise`. Instances of users' classes are `Object`. */
export function kindOf(value: unknown): string {
  return Object.prototype.toString.call(value).slice(8, -1);
}

/** Whether it is an object of no class, also one from another frame. */
export function isPlain(value: object): boolean {
  const prototype: unknown = Object.getPrototypeOf(value);
  return !prototype || !Object.getPrototypeOf(prototype);
}

export function refuse(name: string, value: unknown, accepted: string, Kind = TypeError): never {
  // Objects are not spelled out: they may be huge, hold secrets or fail to convert.
  const shown =
    typeof value === 'string' ? `"${value}"` : Object(value) === value ? kindOf(value) : value;
  throw new Kind(`xb: ${name} must be ${accepted}; got ${String(shown)}`);
}

/** Refuses a promise, a Map and the like, which would pass for an object with no options. */
function optionsObject(value: unknown, name: string, rules?: object): Record<string, unknown> {
  const given = value as Record<string, unknown>;
  if (/^(Object|Module)$/.test(kindOf(given)) && !given.then) return given;
  const example = rules ? `, such as { ${Object.keys(rules).slice(0, 2).join(', ')} }` : '';
  return refuse(name, given, `an object${example}`);
}

/** Returns a clean copy of the options that were given. `undefined` means not given. */
export function check<T>(
  options: unknown = {},
  rules: Rules<T>,
  name = 'options',
  unit?: number,
): Partial<T> {
  const isLiteral = !!options && Object.getPrototypeOf(options) === Object.prototype;
  const given = isLiteral
    ? (options as Record<string, unknown>)
    : optionsObject(options, name, rules);
  const clean: Partial<T> = {};
  // A class's getters are not listed among its keys, so there each rule's name is tried too.
  for (const key in isLiteral ? given : { ...rules, __proto__: given }) {
    if (!Object.hasOwn(rules, key)) refuse('an option', key, Object.keys(rules).join(', '));
    const value = given[key];
    if (value !== undefined) clean[key as keyof T] = rules[key as keyof T](value, key, unit);
  }
  return clean;
}

/** A plain copy of options that xb hands on, with a class's getters and without `undefined`. */
export function copyOptions(given: unknown, name: string): Record<string, unknown> {
  const options = optionsObject(given, name);
  const copy: Record<string, unknown> = {};
  for (let layer: object | null = options; layer; layer = Object.getPrototypeOf(layer)) {
    for (const key of Object.getOwnPropertyNames(layer)) {
      if (!(key in Object.prototype) && options[key] !== undefined) copy[key] = options[key];
    }
  }
  return copy;
}

/** Makes a rule for a number, which may come as a decimal string. */
export function number(accepted: string, accepts: (n: number) => boolean): Rule<number> {
  return (value, name) => {
    // Unary plus alone takes '' and '0x10', and parseFloat() alone takes '1s'.
    const n = typeof value === 'string' && +value === parseFloat(value) ? +value : value;
    if (typeof n !== 'number') refuse(name, value, accepted);
    return accepts(n) ? n : refuse(name, value, accepted, RangeError);
  };
}

export const positive = /* @__PURE__ */ number('a positive number or Infinity', (n) => n > 0);

export const finiteTime = /* @__PURE__ */ number(
  'a finite number, 0 or more',
  (n) => n >= 0 && n < Infinity,
);

export const count = /* @__PURE__ */ number(
  'a whole number, 1 or more',
  (n) => n >= 1 && n === Math.floor(n),
);

export const fraction = /* @__PURE__ */ number('a number from 0 to 1', (n) => n >= 0 && n <= 1);

export function word<T extends string>(value: unknown, name: string, words: readonly T[]): T {
  if (typeof value !== 'string') refuse(name, value, words.join(', '));
  const clean = value.trim().toLowerCase() as T;
  return words.includes(clean) ? clean : refuse(name, value, words.join(', '), RangeError);
}

export const flag: Rule<boolean> = (value, name) =>
  typeof value === 'boolean' ? value : word(value, name, ['true', 'false']) === 'true';

export const text: Rule<string> = (value, name) =>
  value && typeof value === 'string' ? value : refuse(name, value, 'a non-empty string');

/** Ids are strings. A number, as from a database, finds the poller whose id is its digits. */
export function idOf<T>(given: T): T | string {
  return typeof given === 'number' ? `${given}` : given;
}

export function callable<T>(value: unknown, name: string): T {
  return typeof value === 'function' ? (value as T) : refuse(name, value, 'a function');
}

/** Goes by shape, so that signals from frames, test sandboxes and polyfills pass. */
export const abortSignal: Rule<AbortSignal> = (value, name) => {
  const { aborted, addEventListener } = Object(value) as Partial<AbortSignal>;
  const isSignal = typeof aborted === 'boolean' && addEventListener;
  return isSignal ? (value as AbortSignal) : refuse(name, value, 'an AbortSignal');
};

/** Refuses a lower bound above the upper one, if one call gave both. */
export function ordered<Key extends string>(
  given: Partial<Record<Key, number>>,
  low: Key,
  high: Key,
): void {
  if (given[low]! > given[high]!) {
    refuse(low, given[low], `at most ${high} (${given[high]})`, RangeError);
  }
}
