import { reasonOf, unwatch, watch } from '../call/aborts.js';
import { after } from '../timers/timer.js';

/** Makes the work end when this signal is aborted, too. */
type Follow = (signal: AbortSignal | null | undefined) => void;

/**
 * Runs `work`, and rejects as soon as `controller` is aborted, which it is after `timeoutMs` or with
 * any signal that the work follows. `AbortSignal.any` would leak on a long-lived signal, and React
 * Native has neither that nor `AbortSignal.timeout`.
 */
export function abortable<T>(
  work: (follow: Follow) => Promise<T>,
  controller: AbortController,
  timeoutMs: number,
  timeoutError: () => Error,
): Promise<T> {
  return new Promise((resolve, reject) => {
    const own = controller.signal;
    const followed: AbortSignal[] = [];
    const timer = timeoutMs < Infinity ? after(timeoutMs, () => abort(timeoutError())) : undefined;
    const watcher = { abort };
    const onAbort = (): void => abort(reasonOf(own));

    function release(): void {
      timer?.clear();
      own.removeEventListener('abort', onAbort);
      for (const signal of followed) unwatch(signal, watcher);
    }

    function abort(reason: unknown): void {
      release();
      reject(reason);
      controller.abort(reason);
    }

    const follow: Follow = (signal) => {
      if (!signal || own.aborted) return;
      if (signal.aborted) return abort(reasonOf(signal));
      followed.push(signal);
      watch(signal, watcher);
    };

    own.addEventListener('abort', onAbort);
    work(follow).then(
      (result) => (release(), resolve(result)),
      (error) => (release(), reject(error)),
    );
  });
}
