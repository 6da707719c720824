import { CallBackoff, type BackoffOwner } from '../call/arguments.js';
import { Call, type Caller, type Outcome } from '../call/call.js';
import { logFailure, notify } from '../call/notify.js';
import { signalsOf, type Signals } from '../call/signals.js';
import type { PollSettings } from '../options/timing.js';
import { createXb } from '../polling/xb.js';
import { clock } from '../timers/timer.js';
import type { RedisClock } from './clock.js';
import { checkData, copyOf } from './data.js';
import { called, dueInMs, held, killed, reset, timingOf, woken } from './entry.js';
import type { Change, Entry, Stored } from './entry.js';
import type { Groups } from './groups.js';
import type { Store } from './store.js';
import type { FleetBackoff } from './types.js';

/** What workers and runs need of their fleet. */
export interface FleetContext {
  readonly settings: PollSettings;
  readonly clock: RedisClock;
  readonly store: Store;
  readonly groups: Groups;
  /** Sends a command in the background. A failure is reported. */
  send(command: () => Promise<unknown>): void;
}

export type FleetCallback = (backoff: FleetBackoff, data: unknown) => unknown;

/** Polls for kills from other processes, on behalf of calls that have a signal to abort. */
const killChecks = createXb({ min: 100, max: 1000, unref: true, onError() {} });

class RunBackoff extends CallBackoff implements FleetBackoff {
  readonly #run: Run;
  readonly saved: unknown;

  constructor(run: Run, call: Call<FleetBackoff>, entry: Entry) {
    super(run, call, entry.attempt + 1);
    this.#run = run;
    this.saved = copyOf(entry.saved);
  }

  get save(): (value: unknown) => void {
    return (value) => this.#run.save(checkData(value, 'a saved value'));
  }
}

/** One call of a stored poller, on this worker. */
export class Run implements Caller<FleetBackoff>, BackoffOwner {
  readonly id: string;
  readonly settings: PollSettings;
  readonly #fleet: FleetContext;
  readonly #entry: Entry;
  readonly #call: Call<FleetBackoff>;
  /** What the callback has asked for, which is stored with its result. */
  readonly #asked: { reset?: true; wake?: true; kill?: true; heldUntil?: number } = {};
  #saving: { saved: unknown } | undefined;
  #outcome: Outcome | undefined;
  #handedBack = false;
  #signals: Signals | undefined;
  #killCheck: string | undefined;
  #resolve!: () => void;

  constructor(fleet: FleetContext, entry: Entry) {
    this.id = entry.id;
    this.settings = timingOf(entry, fleet.settings);
    this.#fleet = fleet;
    this.#entry = entry;
    const now = clock();
    const due = now - (fleet.clock.now() - entry.due);
    this.#call = new Call(this, due, now);
    this.#call.argument = new RunBackoff(this, this.#call, entry);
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
      this.#call.setTimeout(this.settings.timeout, false);
      this.#call.run((backoff) => callback(backoff, copyOf(this.#entry.data)));
    });
  }

  /** Aborts the call, and leaves it to another worker to make again. */
  handBack(): void {
    this.#handedBack = true;
    signalsOf(this).abort(undefined);
    this.#call.abandon();
  }

  reset(): void {
    if (this.#outcome) this.#send((entry, now) => reset(entry, this.#fleet.settings, now));
    else this.#asked.reset = true;
  }

  wake(): void {
    if (this.#outcome) this.#send(woken);
    else this.#asked.wake = true;
  }

  hold(ms: number): void {
    const until = Math.ceil(this.#fleet.clock.now() + Math.min(ms, 2 ** 53));
    if (this.#outcome) this.#send((entry) => held(entry, until, this.#fleet.settings));
    else this.#asked.heldUntil = Math.max(this.#asked.heldUntil ?? 0, until);
  }

  /** Other workers must learn of it at once, so it does not wait for the call's result. */
  holdGroup(ms: number): void {
    const { group } = this.#entry;
    if (group) this.#fleet.send(() => this.#fleet.groups.hold(group, ms));
    else this.hold(ms);
  }

  backOffGroup(): void {
    this.holdGroup(1000);
  }

  resetGroup(): void {}

  kill(): void {
    this.#asked.kill = true;
    this.#send(killed);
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
    this.#resolve();
  }

  /** What the ended call does to the entry, which others may have changed meanwhile. */
  result(entry: Entry, now: number): Entry {
    const [before, asked, { settings }] = [this.#entry, this.#asked, this.#fleet];
    // The poller may have been killed and started anew.
    if (entry.life !== before.life) return entry;
    if (asked.kill || entry.killed) return killed(entry);
    let steered = this.#saving ? { ...entry, ...this.#saving } : entry;
    if (asked.reset) steered = reset(steered, settings, now);
    if (asked.wake) steered = woken(steered, now);
    if (asked.heldUntil) steered = held(steered, asked.heldUntil, settings);
    return this.#handedBack ? steered : called(steered, before, this.#outcome!, settings, now);
  }

  /** Tells `onCall`, given the poller as the result left it, if that could be stored. */
  report(stored: Stored | undefined): void {
    const { onCall } = this.settings;
    if (!onCall) return;
    const goesOn = stored?.entry.life === this.#entry.life && !stored.entry.killed;
    const waitMs = goesOn ? dueInMs(stored, this.#fleet.clock.now()) : undefined;
    notify(onCall, this.#call.report(waitMs, this.id, this.#entry.group));
  }

  #isAborted(): boolean {
    return this.#handedBack || !!this.#signals?.latest?.aborted;
  }

  #onError(error: unknown): void {
    notify(this.settings.onError ?? logFailure, error, this.#call.argument);
  }

  #send(change: Change): void {
    this.#fleet.send(() =>
      this.#fleet.store.update(this.id, (entry, now) =>
        entry.life === this.#entry.life ? change(entry, now) : undefined,
      ),
    );
  }
}
