import { namedError, reasonOf, unwatch, watch, type Abortable } from '../call/aborts.js';
import { CallBackoff, type BackoffOwner, type Booking } from '../call/arguments.js';
import { Call, type Caller, type Outcome } from '../call/call.js';
import { logFailure, notify } from '../call/notify.js';
import { signalsOf, type Signals } from '../call/signals.js';
import { minOf, type PollSettings, type Timing } from '../options/timing.js';
import { curveOf, wholeMs, type Curve } from '../schedule/curve.js';
import { advance, beginCall, hold, isRunning, putOff } from '../schedule/schedule.js';
import { reset, retime, start, wake, type Schedule } from '../schedule/schedule.js';
import { ScheduledTimer } from '../timers/scheduled-timer.js';
import { clock, msUntil } from '../timers/timer.js';
import type { Backoff, Callback, Snapshot } from '../types.js';
import type { Gate, Waiter } from './gate.js';
import { FIRST_REST_MS, Group } from './group.js';
import type { Ticket } from './line.js';
import { NO_OPTIONS, type PollerOptions, type State } from './poller-options.js';
import type { PollerRegistry } from './poller-registry.js';

/**
 * One poller, which is its own schedule and timer. The schedule says when a call is due, the timer
 * waits until then, the gate lets the call start, and the call's outcome advances the schedule.
 *
 *        ┌──────────── onCallEnd ────────────┐
 *        ▼                                   │
 *     waiting ── onTimer ──────────────► running        waiting, queued ◄──► paused
 *                   └──► queued ── admit ──┘            any state ──► killed, for good
 *
 * The state changes only in `#transition`, which tells the listener.
 */
