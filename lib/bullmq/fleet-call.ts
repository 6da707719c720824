import { CallBackoff, type BackoffOwner, type Booking } from '../call/arguments.js';
import { Call, type Caller, type Outcome } from '../call/call.js';
import { logFailure, notify } from '../call/notify.js';
import { signalsOf, type Signals } from '../call/signals.js';
import type { PollSettings } from '../options/timing.js';
import { FIRST_REST_MS } from '../polling/group.js';
import { createXb } from '../polling/xb.js';
import { clock } from '../timers/timer.js';
import { checkData, copyOf } from './data.js';
import { called, dueInMs, held, killed, reset, timingOf, woken } from './entry.js';
import type { Change, Entry, Stored } from './entry.js';
import type { FleetGroups, Turn } from './groups.js';
import type { FleetRedis } from './redis.js';
import type { EntryStore } from './store.js';
import type { FleetBackoff } from './types.js';

/** What workers and calls need of their fleet. */
export interface FleetContext {
  readonly settings: PollSettings;
  readonly redis: FleetRedis;
  readonly store: EntryStore;
  readonly groups: FleetGroups;
  /** Sends a command in the background, until Redis takes it. Failures are reported. */
  send(command: () => Promise<unknown>): void;
}

export type FleetCallback = (backoff: FleetBackoff, data: unknown) => unknown;

/** Polls for kills from other processes, on behalf of calls that have a signal to abort. */
const killChecks = createXb({ min: 100, max: 1000, unref: true, onError() {} });

class FleetCallBackoff extends CallBackoff implements FleetBackoff {
  readonly #owner: FleetCall;
  readonly saved: unknown;

  constructor(owner: FleetCall, call: Call<FleetBackoff>, entry: Entry) {
    super(owner, call, entry.attempt + 1);
    this.#owner = owner;
    this.saved = copyOf(entry.saved);
  }

  get save(): (value: unknown) => void {
    return (value) => this.#owner.save(checkData(value, 'a saved value'));
  }
}

/** One call of a stored poller, on this worker. */
export class FleetCall implements Caller<FleetBackoff>, BackoffOwner {
  readonly id: string;
  readonly groupName: string | undefined;
  readonly timeout: number | undefined;
  readonly #fleet: FleetContext;
  readonly #entry: Entry;
  readonly #turn: Turn | undefined;
  readonly #call: Call<FleetBackoff>;
  /** What the callback has asked for, which is stored with its result. */
  readonly #asked: Change[] = [];
  #saving: { saved: unknown } | undefined;
  /** Set after `onError`, so that what that asks for is stored with the result too. */
  #outcome: Outcome | undefined;
  #handedBack = false;
  #signals: Signals | undefined;
  #killCheck: string | undefined;
  #resolve!: () => void;

  constructor(fleet: FleetContext, entry: Entry, turn: Turn | undefined) {
    this.id = entry.id;
    this.groupName = entry.group;
    this.timeout = timingOf(entry, fleet.settings).timeout;
    this.#fleet = fleet;
    this.#entry = entry;
    this.#turn = turn;
    const now = clock();
    const due = now - (fleet.redis.clock.now() - entry.due);
    this.#call = new Call(this, due, now);
    this.#call.argument = new FleetCallBackoff(this, this.#call, entry);
  }

  get signals(): Signals | undefined {
    return this.#signals;
  }

  /** They are made when the call first reads its signal. Only then is a kill worth looking for. */
  set signals(signals: Signals) {
    this.#signals = signals;
    if (this.#outcome) return;
    this.#killCheck = killChecks.do(async () => {
      const entry = await this.#fleet.store.read(this.id);
      const isLive = entry?.life === this.#entry.life && !entry.killed;
      if (!isLive && !this.#outcome) signals.abort(undefined);
    });
  }

  /** Resolves when the call has ended. */
  start(callback: FleetCallback): Promise<void> {
    return new Promise((resolve) => {
      this.#resolve = resolve;
      this.#call.setTimeout(this.timeout, false);
      this.#call.run((backoff) => callback(backoff, copyOf(this.#entry.data)));
    });
  }

