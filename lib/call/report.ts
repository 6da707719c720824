export function log(error: unknown): void {
  try {
    console.error(error);
  } catch {
    // There is nowhere left to report to, and a throw would disturb other pollers.
  }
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