export class Poller
  extends ScheduledTimer
  implements Caller<Backoff>, BackoffOwner, Abortable, Waiter
{
  /** Its own curve, whole or not at all. In an object of its own, that would make a poll a sixth slower. */
  min: number | undefined;
  max: number | undefined;
  defaultMax: number | undefined;
  factor: number | undefined;
  jitter: number | undefined;
  /** The rest of what it was given. */
  options = NO_OPTIONS;
  signals: Signals | undefined;
  state: State = 'waiting';
  /** The gate that it waits at, or that its call has a slot of. A new group counts once that call has ended. */
  #gate: Gate;
  #ticket: Ticket<Waiter> | undefined;
  /** When the call was due, if its group's hold has put it off. A second hold must not, or it could starve. */
  #putOffFrom: number | undefined;
  #isPaused = false;
  /**
   * The running call, if it has a timeout to stop or somebody to tell. Keeping every call would
   * make a poll a tenth slower, since the garbage collector must visit what points at new objects.
   */
  #call: Call<Backoff> | undefined;
  #calls = 0;
  #failures: { inARow: number; lastError: unknown } | undefined;

  constructor(
    readonly id: string,
    private readonly callback: Callback,
    private group: Group | undefined,
    /** The registry's, for all that its options leave out. */
    private readonly settings: PollSettings,
    private readonly registry: PollerRegistry,
  ) {
    super();
    this.#gate = group ?? registry.gate;
  }

  get curve(): Curve {
    return this.min ? (this as Curve) : this.settings;
  }

  /** The group that its call is made in. */
  get groupName(): string | undefined {
    return this.#gate.name;
  }

  get timeout(): number | undefined {
    return this.options.timeout ?? this.settings.timeout;
  }

  get unref(): boolean {
    return this.options.unref ?? this.settings.unref;
  }

  get killSignal(): AbortSignal | undefined {
    return this.options.signal;
  }

  /** A poller that is given any part of a curve keeps all of it, whatever `init` does later. */
  configure(changes: PollerOptions, inherited: Curve): void {
    const { min, max, factor, jitter, ...rest } = changes;
    if (Object.keys(rest).length) this.options = { ...this.options, ...rest };
    if ((min ?? max ?? factor ?? jitter) === undefined) return;
    this.min = minOf(inherited, changes);
    this.max = max ?? inherited.max;
    this.defaultMax = inherited.defaultMax;
    this.factor = factor ?? inherited.factor;
    this.jitter = jitter ?? inherited.jitter;
  }

  /** With `earlier`, it goes on from another poller's schedule, whose last call counts as its first. */
  start(how = this.settings.start, earlier?: Schedule): void {
    const now = clock();
    if (earlier) Object.assign(this, earlier);
    else start(this, how, this.curve, now);
    this.#calls = earlier ? 1 : 0;
    if (this.killSignal?.aborted) return this.kill(reasonOf(this.killSignal));
    watch(this.killSignal, this);
    if (!earlier && typeof how === 'object' && how.groupHeldMs) {
      this.holdGroup(how.groupHeldMs, this.groupName);
      // The saved time includes that hold. Without it, the call would have come within the delay.
      this.#putOffFrom = now + this.delay;
    }
    this.#wait(now);
  }

  reset(): void {
    // During a call the time does not matter, which spares most resets a reading of the clock.
    if (isRunning(this)) reset(this, this.curve, 0);
    else this.#reschedule((now) => reset(this, this.curve, now));
  }

  /** Calls as soon as possible, but not before `notBefore`. */
  wake(notBefore = 0): void {
    const { due, woken } = this;
    const now = clock();
    wake(this, Math.max(now, notBefore));
    // Even an overdue poller waits anew, since it then joins the line among the woken.
    if (!isRunning(this) && (!woken || this.due !== due)) this.#wait(now);
  }

  /** After an absence. It calls at once, unless a call is running or has succeeded within min. */
  catchUp(): void {
    if (isRunning(this)) this.reset();
    else this.wake(this.#calls && !this.#failures?.inARow ? this.since + this.curve.min : 0);
  }

  hold(ms: number): void {
    this.#reschedule((now) => hold(this, this.curve, now + ms));
    if (isRunning(this)) this.#tell();
  }

  holdGroup(ms: number, name: string | undefined): void {
    if (name) this.#steerGroup(name, (group) => group.hold(clock() + ms));
    else this.hold(ms);
  }

  backOffGroup(name: string | undefined): void {
    if (name) this.#steerGroup(name, (group) => group.backOff());
    else this.hold(FIRST_REST_MS);
  }

  bookTurn(name: string | undefined, withinMs: number): Booking {
    const book = (gate: Gate): Booking => gate.book(withinMs, name !== this.groupName);
    return name ? this.registry.groups.visit(name, book) : book(this.registry.gate);
  }

  resetGroup(): void {
    if (this.#gate instanceof Group) this.#gate.resetBackoff();
  }

  /** A `groupName` of `null` is no group. It throws, with nothing changed, if that group's limits are bad. */
  update(timing: Partial<Timing>, groupName: string | null | undefined): void {
    if (groupName !== undefined && groupName !== (this.group?.name ?? null)) this.#move(groupName);
    const before = curveOf(this.curve);
    this.configure(timing, before);
    this.#reschedule(() => retime(this, this.curve, before));
  }

  setPaused(isPaused: boolean): void {
    this.#isPaused = isPaused;
    this.syncPause();
  }

  /** Call this when it or its registry has been paused or resumed. */
  syncPause(): void {
    const [wasPaused, isPaused] = [
      this.state === 'paused',
      this.#isPaused || this.registry.isPaused,
    ];
    if (!isRunning(this) && wasPaused !== isPaused) this.#wait(clock());
  }

  /** Aborts the running call and goes on without it, if that call is kept. */
  abortCall(): void {
    this.#call?.abort(namedError('AbortError', 'the call was aborted'));
  }

  /** A running call is aborted, but keeps its slot until it ends. */
  kill(reason?: unknown): void {
    if (this.state === 'killed') return;
    this.registry.byId.delete(this.id);
    unwatch(this.killSignal, this);
    if (isRunning(this)) this.registry.killedInCall.add(this);
    this.#call?.unref();
    this.#transition('killed', 0);
    this.group?.removeMember();
    signalsOf(this).abort(reason);
  }

  /** The `signal` option was aborted. */
  abort(reason: unknown): void {
    this.kill(reason);
  }

  snapshot(): Snapshot {
    const now = clock();
    const heldMs = msUntil(this.heldUntil, now);
    const groupHeldMs = msUntil(this.group?.heldUntil ?? 0, now);
    return {
      id: this.id,
      group: this.group?.name,
      state: this.state as Snapshot['state'],
      delayMs: wholeMs(this.delay || this.curve.min),
      dueInMs: Math.max(isRunning(this) ? heldMs : msUntil(this.due, now), groupHeldMs),
      heldMs,
      groupHeldMs,
      runningMs: isRunning(this) ? Math.max(Math.floor(now - this.since), 0) : 0,
      calls: this.#calls,
      failures: this.#failures?.inARow ?? 0,
      lastError: this.#failures?.lastError,
    };
  }

  /** The wait is over. */
  protected onTimer(now: number): void {
    const gate = this.#gate;
    if (gate.enter()) return this.#run(now);
    if (this.#putOffFrom === undefined && this.#isHeldByGroup(now)) return this.#wait(now);
    this.#transition('queued', now);
    gate.serve();
  }

  admit(now: number): void {
    // oxlint-disable-next-line unbound-method -- the next argument binds it
    this.runInAsyncScope(this.#run, this, now);
  }

  #run(now: number): void {
    const { timeout } = this;
    const isWatched = this.#isWatched();
    // A timer's `now` can be a few milliseconds old, which is too much only for a report.
    const call = new Call<Backoff>(this, this.due, isWatched ? clock() : now);
    beginCall(this, now);
    this.#calls++;
    this.#putOffFrom = undefined;
    if (timeout || isWatched || this.options.listener) this.#call = call;
    call.setTimeout(timeout, this.unref);
    call.argument = new CallBackoff(this, call, this.attempt);
    this.#transition('running', now);
    call.run(this.callback);
  }

  onCallEnd(outcome: Outcome, call: Call<Backoff>): void {
    const gate = this.#gate;
    let now = outcome.endedAt;
    if (outcome.failed) {
      this.#failures = { inARow: (this.#failures?.inARow ?? 0) + 1, lastError: outcome.error };
      notify(
        this.options.onError ?? this.settings.onError ?? logFailure,
        outcome.error,
        call.argument,
      );
      now = clock();
    } else if (this.#failures) {
      this.#failures.inARow = 0;
    }
    // Left to the garbage collector, killed pollers would let the set grow to megabytes.
    const hasSlot = this.state !== 'killed' || this.registry.killedInCall.delete(this);
    this.#call = undefined;
    advance(this, this.curve, now);
    this.#wait(now, outcome);
    if (this.#isWatched()) this.#report(call, gate.name, now);
    if (hasSlot) gate.release();
  }

  #report(call: Call<Backoff>, group: string | undefined, now: number): void {
    const isLast = this.state === 'killed' || this.registry.closing;
    const waitMs = isLast ? undefined : msUntil(this.due, now);
    for (const onCall of [this.settings.onCall, this.options.onCall]) {
      if (onCall) notify(onCall, call.report(waitMs, this.id, group));
    }
  }

  #isWatched(): boolean {
    return !!(this.options.onCall ?? this.settings.onCall);
  }

  #steerGroup(name: string, act: (group: Group) => void): void {
    this.registry.groups.visit(name, act);
    if (isRunning(this)) this.#tell();
  }

  /** The old group's hold no longer counts. */
  #move(groupName: string | null): void {
    const left = this.group;
    this.group = groupName ? this.registry.groups.join(groupName) : undefined;
    this.due = Math.min(this.due, Math.max(this.#putOffFrom ?? Infinity, this.heldUntil));
    this.#putOffFrom = undefined;
    if (!isRunning(this)) this.#wait(clock());
    left?.removeMember();
  }

  /** Whether its group has a hold that its schedule does not yet allow for. */
  #isHeldByGroup(now: number): boolean {
    return this.#gate.heldUntil > Math.max(this.due, now);
  }

  /** Waits anew if `change` moves the call. One that is still overdue keeps its place in line. */
  #reschedule(change: (now: number) => void): void {
    const [before, now] = [this.due, clock()];
    change(now);
    if (this.due !== before && Math.max(this.due, before) > now) this.#wait(now);
  }

  /** Waits for its due time, or to be resumed. One that was killed only tells how its call ended. */
  #wait(now: number, outcome?: Outcome): void {
    const isPaused = this.#isPaused || this.registry.isPaused;
    if (this.state === 'killed') this.#tell(outcome);
    else this.#transition(isPaused ? 'paused' : 'waiting', now, outcome);
  }

  /** Lets go of what the old state held, and takes what the new one needs. */
  #transition(state: State, now: number, outcome?: Outcome): void {
    this.clear();
    if (this.#ticket) this.#gate.leave(this.#ticket);
    this.#ticket = undefined;
    this.state = state;

    if (state === 'queued') {
      this.#ticket = this.#gate.join(this, this.woken);
      // This timer never fires. It holds the process, which the calls ahead in line may not do.
      this.set(Infinity, now, this.unref);
    } else if (state === 'waiting' || state === 'paused') {
      this.#gate = this.group ?? this.registry.gate;
      if (this.#isHeldByGroup(now)) {
        this.#putOffFrom = Math.min(this.due, this.#putOffFrom ?? Infinity);
        putOff(this, this.curve, this.#gate.heldUntil);
      }
      if (state === 'waiting') this.set(this.due, now, this.unref, true);
    }
    this.#tell(outcome);
  }

  #tell(outcome?: Outcome): void {
    const { listener } = this.options;
    // A kill by `onError` is told together with the call's outcome.
    if (!listener || (this.state === 'killed' && this.#call?.outcome)) return;
    const { state, delay, attempt, since, due, woken } = this;
    const heldUntil = Math.max(this.heldUntil, this.#gate.heldUntil);
    listener({ state, outcome, schedule: { delay, attempt, since, due, heldUntil, woken } });
  }
}
