import {
  callable,
  check,
  duration,
  durationOrInfinity,
  flag,
  fraction,
  number,
  ordered,
  word,
  type Rules,
} from './checks.js';
import type { Curve } from './delay.js';
import { log } from './report.js';
import type { Backoff, Start } from './types.js';

const UNITS = ['ms', 'millis', 'milliseconds', 's', 'secs', 'seconds'] as const;

export interface Timing extends Curve {
  timeout: number;
  unit?: (typeof UNITS)[number];
}

export interface PollSettings extends Timing {
  start: Start;
  unref: boolean;
  onError: (error: unknown, backoff: Backoff) => unknown;
}

export const CLASSIC_DEFAULTS: PollSettings = {
  min: 2,
  max: 1000,
  factor: 2,
  jitter: 0,
  timeout: Infinity,
  start: 'wait',
  unref: false,
  onError: log,
};

/** For what polls across a network. */
export function remoteDefaults(start: Start, timeout: number): PollSettings {
  return { ...CLASSIC_DEFAULTS, min: 1000, max: 60_000, jitter: 0.5, start, timeout };
}

export const TIMING_RULES: Rules<Timing> = {
  min: duration,
  max: durationOrInfinity,
  unit: (value, name) => word(value, name, UNITS),
  factor: (value, name) => number(value, name, '1 or more', (n) => n >= 1 && n < Infinity),
  jitter: fraction,
  timeout: durationOrInfinity,
};

export const POLL_RULES: Rules<PollSettings> = {
  ...TIMING_RULES,
  start: (value, name) => word(value, name, ['wait', 'now', 'spread']),
  unref: flag,
  onError: callable,
};

export function checkTiming<T extends Timing>(options: unknown, rules: Rules<T>): Partial<T> {
  const given = check(options, rules);
  ordered(given, 'min', 'max');
  return given;
}

/** Reads the durations in their own unit, or else in `fallback`. */
export function inMs<T extends Partial<Timing & { deadline: number }>>(
  given: T,
  fallback?: Timing['unit'],
): T {
  if ((given.unit ?? fallback)?.[0] !== 's') return given;
  const scaled = { ...given };
  for (const name of ['min', 'max', 'timeout', 'deadline'] as const) {
    if (scaled[name]) scaled[name] *= 1000;
  }
  return scaled;
}

/** Merges by key. Where the bounds then cross, the one just given wins and the other gives way. */
export function mergeInto<T extends Partial<Curve>>(inherited: T, given: Partial<T>): T {
  Object.assign(inherited, given);
  if (inherited.min! > inherited.max!) inherited.min = inherited.max = given.min ?? given.max;
  return inherited;
}
