import { bound } from '../options/duration.js';
import { abortSignal, callable, count, type Rules } from '../options/rules.js';
import { checkTiming, POLL_RULES, resolve } from '../options/timing.js';
import type { Attempt, RetryOptions, Truthy } from '../types.js';
import { RetryLoop, type RetrySettings } from './retry-loop.js';

const RULES: Rules<Omit<RetrySettings, 'isDone' | 'defaultMax'>> = {
  ...POLL_RULES,
  onError: callable,
  attempts: count,
  deadline: bound,
  retryIf: callable,
  signal: abortSignal,
};

const RETRY_DEFAULTS: RetrySettings = {
  min: 100,
  defaultMax: 10_000,
  factor: 2,
  jitter: 0.5,
  start: 'now',
  attempts: 10,
  deadline: Infinity,
  unref: false,
  retryIf: () => true,
  isDone: () => true,
};

const UNTIL_DEFAULTS: RetrySettings = {
  ...RETRY_DEFAULTS,
  attempts: Infinity,
  retryIf: () => false,
  isDone: Boolean,
};

/** Calls `callback` at once, and again with growing waits until it succeeds. */
export function retry<T>(
  callback: (attempt: Attempt) => T,
  options?: RetryOptions,
): Promise<Awaited<T>> {
  return start(callback, options, RETRY_DEFAULTS);
}

/** Calls `callback` at once, and again with growing waits until it gives a truthy value. */
export function until<T>(
  callback: (attempt: Attempt) => T,
  options?: RetryOptions,
): Promise<Truthy<Awaited<T>>> {
  return start(callback, options, UNTIL_DEFAULTS);
}

function start<T>(callback: unknown, options: unknown, defaults: RetrySettings): Promise<T> {
  return new Promise((fulfil, reject) => {
    const settings = options === undefined ? defaults : settingsFor(options, defaults);
    new RetryLoop(callable(callback, 'callback'), settings, fulfil as never, reject).start();
  });
}

function settingsFor(options: unknown, defaults: RetrySettings): RetrySettings {
  const given = checkTiming(options, RULES);
  // Whoever gives a deadline means to try until then.
  if (given.deadline! < Infinity) given.attempts ??= Infinity;
  return resolve(defaults, given);
}
