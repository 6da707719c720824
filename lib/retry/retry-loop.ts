import { throwIfAborted, unwatch, watch, type Abortable } from '../call/aborts.js';
import { CallAttempt, type AttemptOwner } from '../call/arguments.js';
import { Call, type Caller, type Outcome } from '../call/call.js';
import { isThenable, notify } from '../call/notify.js';
import { signalsOf, type Signals } from '../call/signals.js';
import type { PollSettings } from '../options/timing.js';
import { wholeMs } from '../schedule/curve.js';
import { advance, beginCall, hold, hurry, reset, start } from '../schedule/schedule.js';
import { ScheduledTimer } from '../timers/scheduled-timer.js';
import { CallbackTimer, clock, msUntil, type Timer } from '../timers/timer.js';
import type { Attempt } from '../types.js';
import { GiveUpError } from './give-up-error.js';

export interface RetrySettings extends Omit<PollSettings, 'onError'> {
  attempts: number;
  deadline: number;
  signal?: AbortSignal;
  onError?: (error: unknown, attempt: Attempt) => unknown;
  retryIf: (error: unknown) => unknown;
  /** Whether a value ends the loop. */
  isDone: (value: unknown) => boolean;
}

/**
 * How long before the deadline the last call should start. It may take 1.5 times as long as the
 * one before, and start late by 5% of the time in all, or at most 250 ms.
 */
function lastCallMargin(previousCallMs: number, deadlineMs: number): number {
  return 1.5 * previousCallMs + Math.min(0.05 * deadlineMs, 250);
}

/** One `retry` or `until`. It is the timer of its own waits, and `onCallEnd` decides what comes next. */
export class RetryLoop extends ScheduledTimer implements Caller<Attempt>, AttemptOwner, Abortable {
  signals: Signals | undefined;
  #isOver = false;
  /** Unlike the schedule's `attempt`, it goes on after a reset. */
  #attempts = 0;
  /** The latest call, until `onCall` has been told. */
  #call: Call<Attempt> | undefined;
  /** The error of the last call that ended, if that had one. */
  #failure: { cause: unknown } | undefined;
  #deadline: { at: number; timer: Timer; callBeganAt: number } | undefined;

  constructor(
    private readonly callback: (attempt: Attempt) => unknown,
    private readonly settings: RetrySettings,
    private readonly resolve: (value: unknown) => void,
    private readonly reject: (error: unknown) => void,
  ) {
    super();
  }

  start(): void {
    const { deadline, signal, unref, start: how } = this.settings;
    const now = clock();
    throwIfAborted(signal);
    watch(signal, this);
    if (deadline < Infinity) {
      const timer = new CallbackTimer(() => this.#giveUp('deadline'));
      this.#deadline = { at: now + wholeMs(deadline), timer, callBeganAt: now };
      timer.set(this.#deadline.at, now, unref);
    }
    start(this, how, this.settings, now);
    if (how === 'now') this.#startCall(now);
    else this.#waitUntilDue(now);
  }

  onCallEnd({ failed, error, value, endedAt }: Outcome, call: Call<Attempt>): void {
    if (this.#isOver) return;
    const { isDone, onError, retryIf } = this.settings;
    this.#failure = failed ? { cause: error } : undefined;
    if (!failed) return isDone(value) ? this.#succeed(value) : this.#backOff(endedAt);

    if (onError) notify(onError, error, call.argument);
    try {
      const verdict = retryIf(error);
      if (!isThenable(verdict)) return this.#afterFailure(verdict, error, endedAt);
      Promise.resolve(verdict).then(
        (goesOn) => this.#afterFailure(goesOn, error, clock()),
        (thrown) => this.abort(thrown),
      );
    } catch (thrown) {
      this.abort(thrown);
    }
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

  /** Rejects now, whatever a running call does. */
  abort(reason: unknown): void {
    if (this.#isOver) return;
    this.#finish();
    this.reject(reason);
    signalsOf(this).abort(reason);
    this.#call?.abandon();
    this.#report();
  }

  protected onTimer(timerNow: number): void {
    // A timer's `now` can be a few milliseconds old, which is too much only for a deadline or a report.
    const now = (this.#deadline ?? this.settings.onCall) ? clock() : timerNow;
    // If the event loop was blocked, the wait can end before the deadline's timer has fired.
    if (this.#deadline && now >= this.#deadline.at) this.#giveUp('deadline');
    else this.#startCall(now);
  }

  #startCall(now: number): void {
    const call = (this.#call = new Call(this, this.due, now));
    if (this.#deadline) this.#deadline.callBeganAt = now;
    beginCall(this, now);
    call.setTimeout(this.settings.timeout, this.settings.unref);
    call.argument = new CallAttempt(this, ++this.#attempts);
    call.run(this.callback);
  }

  #succeed(value: unknown): void {
    this.#finish();
    this.resolve(value);
    this.#report();
  }

  #afterFailure(goesOn: unknown, error: unknown, now: number): void {
    if (!goesOn) this.abort(error);
    else if (!this.#isOver) this.#backOff(now);
  }

  #backOff(now: number): void {
    if (this.#attempts >= this.settings.attempts) return this.#giveUp('attempts');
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
    const [call, { onCall }] = [this.#call, this.settings];
    this.#call = undefined;
    if (onCall && call) notify(onCall, call.report(waitMs));
  }

  #giveUp(reason: GiveUpError['reason']): void {
    this.abort(new GiveUpError(reason, this.#attempts, this.#failure));
  }

  #finish(): void {
    this.#isOver = true;
    this.clear();
    this.#deadline?.timer.clear();
    unwatch(this.settings.signal, this);
  }
}
