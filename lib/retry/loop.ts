import { unwatch, watch, type Abortable } from '../aborts.js';
import { holder, type Holdable } from '../backoff.js';
import { call, Leash, type Caller } from '../call.js';
import { longestWait, nextDelay, shortestWait, wholeMs } from '../delay.js';
import { GiveUpError } from '../errors.js';
import { report } from '../report.js';
import { Alarm, now, remaining, type Timer } from '../timers/timer.js';
import type { Attempt } from '../types.js';
import type { RetrySettings } from './settings.js';

/** One run of `retry` or `until`. It makes no timer or signal until it needs one. */
export class Loop implements Caller<Attempt>, Holdable, Abortable {
  #attempts = 0;
  #delay = 0;
  #heldUntil = 0;
  #over = false;
  #lastFailure: { cause: unknown } | undefined;
  #leash: Leash | undefined;
  #wait: Timer | undefined;
  #deadline: Timer | undefined;

  constructor(
    private readonly callback: (attempt: Attempt) => unknown,
    readonly settings: RetrySettings,
    private readonly resolve: (value: unknown) => void,
    private readonly reject: (error: unknown) => void,
  ) {}

  get leash(): Leash {
    return (this.#leash ??= new Leash());
  }

  begin(): void {
    const { deadline, signal, unref } = this.settings;
    if (deadline < Infinity) {
      this.#deadline = new Alarm(() => this.#giveUp('deadline'));
      this.#deadline.arm(unref, wholeMs(deadline));
    }
    this.#attempt();
    if (!signal) return;
    // On Node a listener costs more than a call that succeeds at once, so let such a call end
    // first. One that has a signal of its own must see an abort straight away.
    if (this.#leash) this.#watch(signal);
    else void Promise.resolve().then(() => this.#watch(signal));
  }

  hold(ms: number): void {
    this.#heldUntil = Math.max(this.#heldUntil, now() + ms);
    if (this.#wait?.place) this.#sleep(remaining(this.#wait));
  }

  /** Releases the caller now, whatever a running call does. */
  abort(reason: unknown): void {
    this.#finish();
    this.reject(reason);
    this.leash.cut(reason);
    this.leash.alarm?.stop();
  }

  ended(attempt: Attempt, failed: boolean, outcome: unknown): void {
    if (this.#isOver()) return;
    if (failed) return this.#fail(outcome, attempt);
    if (!this.settings.isDone(outcome)) return this.#backOff();
    this.#finish();
    this.resolve(outcome);
  }

  #watch(signal: AbortSignal): void {
    if (!this.#isOver()) watch(signal, this);
  }

  /** Also notices an abort that came before the listener. */
  #isOver(): boolean {
    const { signal } = this.settings;
    if (!this.#over && signal?.aborted) this.abort(signal.reason);
    return this.#over;
  }

  #attempt(): void {
    this.#heldUntil = 0;
    this.#leash?.renew();
    call(this, this.callback, new CallAttempt(this, ++this.#attempts));
  }

  #fail(error: unknown, attempt: Attempt): void {
    const { onError, retryIf } = this.settings;
    this.#lastFailure = { cause: error };
    if (onError) report(onError, error, attempt);
    const decide = (again: unknown): void => (again ? this.#backOff() : this.abort(error));
    try {
      const verdict = retryIf(error);
      if (verdict instanceof Promise) verdict.then(decide, (failure) => this.abort(failure));
      else decide(verdict);
    } catch (failure) {
      this.abort(failure);
    }
  }

  #backOff(): void {
    const { settings } = this;
    if (this.#isOver()) return;
    if (this.#attempts >= settings.attempts) return this.#giveUp('attempts');
    const delay = (this.#delay = nextDelay(this.#delay, settings));
    this.#sleep(shortestWait(delay, settings), longestWait(delay, settings));
  }

  #sleep(shortest: number, longest = shortest): void {
    const held = this.#heldUntil && Math.ceil(this.#heldUntil - now());
    this.#wait ??= new Alarm(() => {
      // If the event loop was blocked, this timer can come up first though the deadline has passed.
      const late = this.#deadline && remaining(this.#deadline) < 1;
      if (!late && !this.#isOver()) this.#attempt();
    });
    this.#wait.arm(this.settings.unref, Math.max(shortest, held), Math.max(longest, held));
  }

  #giveUp(reason: GiveUpError['reason']): void {
    this.abort(new GiveUpError(reason, this.#attempts, this.#lastFailure));
  }

  #finish(): void {
    this.#over = true;
    this.#wait?.stop();
    this.#deadline?.stop();
    if (this.settings.signal) unwatch(this.settings.signal, this);
  }
}

class CallAttempt implements Attempt {
  readonly #loop: Loop;
  #signal: AbortSignal | undefined;

  constructor(
    loop: Loop,
    readonly attempt: number,
  ) {
    this.#loop = loop;
  }

  get signal(): AbortSignal {
    return (this.#signal ??= this.#loop.leash.controller.signal);
  }

  get holdMs(): Attempt['holdMs'] {
    return holder(this.#loop);
  }
}
