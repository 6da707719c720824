import { isThenable, notify } from '../call/report.js';
import { callable } from '../options/rules.js';
import type { Attempt, RetryOptions, Truthy } from '../types.js';
import { Run, type Steps } from './run.js';
import { RETRY_DEFAULTS, retrySettings, UNTIL_DEFAULTS, type RetrySettings } from './settings.js';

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

/**
 * Read `yield` as `await`: the run does the step, and resumes the loop with its outcome. After an
 * abort or the deadline it never does. A promise for each step would double the cost of a retry.
 */
function* loop(run: Run): Steps {
  const { isDone, onError, retryIf } = run.settings;
  for (;;) {
    const { failed, error, value } = yield 'call';
    if (!failed && isDone(value)) return value;
    if (failed) {
      if (onError) notify(onError, error, run.argument);
      const verdict = retryIf(error);
      if (!(isThenable(verdict) ? (yield verdict).value : verdict)) throw error;
    }
    yield 'wait';
  }
}

function start<T>(callback: unknown, options: unknown, defaults: RetrySettings): Promise<T> {
  return new Promise((resolve, reject) => {
    const settings = retrySettings(defaults, options);
    new Run(callable(callback, 'callback'), settings, resolve as never, reject).start(loop);
  });
}
