/**
 * From what a user gave to what xb runs by: `checkTiming` cleans the options, `inMs` converts their
 * durations, and `resolve` lays them over the defaults.
 */
import type { Curve } from '../schedule/curve.js';
import type { Start } from '../schedule/schedule.js';
import type { Backoff, OnCall } from '../types.js';
import { callable, check, duration, flag, fraction, number, ordered } from './rules.js';
import { finiteTime, positive, word, type Rule, type Rules } from './rules.js';

const UNITS = ['ms', 'millis', 'milliseconds', 's', 'secs', 'seconds'];
export const DURATIONS = ['min', 'max', 'timeout', 'deadline'] as const;

export interface Timing extends Curve {
  /** Without one, a call may take any time. */
  timeout?: number;
  /** How many milliseconds one of the user's units is. */
  unit?: number;
}

export interface PollSettings extends Timing {
  start: Start;
  unref: boolean;
  /** Without one, errors are logged. */
  onError?: (error: unknown, backoff: Backoff) => unknown;
  onCall?: OnCall;
}

/** Those of `do`, which are the classic library's. */
export const CLASSIC_DEFAULTS: PollSettings = {
  min: 2,
  max: 1000,
  factor: 2,
  jitter: 0,
  start: 'wait',
  unref: false,
};

/** For what polls across a network. */
export const NETWORK_DEFAULTS: PollSettings = {
  min: 1000,
  max: 60_000,
  factor: 2,
  jitter: 0.5,
  start: 'now',
  unref: false,
};

export const TIMING_RULES: Rules<Timing> = {
  min: duration,
  max: positive,
  unit: (value, name) => (word(value, name, UNITS)[0] === 's' ? 1000 : 1),
  factor: /* @__PURE__ */ number('1 or more', (n) => n >= 1 && n < Infinity),
  jitter: fraction,
  timeout: positive,
};

export const POLL_RULES: Rules<PollSettings> = {
  ...TIMING_RULES,
  start: (value, name) => word(value, name, ['wait', 'now', 'spread']),
  unref: flag,
  onError: callable,
  onCall: callable,
};

/** The rule for the `start` of one poller, which may also be a saved snapshot. */
export const startOrSnapshot: Rule<Start> = (value, name) => {
  if (!value || typeof value !== 'object') return POLL_RULES.start(value, name);
  const { delayMs, dueInMs } = value as Record<string, unknown>;
  return {
    delayMs: duration(delayMs, `${name}.delayMs`),
    dueInMs: finiteTime(dueInMs, `${name}.dueInMs`),
  };
};

export function checkTiming<T extends Partial<Timing>>(
  options: unknown,
  rules: Rules<T>,
): Partial<T> {
  const given = check(options, rules);
  ordered(given, 'min', 'max');
  return given;
}

/** Converts the durations, which are in the unit given beside them, or else in `fallback`. */
export function inMs<T extends Partial<Timing & { deadline: number }>>(given: T, fallback = 1): T {
  const unit = given.unit ?? fallback;
  if (unit === 1) return given;
  const converted = { ...given };
  for (const name of DURATIONS) if (converted[name]) converted[name] *= unit;
  return converted;
}

/** Lays `given` over `inherited`, in a new object. */
export function resolve<T extends Partial<Curve>, Given extends Partial<Curve>>(
  inherited: T,
  given: Given,
): T & Given {
  return assign({ ...inherited }, given);
}

/** Copies `given` to `target`. If min is then above max, the bound that was just given wins. */
export function assign<T extends Partial<Curve>, Given extends Partial<Curve>>(
  target: T,
  given: Given,
): T & Given {
  const merged = Object.assign(target, given);
  if (merged.min! > merged.max!) merged.min = merged.max = given.min ?? given.max;
  return merged;
}
