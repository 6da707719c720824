import { abortSignal, callable, count, flag, positive, type Rules } from '../options/rules.js';
import { assign, checkTiming, inMs, TIMING_RULES, type Timing } from '../options/settings.js';
import type { Attempt, OnCall } from '../types.js';

interface RetryOptions extends Timing {
  attempts: number;
  deadline: number;
  unref: boolean;
  retryIf: (error: unknown) => unknown;
  signal?: AbortSignal;
  onError?: (error: unknown, attempt: Attempt) => unknown;
  onCall?: OnCall;
}

export interface RetrySettings extends RetryOptions {
  /** Whether a value ends the loop. */
  isDone: (value: unknown) => boolean;
}

const RULES: Rules<RetryOptions> = {
  ...TIMING_RULES,
  attempts: count,
  deadline: positive,
  unref: flag,
  retryIf: callable,
  signal: abortSignal,
  onError: callable,
  onCall: callable,
};

export const RETRY_DEFAULTS: RetrySettings = {
  min: 100,
  max: 10_000,
  factor: 2,
  jitter: 0.5,
  attempts: 10,
  deadline: Infinity,
  unref: false,
  retryIf: () => true,
  isDone: () => true,
};

export const UNTIL_DEFAULTS: RetrySettings = {
  ...RETRY_DEFAULTS,
  attempts: Infinity,
  retryIf: () => false,
  isDone: Boolean,
};

export function retrySettings(defaults: RetrySettings, options: unknown): RetrySettings {
  if (options === undefined) return defaults;
  const given = inMs(checkTiming(options, RULES));
  // Whoever gives a deadline means to try until then.
  if (given.deadline! < Infinity) given.attempts ??= Infinity;
  // Inheriting the defaults, in place of a copy, makes a retry a tenth cheaper.
  return assign(Object.create(defaults) as RetrySettings, given);
}
