/** Rules for durations. Each gives milliseconds. */
import { number, refuse, type Rule } from './rules.js';

const UNITS: [words: RegExp, ms: number][] = [
  [/^(ms|msecs?|millis|milliseconds?)$/i, 1],
  [/^(s|secs?|seconds?)$/i, 1000],
  [/^(m|mins?|minutes?)$/i, 60_000],
  [/^(h|hrs?|hours?)$/i, 3_600_000],
  [/^(d|days?)$/i, 86_400_000],
];

function msIn(word: string): number | undefined {
  return UNITS.find(([words]) => words.test(word.trim()))?.[1];
}

export const unitWord: Rule<number> = (value, name) => {
  const accepted = 'ms, s, min, h or days';
  if (typeof value !== 'string') refuse(name, value, accepted);
  return msIn(value) ?? refuse(name, value, accepted, RangeError);
};

/** Makes a rule for a number with its unit, or a bare one. */
export function durationRule(range: string, accepts: (ms: number) => boolean): Rule<number> {
  const accepted = `${range}, or one with a unit (ms, s, min, h or days) such as "30s"`;
  const amountRule = number(accepted, accepts);
  return (value, name, unit = 1) => {
    const parts = typeof value === 'string' && /^\s*(\d+|\d*\.\d+)([a-z\s]+)$/i.exec(value);
    const ownUnit = parts && msIn(parts[2]!);
    const ms = ownUnit ? +parts[1]! * ownUnit : amountRule(value, name) * unit;
    return accepts(ms) ? ms : refuse(name, value, accepted, RangeError);
  };
}

export const duration = /* @__PURE__ */ durationRule(
  'a positive number',
  (ms) => ms > 0 && ms < Infinity,
);

/** A duration that may be `Infinity`. */
export const bound = /* @__PURE__ */ durationRule('a positive number or Infinity', (ms) => ms > 0);
