/**
 * From what a user gave to what xb runs by: `checkTiming` cleans the options and turns their
 * durations into milliseconds, and `resolve` lays them over the defaults.
 */
import type { Curve } from '../schedule/curve.js';
import type { Start } from '../schedule/schedule.js';
import type { Backoff, OnCall } from '../types.js';
import { bound, duration, durationRule, unitWord } from './duration.js';
import { callable, check, finiteTime, flag, fraction, kindOf, number } from './rules.js';
import { ordered, positive, refuse, text, word, type Rule, type Rules } from './rules.js';

export const DURATIONS = ['min', 'max', 'timeout'] as const;

export interface Timing extends Omit<Curve, 'defaultMax'> {
  /** Without one, a call may take any time. */
  timeout?: number;
  /** How many milliseconds a bare number stands for. */
  unit?: number;
}

export interface PollOptions extends Timing {
  start: Start;
  unref: boolean;
  /** Without one, errors are logged. */
  onError?: (error: unknown, backoff: Backoff) => unknown;
  onCall?: OnCall;
}

export type PollSettings = PollOptions & Curve;

/** Those of `do`, which are the classic library's. */
export const CLASSIC_DEFAULTS: PollSettings = {
  min: 2,
  defaultMax: 1000,
  factor: 2,
  jitter: 0,
  start: 'wait',
  unref: false,
};

/** For what polls across a network. */
export const NETWORK_DEFAULTS: PollSettings = {
  min: 1000,
  defaultMax: 60_000,
  factor: 2,
  jitter: 0.5,
  start: 'now',
  unref: false,
};

export const TIMING_RULES: Rules<Timing> = {
  min: duration,
  max: bound,
  unit: unitWord,
  factor: /* @__PURE__ */ number('1 or more', (n) => n >= 1 && n < Infinity),
  jitter: fraction,
  timeout: bound,
};

export const POLL_RULES: Rules<PollOptions> = {
  ...TIMING_RULES,
  start: (value, name) => word(value, name, ['wait', 'now', 'spread']),
  unref: flag,
  onError: callable,
  onCall: callable,
};

const CLOSE_RULES = {
  deadline: /* @__PURE__ */ durationRule('0 or more', (ms) => ms >= 0),
  unit: unitWord,
};

/** The rule for the `start` of one poller, which may also be a saved snapshot. */
export const startOrSnapshot: Rule<Start> = (value, name) => {
  if (!value || typeof value !== 'object') return POLL_RULES.start(value, name);
  const { delayMs, dueInMs, heldMs, groupHeldMs } = value as Record<string, unknown>;
  return {
    delayMs: positive(delayMs, `${name}.delayMs`),
    dueInMs: finiteTime(dueInMs, `${name}.dueInMs`),
    heldMs: finiteTime(heldMs ?? 0, `${name}.heldMs`),
    groupHeldMs: finiteTime(groupHeldMs ?? 0, `${name}.groupHeldMs`),
  };
};

export const groupOrNone: Rule<string | null> = (value, name) =>
  value === null ? null : text(value, name);

/** Bare numbers are in the unit that is given beside them, or else in `unit`. */
export function checkTiming<T extends Partial<Timing>>(
  options: unknown,
  rules: Rules<T>,
  unit?: number,
): Partial<T> {
  const named = (options as Partial<Timing> | undefined)?.unit;
  const given = check(options, rules, 'options', named ? unitWord(named, 'unit') : unit);
  ordered(given, 'min', 'max');
  return given;
}

/** The deadline of `close`. Where that serves as a listener, it gets a signal's name or an event. */
export function checkDeadline(options: unknown, unit: number | undefined): number {
  const isListener =
    typeof options === 'string' ? options.startsWith('SIG') : kindOf(options).endsWith('Event');
  return (isListener ? {} : checkTiming(options, CLOSE_RULES, unit)).deadline ?? Infinity;
}

/** Whether a duration, as the user wrote it, depends on `unit`. */
export function isBare(written: unknown): boolean {
  return Number.isFinite(Number(written));
}

/** For `update`: a bare number could be in the unit that `do` named, or in that of the settings. */
export function refuseAmbiguous(changes: unknown, unitOfDo: number | undefined, unit = 1): void {
  const written = Object(changes) as Record<string, unknown>;
  const name = DURATIONS.find((each) => isBare(written[each]));
  if (!name || written.unit || (unitOfDo ?? unit) === unit) return;
  const accepted =
    'given with its unit, such as "30s": a bare number is ambiguous, since do named another unit';
  refuse(name, written[name], accepted);
}

/** A max that comes without a min brings the inherited min down to it. */
export function minOf(inherited: Partial<Timing>, given: Partial<Timing>): number | undefined {
  return given.min ?? (inherited.min! > given.max! ? given.max : inherited.min);
}

/** Lays `given` over `inherited`, in a new object. */
export function resolve<T extends Partial<Timing>, Given extends Partial<Timing>>(
  inherited: T,
  given: Given,
): T & Given {
  const merged = Object.assign({ ...inherited }, given);
  if (merged.min) merged.min = minOf(inherited, given);
  return merged;
}
