import { wholeMs } from '../schedule/curve.js';
import { CallbackTimer, clock, type Timer } from '../timers/timer.js';
import type { Attempt, CallReport } from '../types.js';
import { isAbortOf, namedError } from './aborts.js';
import { isThenable } from './notify.js';
import { signalsOf, type HasSignals } from './signals.js';

/** How a call ended. The abort that a kill caused is no failure. */
export interface Outcome {
  failed: boolean;
  error: unknown;
  value: unknown;
  endedAt: number;
}

export type CallArgument = Pick<Attempt, 'signal' | 'attempt'>;

/** Whatever runs user code, one call at a time: a poller, a retry, a fleet's worker or a URL's poll. */
export interface Caller<Argument extends CallArgument> extends HasSignals {
  /** What a timeout's message calls it. */
  readonly subject?: string;
  /** The user's own signal, which kills it. */
  readonly killSignal?: AbortSignal | undefined;
  /** Told once for each call. It must not throw. */
  onCallEnd(outcome: Outcome, call: Call<Argument>): void;
}

/** One run of user code, which ends when it returns, throws, settles, times out or is abandoned. */
export class Call<Argument extends CallArgument> {
  /** What the callback is handed. Set it before `run`. */
  argument!: Argument;
  /** Set once it has ended. */
  outcome: Outcome | undefined;
  /** Runs if it ends without a failure, before its caller is told. */
  onSuccess: (() => void) | undefined;
  #timeout: { timer: Timer; due: number } | undefined;
  #hasOwnSignal = false;

  constructor(
    private readonly caller: Caller<Argument>,
    private readonly due: number,
    private readonly startedAt: number,
  ) {}

  /** Call this before `run`. With `unref`, the timer lets the process exit. */
  setTimeout(timeout = Infinity, unref: boolean): void {
    if (timeout === Infinity) return;
    const [now, ms] = [clock(), wholeMs(timeout)];
    this.#timeout = { timer: new CallbackTimer(() => this.#timeOut(ms)), due: now + ms };
    this.#timeout.timer.set(now + ms, now, unref);
  }

  run(callback: (argument: Argument) => unknown): void {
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
    if (!this.outcome) this.#timeout?.timer.set(this.#timeout.due, clock(), true);
  }

  /** Ends it now, with no failure. How the callback settles later changes nothing. */
  abandon(): void {
    this.#end(false);
  }

  /** Aborts its signal and ends it now. The caller's later calls get a new signal. */
  abort(reason: unknown, failed = false): void {
    // The signal is read now, so that a later reading does not get the next call's. If it is
    // aborted already, the call was killed, and there is nothing to report.
    if (this.outcome || this.argument.signal.aborted) return this.abandon();
    this.#hasOwnSignal = true;
    signalsOf(this.caller).controller.abort(reason);
    this.#end(failed, failed ? reason : undefined);
  }

  /** What `onCall` is told, once it has ended. */
  report(waitMs: number | undefined, id?: string, group?: string): CallReport {
    const { failed, error, value, endedAt } = this.outcome!;
    const { attempt } = this.argument;
    const durationMs = endedAt - this.startedAt;
    const lateMs = Math.max(this.startedAt - this.due, 0);
    return { id, group, attempt, failed, error, value, durationMs, lateMs, waitMs };
  }

  #await(promise: PromiseLike<unknown>): void {
    this.#hasOwnSignal = true;
    Promise.resolve(promise).then(
      (value) => this.#end(false, undefined, value),
      (error) => this.#fail(error),
    );
  }

  #timeOut(ms: number): void {
    const { subject = 'the call' } = this.caller;
    this.abort(namedError('TimeoutError', `${subject} timed out after ${ms} ms`), true);
  }

  #fail(error: unknown): void {
    const { signals, killSignal } = this.caller;
    const killed = signals?.aborted ? [signals.latest, killSignal] : [];
    if (killed.some((signal) => isAbortOf(signal, error))) this.abandon();
    else this.#end(true, error);
  }

  #end(failed: boolean, error?: unknown, value?: unknown): void {
    if (this.outcome) return;
    this.outcome = { failed, error, value, endedAt: clock() };
    this.#timeout?.timer.clear();
    // A call that returned no promise may have left work going on, which a kill must still reach.
    // So the next call shares its signal.
    if (this.#hasOwnSignal) this.caller.signals?.renew();
    if (!failed) this.onSuccess?.();
    this.caller.onCallEnd(this.outcome, this);
  }
}
