import { unwatch, watch, type Abortable } from '../call/aborts.js';
import { CallBackoff, type BackoffOwner } from '../call/backoff.js';
import { Call, type Caller, type Outcome } from '../call/call.js';
import { log, notify } from '../call/report.js';
import { signalsOf, type Signals } from '../call/signals.js';
import { wholeMs } from '../schedule/curve.js';
import {
  advance,
  beginCall,
  hold,
  isRunning,
  reset,
  retime,
  start,
  wake,
} from '../schedule/schedule.js';
import type { Schedule } from '../schedule/schedule.js';
import { ScheduledTimer } from '../timers/scheduled-timer.js';
import { clock, msUntil } from '../timers/timer.js';
import type { Backoff, Callback, OnCall, Snapshot } from '../types.js';
import type { Gate, Place, Waiter } from './gate.js';
import type { Groups } from './groups.js';
import type { PollerSettings, State } from './settings.js';

/** What a poller needs of its registry. */
export interface PollerRegistry {
  readonly gate: Gate;
  readonly groups: Groups;
  readonly onCall: OnCall | undefined;
  readonly closing: Promise<void> | undefined;
  /** Killed pollers whose calls still have slots. */
  readonly killedInCall: WeakSet<Poller>;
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
 * The state changes only in `#transition`, which tells the `onTransition` of its settings.
 */
export class Poller
  extends ScheduledTimer
  implements Caller<Backoff>, BackoffOwner, Abortable, Waiter
{
  signals: Signals | undefined;
  #state: State = 'waiting';
  /**
   * What it holds at the gate, or 'put off' if it waits for the end of a group's hold. With either,
   * it joins the line when it is due, so that no second hold can put it off again.
   */
  #place: Place | 'put off' | undefined;
  /**
   * The running call, if it has a timeout to stop or a report to make. Keeping every call would
   * make a poll a tenth slower, since the garbage collector must visit what points at new objects.
   */
  #call: Call<Backoff> | undefined;
  #calls = 0;
  #failures: { inARow: number; lastError: unknown } | undefined;
  readonly #callback: Callback;
  readonly #registry: PollerRegistry;

  constructor(
    readonly id: string,
    callback: Callback,
    public settings: PollerSettings,
    registry: PollerRegistry,
  ) {
    super();
    this.#callback = callback;
    this.#registry = registry;
  }

  get #gate(): Gate {
    return this.settings.group ?? this.#registry.gate;
  }

  start(how = this.settings.start): void {
    const now = clock();
    start(this, how, this.settings, now);
    watch(this.settings.signal, this);
    this.#wait(now);
  }

  /** Makes a new poller go on where an earlier one left off. That one's last call counts as its first. */
  restore(schedule: Schedule): void {
    Object.assign(this, schedule);
    this.#calls = 1;
    this.#wait(clock());
  }

  reset(): void {
    const { due } = this;
    // During a call the time does not matter, which spares most resets a reading of the clock.
    const now = isRunning(this) ? 0 : clock();
    reset(this, this.settings, now);
    this.#waitIfMoved(due, now);
  }

