/** Listening to abort signals, and telling their errors from others. */
export interface Abortable {
  abort(reason: unknown): void;
}

/**
 * Each signal gets one listener, however many pollers and retries depend on it. A listener each
 * would set off Node's leak warning, and takes quadratic time there to add and remove.
 */
const watchers = new WeakMap<AbortSignal, Set<Abortable>>();

/** On workerd, `this` is not the signal at older compatibility dates. */
function abortAll(event: Event): void {
  const signal = event.target as AbortSignal;
  for (const watcher of watchers.get(signal)!) watcher.abort(reasonOf(signal));
}

/** The signal must not be aborted yet. Every `watch` needs an `unwatch`, aborted or not. */
export function watch(signal: AbortSignal | undefined, watcher: Abortable): void {
  if (!signal) return;
  const all = watchers.get(signal) ?? new Set();
  if (!all.size) signal.addEventListener('abort', abortAll);
  watchers.set(signal, all.add(watcher));
}

export function unwatch(signal: AbortSignal | undefined, watcher: Abortable): void {
  const all = signal && watchers.get(signal);
  if (all?.delete(watcher) && !all.size) signal!.removeEventListener('abort', abortAll);
}

/** React Native has no `DOMException`, so these are plain errors. */
export function namedError(name: 'AbortError' | 'TimeoutError', message: string): Error {
  return Object.assign(new Error(`xb: ${message}`), { name });
}

export function killedError(): Error {
  return namedError('AbortError', 'the poller was killed');
}

/** React Native's signals have no `reason`. */
export function reasonOf(signal: AbortSignal): unknown {
  return signal.reason === undefined ? namedError('AbortError', 'aborted') : signal.reason;
}

/** React Native's signals have no such method. */
export function throwIfAborted(signal: AbortSignal | undefined): void {
  if (signal?.aborted) throw reasonOf(signal);
}

/** `fetch` rejects with the reason itself, Node wraps it in an AbortError, and axios makes a CanceledError. */
export function isAbortOf(signal: AbortSignal | undefined, error: unknown): boolean {
  if (!signal?.aborted) return false;
  try {
    const { name, cause } = Object(error) as Error;
    return [error, cause].includes(reasonOf(signal)) || /^(Abort|Cancel)/.test(name);
  } catch {
    // Anything can be thrown, even an object that throws when it is read.
    return false;
  }
}
