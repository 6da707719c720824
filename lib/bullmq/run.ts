import { CallBackoff, type BackoffOwner } from '../call/backoff.js';
import { Call, type Caller, type Outcome } from '../call/call.js';
import { log, notify } from '../call/report.js';
import { signalsOf, type Signals } from '../call/signals.js';
import type { PollSettings } from '../options/settings.js';
import { createXb } from '../polling/registry.js';
import { clock } from '../timers/timer.js';
import type { Backoff } from '../types.js';
import { called, held, killed, reset, woken, type Entry } from './entry.js';
import type { Store } from './store.js';

export type Change = (entry: Entry, now: number) => Entry;

/** What a run needs of its fleet. */
export interface FleetContext {
  readonly settings: PollSettings;
  readonly store: Store;
  /** Changes the stored entry in the background. Failures are reported. */
  send(id: string, change: (entry: Entry, now: number) => Entry | undefined): void;
}

/** Polls for kills from other processes, on behalf of calls that have a signal to abort. */
const killChecks = createXb({ min: 100, max: 1000, unref: true, onError() {} });

/** One call of a stored poller, on this worker. */
export class Run implements Caller<Backoff>, BackoffOwner {
  readonly id: string;
  readonly settings: PollSettings;
  readonly #fleet: FleetContext;
  readonly #entry: Entry;
  /** What the callback has asked for so far. Gone once the call has ended. */
  #asked: { reset?: true; heldUntil: number } | undefined = { heldUntil: 0 };
  #killed = false;
  #signals: Signals | undefined;
  #killCheck: string | undefined;
  #resolve!: (change: Change) => void;

  constructor(fleet: FleetContext, entry: Entry) {
    this.id = entry.id;
    this.settings = fleet.settings;
    this.#fleet = fleet;
    this.#entry = entry;
  }

  get signals(): Signals | undefined {
    return this.#signals;
  }

  /** They are made when the call first reads its signal. Only then is a kill worth looking for. */
  set signals(signals: Signals) {
    this.#signals = signals;
    if (!this.#asked) return;
    this.#killCheck = killChecks.do(async () => {
      const entry = await this.#fleet.store.read(this.id);
      if (entry?.life !== this.#entry.life && this.#asked) signals.abort(undefined);
    });
  }

  /** Resolves, when the call has ended, with what that does to the entry. */
  start(callback: (backoff: Backoff) => unknown): Promise<Change> {
    return new Promise((resolve) => {
      this.#resolve = resolve;
      const now = clock();
      const due = now - (this.#fleet.store.clock.now() - this.#entry.due);
      new Call(this, new CallBackoff(this, this.#entry.attempt + 1), due, now).run(callback);
    });
  }

  reset(): void {
    if (this.#asked) this.#asked.reset = true;
    else this.#send((entry, now) => reset(entry, this.settings, now));
  }

  hold(ms: number): void {
    const until = Math.ceil(this.#fleet.store.clock.now() + Math.min(ms, 2 ** 53));
    if (this.#asked) this.#asked.heldUntil = Math.max(this.#asked.heldUntil, until);
    else this.#send((entry) => held(entry, until, this.settings));
  }

  holdGroup(ms: number): void {
    this.hold(ms);
  }

  wake(): void {
    this.#send(woken);
  }

  kill(): void {
    this.#killed = true;
    this.#send(killed);
    signalsOf(this).abort(undefined);
  }

  onCallEnd(outcome: Outcome, call: Call<Backoff>): void {
    const before = this.#entry;
    if (outcome.failed) notify(this.settings.onError ?? log, outcome.error, call.argument);
    const asked = this.#asked!;
    this.#asked = undefined;
    killChecks.kill(this.#killCheck!);

    this.#resolve((entry, now) => {
      // The poller may have been replaced, or taken over and called again.
      if (entry.life !== before.life || entry.calls !== before.calls) return entry;
      if (this.#killed) return killed(entry);
      let steered = asked.reset ? reset(entry, this.settings, now) : entry;
      if (asked.heldUntil) steered = held(steered, asked.heldUntil, this.settings);
      return called(steered, before, outcome, this.settings, now);
    });
  }

  #send(change: Change): void {
    this.#fleet.send(this.id, (entry, now) =>
      entry.life === this.#entry.life ? change(entry, now) : undefined,
    );
  }
}