  /** Calls as soon as possible, but not before `notBefore`. */
  wake(notBefore = 0): void {
    const { due, woken } = this;
    const now = clock();
    wake(this, Math.max(now, notBefore));
    if (isRunning(this) || (woken && this.due === due)) return;
    this.#wait(now);
    // A slot that is freed before the timer fires must not go to somebody else.
    if (this.#state === 'waiting' && this.due <= now) this.#place ??= this.#gate.reserve();
  }

  hold(ms: number): void {
    const { due } = this;
    const now = clock();
    hold(this, this.settings, now + ms);
    this.#waitIfMoved(due, now);
    if (isRunning(this)) this.settings.onTransition?.(this.#state);
  }

  holdGroup(ms: number): void {
    const { group } = this.settings;
    if (group) this.#registry.groups.hold(group.name, clock() + ms);
    // During a call, the poller takes on the hold at once, so that `onTransition` hears of it.
    if (!group || isRunning(this)) this.hold(ms);
  }

  /** Call this when its min or max has changed. */
  retime(): void {
    const { due } = this;
    retime(this, this.settings);
    this.#waitIfMoved(due, clock());
  }

  /** Call this when the registry has paused or resumed it. */
  syncPause(): void {
    const wasPaused = this.#state === 'paused';
    if (!isRunning(this) && wasPaused !== this.#registry.isPaused(this)) this.#wait(clock());
  }

  /** A running call is aborted, but keeps its slot until it ends. */
  kill(reason?: unknown): void {
    if (this.#state === 'killed') return;
    this.#registry.remove(this);
    unwatch(this.settings.signal, this);
    if (isRunning(this)) this.#registry.killedInCall.add(this);
    this.#call?.unref();
    this.#transition('killed', 0);
    this.settings.group?.removeMember();
    signalsOf(this).abort(reason);
  }

  /** The `signal` option was aborted. */
  abort(reason: unknown): void {
    this.kill(reason);
  }

  /** Kills it, and waits no longer for its call. */
  abandon(): void {
    this.kill();
    this.#call?.abandon();
  }

  snapshot(): Snapshot {
    const now = clock();
    // During a call only a hold is known, which a poller that starts from this snapshot must keep.
    const due = Math.max(isRunning(this) ? this.heldUntil : this.due, this.#gate.heldUntil);
    return {
      id: this.id,
      group: this.settings.group?.name,
      state: this.#state as Snapshot['state'],
      delayMs: wholeMs(this.delay || this.settings.min),
      dueInMs: msUntil(due, now),
      runningMs: isRunning(this) ? Math.max(Math.floor(now - this.since), 0) : 0,
      calls: this.#calls,
      failures: this.#failures?.inARow ?? 0,
      lastError: this.#failures?.lastError,
    };
  }

  /** The wait is over. */
  protected onTimer(now: number): void {
    const gate = this.#gate;
    if (!this.#place) {
      if (gate.enter()) return this.#run(now);
      if (this.#isHeldByGroup(now)) return this.#wait(now);
    }
    this.#transition('queued', now);
    gate.serve();
  }

  admit(now: number): void {
    // oxlint-disable-next-line unbound-method -- the next argument binds it
    this.runInAsyncScope(this.#run, this, now);
  }

  #run(now: number): void {
    const { due } = this;
    beginCall(this, now);
    this.#calls++;
    // A timer's `now` can be a few milliseconds old, which is too much only for a report.
    const startedAt = this.#isWatched() ? clock() : now;
    const call = new Call(this, new CallBackoff(this, this.attempt), due, startedAt);
    if (this.settings.timeout || this.#isWatched()) this.#call = call;
    this.#transition('running', now);
    call.run(this.#callback);
  }

  onCallEnd(outcome: Outcome, call: Call<Backoff>): void {
    let now = outcome.endedAt;
    if (outcome.failed) {
      this.#failures = { inARow: (this.#failures?.inARow ?? 0) + 1, lastError: outcome.error };
      notify(this.settings.onError ?? log, outcome.error, call.argument);
      now = clock();
    } else if (this.#failures) {
      this.#failures.inARow = 0;
    }
    // Left to the garbage collector, killed pollers would let the set grow to megabytes.
    const hasSlot = this.#state !== 'killed' || this.#registry.killedInCall.delete(this);
    this.#call = undefined;
    advance(this, this.settings, now);
    this.#wait(now);
    if (this.#isWatched()) this.#report(outcome, call, now);
    if (hasSlot) this.#gate.release();
  }

  #report(outcome: Outcome, call: Call<Backoff>, now: number): void {
    const isLast = this.#state === 'killed' || this.#registry.closing;
    const waitMs = isLast ? undefined : msUntil(this.due, now);
    for (const onCall of [this.#registry.onCall, this.settings.onCall]) {
      if (onCall) notify(onCall, call.report(outcome, waitMs, this.id, this.settings.group?.name));
    }
  }

  #isWatched(): boolean {
    return !!(this.settings.onCall ?? this.#registry.onCall);
  }

  /** Whether its group has a hold that its schedule does not yet allow for. */
  #isHeldByGroup(now: number): boolean {
    return this.#gate.heldUntil > Math.max(this.due, now);
  }

  /** Waits anew if the call has moved from `before`. One that is still overdue keeps its place. */
  #waitIfMoved(before: number, now: number): void {
    if (this.due !== before && Math.max(this.due, before) > now) this.#wait(now);
  }

  #wait(now: number): void {
    if (this.#state === 'killed') return;
    this.#transition(this.#registry.isPaused(this) ? 'paused' : 'waiting', now);
  }

  /** Lets go of what the old state held, and takes what the new one needs. */
  #transition(state: State, now: number): void {
    const gate = this.#gate;
    const place = this.#place;
    this.clear();
    this.#state = state;
    this.#place = undefined;
    if (place && place !== 'put off') gate.leave(place);

    if (state === 'queued') {
      this.#place = gate.join(this, this.woken);
      // This timer never fires. It holds the process, which the calls ahead in line may not do.
      this.set(Infinity, now, this.settings.unref);
    } else if (state !== 'running') {
      // Taking on the group's hold spreads its pollers by their jitter when that ends.
      if (this.#isHeldByGroup(now)) {
        hold(this, this.settings, gate.heldUntil);
        this.#place = 'put off';
      }
      if (state === 'waiting') this.set(this.due, now, this.settings.unref, true);
    }
    this.settings.onTransition?.(state);
  }
}
