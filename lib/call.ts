import { wholeMs } from './delay.js';
import { Alarm, remaining, type Timer } from './timers/timer.js';
import type { Attempt } from './types.js';

/** Whatever runs user code, one call at a time: a poller or a retry. */
export interface Caller<Argument> {
  readonly settings: { timeout: number; unref: boolean };
  /** Asked for only when a call needs it, so it can be made on demand. */
  readonly leash: Leash;
  /** Told once for each call. `promised` is false if the callback was done when it returned. */
  ended(argument: Argument, failed: boolean, outcome: unknown, promised: boolean): void;
}

/** The means to cut a caller's calls short: their abort signal and their timeout. */
export class Leash {
  /** Times the running call. */
  alarm: Timer | undefined;
  #current: AbortController | undefined;
  #previous: AbortController | undefined;
  #cut: { reason: unknown } | undefined;

  get controller(): AbortController {
    this.#current ??= new AbortController();
    if (this.#cut) this.#current.abort(this.#cut.reason);
    return this.#current;
  }

  /**
   * Gives the next call a signal of its own, so that listeners do not pile up on one. Only for a
   * call that returned a promise: a callback-style call's work outlives it, and a kill must reach that.
   */
  renew(): void {
    this.#previous = this.#current ?? this.#previous;
    this.#current = undefined;
  }

  /** Aborts for good. A running call's timeout stays, but stops holding the process. */
  cut(reason: unknown): void {
    this.#cut = { reason };
    const left = this.alarm && remaining(this.alarm);
    if (left) this.alarm!.arm(true, left);
    this.#previous?.abort(reason);
    this.#current?.abort(reason);
  }

  /** Whether an error is merely what `cut` did to the call. */
  caused(error: unknown): boolean {
    return !!this.#cut && isAbortOf((this.#current ?? this.#previous)?.signal, error);
  }
}

/** `fetch` rejects with the reason itself; Node wraps it in an AbortError, and axios makes a CanceledError. */
export function isAbortOf(signal: AbortSignal | undefined, error: unknown): boolean {
  if (!signal?.aborted) return false;
  const { name, cause } = Object(error) as Error;
  return error === signal.reason || cause === signal.reason || /^(Abort|Cancel)/.test(name);
}

/** Calls user code, and tells the caller when it returns, throws, settles or times out. */
export function call<Argument extends Attempt>(
  caller: Caller<Argument>,
  callback: (argument: Argument) => unknown,
  argument: Argument,
): void {
  const timeout = caller.settings.timeout < Infinity ? startTimeout(caller, argument) : undefined;
  let failed = false;
  let outcome: unknown;
  try {
    outcome = callback(argument);
    if (typeof (outcome as PromiseLike<unknown> | undefined)?.then === 'function') {
      return awaitEnd(caller, argument, timeout, outcome);
    }
  } catch (error) {
    failed = true;
    outcome = error;
  }
  if (beat(caller, timeout)) caller.ended(argument, failed, outcome, false);
}

function awaitEnd<Argument>(
  caller: Caller<Argument>,
  argument: Argument,
  timeout: Timer | undefined,
  thenable: unknown,
): void {
  Promise.resolve(thenable).then(
    (value) => beat(caller, timeout) && caller.ended(argument, false, value, true),
    (error) => beat(caller, timeout) && caller.ended(argument, true, error, true),
  );
}

/** Stops a call's timeout. False if that has already ended the call. */
function beat(caller: Caller<never>, timeout: Timer | undefined): boolean {
  if (timeout) {
    if (caller.leash.alarm !== timeout) return false;
    timeout.stop();
    caller.leash.alarm = undefined;
  }
  return true;
}

function startTimeout<Argument extends Attempt>(
  caller: Caller<Argument>,
  argument: Argument,
): Timer {
  const { leash, settings } = caller;
  const ms = wholeMs(settings.timeout);
  leash.alarm = new Alarm(() => {
    leash.alarm = undefined;
    // Reading the signal ties it to the abandoned call. If it is aborted already, the call was
    // killed, and there is nothing to report.
    const failed = !argument.signal.aborted;
    const error = new DOMException(`xb: the call timed out after ${ms} ms`, 'TimeoutError');
    leash.controller.abort(error);
    caller.ended(argument, failed, error, true);
  });
  leash.alarm.arm(settings.unref, ms);
  return leash.alarm;
}
