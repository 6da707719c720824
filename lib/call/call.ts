import { wholeMs } from '../schedule/curve.js';
import { CallbackTimer, clock, type Timer } from '../timers/timer.js';
import type { Attempt, CallReport } from '../types.js';
import { isAbortOf, namedError } from './aborts.js';
import { isThenable } from './report.js';
import { signalsOf, type HasSignals } from './signals.js';

/** How a call ended. The abort that a kill caused is no failure. */
export interface Outcome {
  failed: boolean;
  error: unknown;
  value: unknown;
  endedAt: number;
}

/** Whatever runs user code, one call at a time: a poller, a retry or a fleet's worker. */
export interface Caller<Argument extends Attempt> extends HasSignals {
  readonly settings: { timeout?: number; unref: boolean; signal?: AbortSignal };
  /** Told once for each call. It must not throw. */
  onCallEnd(outcome: Outcome, call: Call<Argument>): void;
}

/** One run of user code, which ends when it returns, throws, settles or times out. */
export class Call<Argument extends Attempt> {
  readonly #caller: Caller<Argument>;
  #timeout: { timer: Timer; due: number } | undefined;
  #promised = false;
  #ended = false;

  constructor(
    caller: Caller<Argument>,
    /** What the callback is handed. */
    readonly argument: Argument,
    private readonly due: number,
    private readonly startedAt: number,
  ) {
    this.#caller = caller;
  }

  run(callback: (argument: Argument) => unknown): void {
    const { timeout = Infinity } = this.#caller.settings;
    if (timeout < Infinity) this.#setTimeout(wholeMs(timeout));
    let value: unknown;
    try {
      value = callback(this.argument);
      if (isThenable(value)) return this.#await(value);
    } catch (error) {
      return this.#fail(error);
    }
    this.#end(false, undefined, value);
  }

  /** Lets the process exit, though the call has yet to end or time out. */
  unref(): void {
    if (!this.#ended) this.#timeout?.timer.set(this.#timeout.due, clock(), true);
  }

  /** Ends it now, with no failure. How the callback settles later changes nothing. */
  abandon(): void {
    this.#end(false);
  }

  /** What `onCall` is told. */
  report(outcome: Outcome, waitMs: number | undefined, id?: string, group?: string): CallReport {
    const { failed, error, value, endedAt } = outcome;
    const { attempt } = this.argument;
    const durationMs = endedAt - this.startedAt;
    const lateMs = Math.max(this.startedAt - this.due, 0);
    return { id, group, attempt, failed, error, value, durationMs, lateMs, waitMs };
  }

  #await(promise: PromiseLike<unknown>): void {
    this.#promised = true;
    Promise.resolve(promise).then(
      (value) => this.#end(false, undefined, value),
      (error) => this.#fail(error),
    );
  }

  #setTimeout(ms: number): void {
    const now = clock();
    this.#timeout = { timer: new CallbackTimer(() => this.#timeOut(ms)), due: now + ms };
    this.#timeout.timer.set(now + ms, now, this.#caller.settings.unref);
  }

  #timeOut(ms: number): void {
    // The signal is read now, so that a later reading does not get the next call's. If it is
    // aborted already, the call was killed, and there is nothing to report.
    if (this.argument.signal.aborted) return this.abandon();
    const error = namedError('TimeoutError', `the call timed out after ${ms} ms`);
    signalsOf(this.#caller).controller.abort(error);
    this.#end(true, error);
  }

  #fail(error: unknown): void {
    const { signals, settings } = this.#caller;
    const killed = signals?.aborted ? [signals.latest, settings.signal] : [];
    if (killed.some((signal) => isAbortOf(signal, error))) this.abandon();
    else this.#end(true, error);
  }

  #end(failed: boolean, error?: unknown, value?: unknown): void {
    if (this.#ended) return;
    this.#ended = true;
    this.#timeout?.timer.clear();
    // A call that returned no promise may have left work going on, which a kill must still reach.
    // So the next call shares its signal.
    if (this.#promised) this.#caller.signals?.renew();
    this.#caller.onCallEnd({ failed, error, value, endedAt: clock() }, this);
  }
}