  /** Aborts the call, and leaves it to another worker to make again. False if it had ended. */
  handBack(): boolean {
    if (this.#outcome) return false;
    this.#handedBack = true;
    signalsOf(this).abort(undefined);
    this.#call.abandon();
    return true;
  }

  reset(): void {
    this.#ask((entry, now) => reset(entry, this.#fleet.settings, now));
  }

  wake(): void {
    this.#ask(woken);
  }

  hold(ms: number): void {
    const until = this.#fleet.redis.clock.after(ms);
    this.#ask((entry) => held(entry, until, this.#fleet.settings), 'at once');
  }

  holdGroup(ms: number, group: string | undefined): void {
    const until = this.#fleet.redis.clock.after(ms);
    if (group) this.#fleet.send(() => this.#fleet.groups.hold(group, until));
    else this.hold(ms);
  }

  backOffGroup(group: string | undefined): void {
    if (group) this.#fleet.send(() => this.#fleet.groups.backOff(group));
    else this.hold(FIRST_REST_MS);
  }

  resetGroup(): void {
    if (this.#turn?.isBackedOff) this.#fleet.send(() => this.#fleet.groups.reset(this.groupName!));
  }

  async bookTurn(group: string | undefined, withinMs: number): Promise<Booking> {
    return group
      ? this.#fleet.groups.bookTurn(group, withinMs, group !== this.groupName)
      : [0, true];
  }

  kill(): void {
    this.#ask(killed, 'at once');
    signalsOf(this).abort(undefined);
  }

  save(saved: unknown): void {
    // A call that was aborted, as by its timeout, may have saved a cursor for work that it never did.
    if (this.#isAborted()) return;
    if (this.#outcome)
      this.#onError(new Error('xb: save came after its call had ended, and was not stored'));
    else this.#saving = { saved };
  }

  onCallEnd(outcome: Outcome): void {
    if (outcome.failed) this.#onError(outcome.error);
    if (this.#isAborted()) this.#saving = undefined;
    this.#outcome = outcome;
    killChecks.kill(this.#killCheck);
    this.#turn?.end();
    this.#resolve();
  }

  /** What the ended call does to the entry, which others may have changed meanwhile. */
  result(entry: Entry, now: number): Entry {
    // The poller may have been killed and started anew.
    if (entry.life !== this.#entry.life) return entry;
    const saved = this.#saving ? { ...entry, ...this.#saving } : entry;
    const steered = this.#asked.reduce((each, change) => change(each, now), saved);
    if (steered.killed) return killed(steered);
    if (this.#handedBack) return steered;
    return called(steered, this.#entry, this.#outcome!, this.#fleet.settings, now);
  }

  /** Tells `onCall`, given the poller as the result left it, if that could be stored. */
  report(stored: Stored | undefined): void {
    const { onCall } = this.#fleet.settings;
    if (!onCall) return;
    const goesOn = stored?.entry.life === this.#entry.life && !stored.entry.killed;
    const waitMs = goesOn ? dueInMs(stored, this.#fleet.redis.clock.now()) : undefined;
    notify(onCall, this.#call.report(waitMs, this.id, this.groupName));
  }

  #isAborted(): boolean {
    return this.#handedBack || !!this.#signals?.latest?.aborted;
  }

  #onError(error: unknown): void {
    notify(this.#fleet.settings.onError ?? logFailure, error, this.#call.argument);
  }

  /** What must outlive a worker that dies in the call is also sent at once, so it is applied twice. */
  #ask(change: Change, atOnce?: 'at once'): void {
    if (!this.#outcome) this.#asked.push(change);
    if (!this.#outcome && !atOnce) return;
    this.#fleet.send(() =>
      this.#fleet.store.update(this.id, (entry, now) =>
        entry.life === this.#entry.life ? change(entry, now) : entry,
      ),
    );
  }
}
