import { unwatch, watch, type Abortable } from '../call/aborts.js';
import { CallBackoff, type BackoffOwner } from '../call/backoff.js';
import { Call, type Caller, type Outcome } from '../call/call.js';
import { log, notify } from '../call/report.js';
import { signalsOf, type Signals } from '../call/signals.js';
import { wholeMs } from '../schedule/curve.js';
import { advance, begin, hold, reset, start, wake, type Schedule } from '../schedule/schedule.js';
import { clock, msUntil } from '../timers/timer.js';
import { ZonedTimer } from '../timers/zoned-timer.js';
import type { Backoff, Callback, Snapshot } from '../types.js';
import type { Gate, Place, Waiter } from './gate.js';
import type { PollerSettings } from './settings.js';

export type State = Snapshot['state'] | 'killed';

/** What a poller needs of its registry. */
export interface PollerRegistry {
  readonly gate: Gate;
  isPaused(poller: Poller): boolean;
  remove(poller: Poller): void;
}

/**
 * One poller. Its schedule says when a call is due, its timer waits until then, the gate lets the
 * call start, and the call's outcome advances the schedule.
 *
 *        ┌──────────── onCallEnd ────────────┐
 *        ▼                                   │
 *     waiting ── onTimer ──────────────► running        waiting, queued ◄──► paused
 *                   └──► queued ── admit ──┘            any state ──► killed, for good
 *
 * The state changes only in `#transition`.
 */
export class Poller
  extends ZonedTimer
  implements Schedule, Caller<Backoff>, BackoffOwner, Abortable, Waiter
{
  // The schedule. Only the functions of `schedule.ts` change these.
  delay = 0;
  attempt = 0;
  since = 0;
  due = 0;
  heldUntil = 0;
  woken = false;

  signals: Signals | undefined;
  #state: State = 'waiting';
  #place: Place | undefined;
  #call: Call<Backoff> | undefined;
  #calls = 0;
  #failures: { inARow: number; lastError: unknown } | undefined;
  readonly #callback: Callback;
  readonly #registry: PollerRegistry;

  constructor(
    readonly id: string,
    callback: Callback,
    readonly settings: PollerSettings,
    registry: PollerRegistry,
  ) {
    super();
    const now = clock();
    this.#callback = callback;
    this.#registry = registry;
    start(this, settings.start, settings, now);
    watch(settings.signal, this);
    this.#wait(now);
  }

  reset(): void {
    const { due } = this;
    // During a call the time does not matter, which spares most resets a reading of the clock.
    const now = this.#call ? 0 : clock();
    reset(this, this.settings, now);
    if (this.due !== due) this.#wait(now);
  }

  /** Calls as soon as possible, but not before `notBefore`. */
  wake(notBefore = 0): void {
    const [{ due, woken }, now] = [this, clock()];
    wake(this, Math.max(now, notBefore));
    if (this.#call || (woken && this.due === due)) return;
    this.#wait(now);
    // A slot that is freed before the timer fires must not go to somebody else.
    if (this.#state === 'waiting' && this.due <= now) this.#place = this.#registry.gate.reserve();
  }

  hold(ms: number): void {
    const [{ due }, now] = [this, clock()];
    hold(this, this.settings, now + ms);
    if (this.due !== due) this.#wait(now);
  }

  /** Call this when the registry has paused or resumed it. */
  followPause(): void {
    const wasPaused = this.#state === 'paused';
    if (!this.#call && wasPaused !== this.#registry.isPaused(this)) this.#wait(clock());
  }

  /** A running call is aborted, but keeps its slot until it ends. */
  kill(reason?: unknown): void {
    if (this.#state === 'killed') return;
    this.#registry.remove(this);
    unwatch(this.settings.signal, this);
    this.#call?.unref();
    this.#transition('killed', 0);
    signalsOf(this).abort(reason);
  }

  /** The `signal` option was aborted. */
  abort(reason: unknown): void {
    this.kill(reason);
  }

  snapshot(): Snapshot {
    const { delay, due } = this;
    const state = this.#state as Snapshot['state'];
    return {
      id: this.id,
      state,
      delayMs: wholeMs(delay || this.settings.min),
      dueInMs: this.#call ? 0 : msUntil(due, clock()),
      calls: this.#calls,
      failures: this.#failures?.inARow ?? 0,
      lastError: this.#failures?.lastError,
    };
  }

  /** The wait is over. */
  protected onTimer(now: number): void {
    const { gate } = this.#registry;
    if (!this.#place && gate.enter()) return this.#run(now);
    this.#transition('queued', now);
    gate.serve();
  }

  admit(now: number): void {
    // oxlint-disable-next-line unbound-method -- the next argument binds it
    this.runInAsyncScope(this.#run, this, now);
  }

  #run(now: number): void {
    begin(this);
    this.#calls++;
    const call = (this.#call = new Call(this, new CallBackoff(this, this.attempt)));
    this.#transition('running', now);
    call.run(this.#callback);
  }

  onCallEnd({ failed, error }: Outcome, call: Call<Backoff>): void {
    if (failed) {
      this.#failures = { inARow: (this.#failures?.inARow ?? 0) + 1, lastError: error };
      notify(this.settings.onError ?? log, error, call.argument);
    } else if (this.#failures) {
      this.#failures.inARow = 0;
    }
    const now = clock();
    this.#call = undefined;
    advance(this, this.settings, now);
    this.#wait(now);
    this.#registry.gate.release();
  }

  #wait(now: number): void {
    if (this.#state === 'killed') return;
    this.#transition(this.#registry.isPaused(this) ? 'paused' : 'waiting', now);
  }

  /** Lets go of what the old state held, and takes what the new one needs. */
  #transition(state: State, now: number): void {
    const { gate } = this.#registry;
    this.clear();
    if (this.#place) gate.leave(this.#place);
    this.#state = state;
    this.#place = state === 'queued' ? gate.join(this, this.woken) : undefined;
    if (state === 'waiting') this.set(this.due, now, this.settings.unref);
    // This timer never fires. It holds the process, which the calls ahead in line may not do.
    if (state === 'queued') this.set(Infinity, now, this.settings.unref);
  }
}
