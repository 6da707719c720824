import { CallbackTimer, clock, shouldYield } from '../timers/timer.js';
import { Line, type Ticket } from './line.js';

export interface Limits {
  concurrency: number;
}

/** What waits at a gate. */
export interface Waiter {
  /** Its turn has come and a slot is taken for it, so it must leave the line and start a call. */
  admit(now: number): void;
}

/** A place in a gate's line, or a slot that is kept for a woken poller until it arrives. */
export type Place = Ticket<Waiter> | 'reserved';

/**
 * Decides whether a call may start. A poller that is due tries to `enter`, and otherwise joins the
 * line until it is admitted. When its call has ended, it releases its slot.
 *
 * Only `release`, `serve` and the gate's own timer start calls, so no method of a registry does.
 */
export class Gate {
  #limits: Limits = { concurrency: Infinity };
  #running = 0;
  #reserved = 0;
  #serving = false;
  #idleCallbacks: (() => void)[] = [];
  readonly #line = new Line<Waiter>();
  /** It lets the process exit, since those in line decide that for themselves. */
  readonly #timer = new CallbackTimer(() => this.serve());

  setLimits(limits: Partial<Limits>): void {
    this.#limits = { ...this.#limits, ...limits };
    this.#serveLater();
  }

  /** Takes a slot, if one is free and nobody has a claim to it. */
  enter(): boolean {
    if (!this.#isFree()) return false;
    this.#running++;
    return true;
  }

  join(waiter: Waiter, woken: boolean): Place {
    return this.#line.join(waiter, woken);
  }

  /** Keeps the next free slot from those who are merely due, unless there is room anyway. */
  reserve(): Place | undefined {
    if (this.#isFree()) return undefined;
    this.#reserved++;
    return 'reserved';
  }

  leave(place: Place): void {
    if (place === 'reserved') this.#reserved--;
    else this.#line.leave(place);
    this.#serveLater();
  }

  release(): void {
    this.#running--;
    if (this.#line.peek()) this.serve();
    if (this.#idleCallbacks.length && !this.#running) {
      for (const resolve of this.#idleCallbacks.splice(0)) resolve();
    }
  }

  /** Resolves when no call is running. */
  idle(): Promise<void> {
    return new Promise((resolve) =>
      this.#running ? this.#idleCallbacks.push(resolve) : resolve(),
    );
  }

  /** Admits those in line, for as long as the limits and the time slice allow. */
  serve(): void {
    // A call that ends at once releases its slot from inside the loop below.
    if (this.#serving) return;
    this.#serving = true;
    for (let ticket, now; (ticket = this.#next()) && !shouldYield((now = clock()));) {
      this.#line.noteTurn(ticket);
      this.#running++;
      ticket.waiter.admit(now);
    }
    this.#serving = false;
    this.#serveLater();
  }

  #isFree(): boolean {
    return this.#running + this.#reserved < this.#limits.concurrency && !this.#line.peek();
  }

  /** The first in line, if there is a slot for it. */
  #next(): Ticket<Waiter> | undefined {
    const ticket = this.#line.peek();
    const taken = this.#running + (ticket?.woken ? 0 : this.#reserved);
    return taken < this.#limits.concurrency ? ticket : undefined;
  }

  /** Sets the timer if somebody could start, and clears it if not. */
  #serveLater(): void {
    if (this.#serving) return;
    if (!this.#next()) this.#timer.clear();
    else if (!this.#timer.isSet()) this.#timer.set(0, clock(), true);
  }
}
