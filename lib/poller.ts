import { unwatch, watch, type Abortable } from './aborts.js';
import { CallBackoff, type Steerable } from './backoff.js';
import { call, isAbortOf, Leash, type Caller } from './call.js';
import { longestWait, nextDelay, shortestWait, wholeMs } from './delay.js';
import { report } from './report.js';
import type { PollSettings } from './settings.js';
import type { Slots } from './slots.js';
import { now, remaining, Timer } from './timers/timer.js';
import type { Backoff, Callback, Snapshot } from './types.js';

/** What a poller needs of its registry. */
export interface Home {
  readonly slots: Slots;
  /** Everything that now pauses the whole registry. */
  readonly pauses: ReadonlySet<unknown>;
  forget(poller: Poller): void;
}

/** Shared by pollers that were started alike, and read afresh for each wait and call. */
export interface Profile extends PollSettings {
  readonly home: Home;
  signal?: AbortSignal;
}

/** What most pollers never need, made when one does. */
interface Extras {
  leash?: Leash;
  paused?: boolean;
  heldUntil?: number;
  failures: number;
  lastError?: unknown;
}

/**
 * One poller's life:
 *
 *     waiting ──► running ──► waiting …      waiting and queued ◄──► paused
 *        └► queued ─┘                        any state ──► killed, for good
 */
export class Poller extends Timer implements Caller<Backoff>, Steerable, Abortable {
  #state: Snapshot['state'] | 'killed' = 'waiting';
  /** The delay behind the current or last wait, before jitter. 0 makes the next one min. */
  #delay = 0;
  #attempt = 0;
  #calls = 0;
  /** A wake that no call has answered yet. */
  #woken = false;
  #extras: Extras | undefined;
  readonly #callback: Callback;

  constructor(
    readonly id: string,
    callback: Callback,
    readonly settings: Profile,
  ) {
    super();
    this.#callback = callback;
    watch(settings.signal, this);
    if (settings.start === 'wait') this.#backOff();
    else this.#wait(0, settings.start === 'now' ? 0 : wholeMs(settings.min));
  }

  get leash(): Leash {
    const extras = this.#more();
    if (!extras.leash) {
      extras.leash = new Leash();
      if (this.#state === 'killed') extras.leash.cut(this.settings.signal?.reason);
    }
    return extras.leash;
  }

  reset(): void {
    const { settings } = this;
    this.#attempt = 0;
    this.#delay = this.#state === 'running' ? 0 : this.#delay && settings.min;
    if (this.#state !== 'waiting' && this.#state !== 'paused') return;
    // The call only ever moves earlier, so a stream of resets cannot starve it.
    const longest = longestWait(settings.min, settings);
    const from = now();
    if (this.due >= from + longest + 1) {
      this.#wait(shortestWait(settings.min, settings), longest, from);
    }
  }

  wake(): void {
    this.#attempt = this.#delay = 0;
    if (this.#woken) return;
    this.#woken = true;
    if (this.#state === 'running') return;
    this.#wait(0);
    // Join the line at once, so that a slot freed before the next timer turn is kept for this call.
    const { slots } = this.settings.home;
    if (this.#state === 'waiting' && !slots.hasRoom() && !this.#heldFor()) {
      this.#queue();
      slots.early++;
      slots.serveNextTurn();
    }
  }

  hold(ms: number): void {
    if (this.#state === 'killed') return;
    this.#more().heldUntil = now() + Math.max(ms, this.#heldFor());
    if (this.#state !== 'running') this.#wait(remaining(this));
  }

  setPaused(paused: boolean): void {
    this.#more().paused = paused;
    this.followPauses();
  }

  followPauses(): void {
    if (this.#state === 'running') return;
    if (this.#isPaused()) this.#park();
    else if (this.#state === 'paused') this.#wait(remaining(this));
  }

  /** Kills it. A running call keeps its slot until it ends. */
  abort(reason?: unknown): void {
    if (this.#state === 'killed') return;
    this.#state = 'killed';
    this.stop();
    this.settings.home.forget(this);
    unwatch(this.settings.signal, this);
    this.#extras?.leash?.cut(reason);
  }

  snapshot(): Snapshot {
    const state = this.#state as Snapshot['state'];
    return {
      id: this.id,
      state,
      delayMs: wholeMs(this.#delay || this.settings.min),
      dueInMs: state === 'running' || state === 'queued' ? 0 : Math.floor(remaining(this)),
      calls: this.#calls,
      failures: this.#extras?.failures ?? 0,
      lastError: this.#extras?.lastError,
    };
  }

  /** The wait is over or, if queued, a slot is free. */
  fire(): void {
    const { slots } = this.settings.home;
    if (this.#state === 'waiting' && !slots.hasRoom()) return this.#queue();
    this.#state = 'running';
    this.#woken = false;
    this.#calls++;
    if (this.#extras) this.#extras.heldUntil = undefined;
    slots.running++;
    call(this, this.#callback, new CallBackoff(this, ++this.#attempt));
  }

  ended(backoff: Backoff, failed: boolean, outcome: unknown, promised: boolean): void {
    if (failed) this.#fail(outcome, backoff);
    else if (this.#extras) this.#extras.failures = 0;
    if (promised) this.#extras?.leash?.renew();
    if (this.#state === 'running') {
      if (this.#woken) this.#wait(0);
      else this.#backOff();
    }
    this.settings.home.slots.release();
  }

  #fail(error: unknown, backoff: Backoff): void {
    const extras = this.#more();
    if (extras.leash?.caused(error) || isAbortOf(this.settings.signal, error)) return;
    extras.failures++;
    extras.lastError = error;
    report(this.settings.onError, error, backoff);
  }

  #backOff(): void {
    const { settings } = this;
    const delay = (this.#delay = nextDelay(this.#delay, settings));
    if (settings.jitter) this.#wait(shortestWait(delay, settings), longestWait(delay, settings));
    else this.#wait(wholeMs(delay));
  }

  /** Every wait begins here, which is why holds and pauses outrank all else. */
  #wait(shortest: number, longest = shortest, from?: number): void {
    const held = this.#heldFor(from);
    this.#state = 'waiting';
    this.arm(this.settings.unref, Math.max(shortest, held), Math.max(longest, held), from);
    if (this.#isPaused()) this.#park();
  }

  #queue(): void {
    this.#state = 'queued';
    this.settings.home.slots.enqueue(this, this.#woken, this.settings.unref);
  }

  /** Lets go of the timer, and remembers when it was due. */
  #park(): void {
    this.#state = 'paused';
    this.stop();
  }

  #heldFor(from?: number): number {
    const until = this.#extras?.heldUntil;
    return until ? Math.max(Math.ceil(until - (from ?? now())), 0) : 0;
  }

  #isPaused(): boolean {
    return this.#extras?.paused || this.settings.home.pauses.size > 0;
  }

  #more(): Extras {
    return (this.#extras ??= { failures: 0 });
  }
}
