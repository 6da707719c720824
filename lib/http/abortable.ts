import { reasonOf, unwatch, watch } from '../call/aborts.js';
import { CallbackTimer, clock } from '../timers/timer.js';

/** Makes the work end when this signal is aborted, too. */
type Follow = (signal: AbortSignal | null | undefined) => void;

/**
 * Runs `work` with a signal that is aborted after `timeoutMs`, or with any signal that it follows,
 * and then rejects at once. `AbortSignal.any` would leak on a long-lived signal, and React Native
 * has neither that nor `AbortSignal.timeout`.
 */
export function abortable<T>(
  work: (signal: AbortSignal, follow: Follow) => Promise<T>,
  timeoutMs: number,
  timeoutError: () => Error,
): Promise<T> {
  return new Promise((resolve, reject) => {
    const controller = new AbortController();
    const followed: AbortSignal[] = [];
    const timer = new CallbackTimer(() => abort(timeoutError()));
    const watcher = { abort };

    function release(): void {
      timer.clear();
      for (const signal of followed) unwatch(signal, watcher);
    }

    function abort(reason: unknown): void {
      release();
      reject(reason);
      controller.abort(reason);
    }

    const follow: Follow = (signal) => {
      if (!signal || controller.signal.aborted) return;
      if (signal.aborted) return abort(reasonOf(signal));
      followed.push(signal);
      watch(signal, watcher);
    };

    const now = clock();
    if (timeoutMs < Infinity) timer.set(now + timeoutMs, now, false);
    work(controller.signal, follow).finally(release).then(resolve, reject);
  });
}
