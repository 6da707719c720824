import { throwIfAborted, unwatch, watch, type Abortable } from '../call/aborts.js';
import { CallAttempt, type AttemptOwner } from '../call/backoff.js';
import { Call, type Caller, type Outcome } from '../call/call.js';
import { notify } from '../call/report.js';
import { signalsOf, type Signals } from '../call/signals.js';
import { wholeMs } from '../schedule/curve.js';
import { advance, beginCall, hold, hurry, reset } from '../schedule/schedule.js';
import { ScheduledTimer } from '../timers/scheduled-timer.js';
import { CallbackTimer, clock, msUntil, type Timer } from '../timers/timer.js';
import type { Attempt } from '../types.js';
import { GiveUpError } from './give-up-error.js';
import type { RetrySettings } from './settings.js';

/** What a retry loop can ask for: a call, a wait until the next one, or the value of a promise. */
export type Steps = Generator<'call' | 'wait' | PromiseLike<unknown>, unknown, Partial<Outcome>>;

/**
 * How long before the deadline the last call should start. It may take 1.5 times as long as the
 * one before, and start late by 5% of the time in all, or at most 250 ms.
 */
function lastCallMargin(previousCallMs: number, deadlineMs: number): number {
  return 1.5 * previousCallMs + Math.min(0.05 * deadlineMs, 250);
}

/** Does the steps of one `retry` or `until`, within its limits. It is the timer of its own waits. */
export class Run extends ScheduledTimer implements Caller<Attempt>, AttemptOwner, Abortable {
  signals: Signals | undefined;
  /** It is gone once the run is over. */
  #steps: Steps | undefined;
  /** Unlike the schedule's `attempt`, it goes on after a reset. */
  #attempts = 0;
  /** The latest call and how it ended, until `onCall` has been told. */
  #call: Call<Attempt> | undefined;
  #outcome: Outcome | undefined;
  #lastFailure: { cause: unknown } | undefined;
  #deadline: { at: number; timer: Timer; callBeganAt: number } | undefined;

  constructor(
    private readonly callback: (attempt: Attempt) => unknown,
    readonly settings: RetrySettings,
    private readonly resolve: (value: unknown) => void,
    private readonly reject: (error: unknown) => void,
  ) {
    super();
  }

  /** What the latest call was handed. */
  get argument(): Attempt {
    return this.#call!.argument;
  }

  start(loop: (run: Run) => Steps): void {
    const { deadline, signal, unref } = this.settings;
    throwIfAborted(signal);
    watch(signal, this);
    if (deadline < Infinity) {
      const now = clock();
      const timer = new CallbackTimer(() => this.#giveUp('deadline'));
      this.#deadline = { at: now + wholeMs(deadline), timer, callBeganAt: now };
      timer.set(this.#deadline.at, now, unref);
    }
    this.#steps = loop(this);
    this.#resume();
  }

  hold(ms: number): void {
    const now = clock();
    hold(this, this.settings, now + ms);
    if (this.isSet()) this.#waitUntilDue(now);
  }

  reset(): void {
    const now = clock();
    reset(this, this.settings, now);
    if (this.isSet()) this.#waitUntilDue(now);
  }

  /** Releases the caller now, whatever a running call does. */
  abort(reason: unknown): void {
    if (!this.#steps) return;
    this.#finish();
    this.reject(reason);
    signalsOf(this).abort(reason);
    this.#call?.abandon();
    this.#report();
  }

  onCallEnd(outcome: Outcome): void {
    this.#outcome = outcome;
    if (outcome.failed) this.#lastFailure = { cause: outcome.error };
    this.#resume(outcome);
  }

  protected onTimer(): void {
    // If the event loop was blocked, the wait can end before the deadline's timer has fired.
    if (this.#deadline && clock() >= this.#deadline.at) this.#giveUp('deadline');
    else this.#resume();
  }

  /** Runs the loop up to its next step, and starts that. */
  #resume(outcome?: Partial<Outcome>): void {
    if (!this.#steps) return;
    try {
      const { done, value: step } = this.#steps.next(outcome!);
      if (done) {
        this.#finish();
        this.resolve(step);
        this.#report();
      } else if (step === 'call') this.#startCall();
      else if (step === 'wait') this.#backOff();
      else this.#await(step);
    } catch (error) {
      this.abort(error);
    }
  }

  #startCall(): void {
    const now = clock();
    const due = this.#attempts++ ? this.due : now;
    if (this.#deadline) this.#deadline.callBeganAt = now;
    beginCall(this, now);
    this.#call = new Call(this, new CallAttempt(this, this.#attempts), due, now);
    this.#call.run(this.callback);
  }

  #await(promise: PromiseLike<unknown>): void {
    Promise.resolve(promise).then(
      (value) => this.#resume({ value }),
      (error) => this.abort(error),
    );
  }

  #backOff(): void {
    if (!this.#steps) return;
    if (this.#attempts >= this.settings.attempts) return this.#giveUp('attempts');
    const now = clock();
    advance(this, this.settings, now);
    this.#waitUntilDue(now);
    this.#report(msUntil(this.due, now));
  }

  #waitUntilDue(now: number): void {
    if (this.#deadline) {
      const { at, callBeganAt } = this.#deadline;
      if (this.heldUntil >= at) return this.#giveUp('deadline');
      const lastCallAt = at - lastCallMargin(this.since - callBeganAt, this.settings.deadline);
      if (callBeganAt < lastCallAt) hurry(this, this.settings, lastCallAt);
    }
    this.set(this.due, now, this.settings.unref, !this.#deadline);
  }

  #report(waitMs?: number): void {
    const { onCall } = this.settings;
    const report = onCall && this.#outcome && this.#call!.report(this.#outcome, waitMs);
    this.#call = this.#outcome = undefined;
    if (report) notify(onCall, report);
  }

  #giveUp(reason: GiveUpError['reason']): void {
    this.abort(new GiveUpError(reason, this.#attempts, this.#lastFailure));
  }

  #finish(): void {
    this.#steps = undefined;
    this.clear();
    this.#deadline?.timer.clear();
    unwatch(this.settings.signal, this);
  }
}
