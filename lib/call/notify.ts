export function log(error: unknown, ...context: string[]): void {
  try {
    // With more to print, the console takes a first string for a format.
    const isFormat = context.length && typeof error === 'string';
    console.error(isFormat ? error.replaceAll('%', '%%') : error, ...context);
  } catch {
    // There is nowhere left to report to, and a throw would disturb other pollers.
  }
}

/** The default `onError`. A fleet's trouble with Redis comes without a poller. */
export function logFailure(error: unknown, poller?: { id: string }): void {
  log(error, ...(poller ? [`(xb: poller ${poller.id})`] : []));
}

/** Calls a user's handler without waiting for it. If it throws or rejects, that is logged. */
export function notify<Args extends unknown[]>(
  handler: (...args: Args) => unknown,
  ...args: Args
): void {
  try {
    const result = handler(...args);
    if (isThenable(result)) Promise.resolve(result).catch(log);
  } catch (error) {
    log(error);
  }
}

/** Any thenable counts as a promise, since libraries such as zone.js bring their own. */
export function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as Partial<PromiseLike<unknown>> | undefined)?.then === 'function';
}
