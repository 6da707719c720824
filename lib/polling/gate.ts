import type { Booking } from '../call/arguments.js';
import { count, positive, type Rules } from '../options/rules.js';
import { CallbackTimer, clock, msUntil, shouldYield } from '../timers/timer.js';
import { Line, type Ticket } from './line.js';
import { Pace } from './pace.js';

export interface Limits {
  concurrency: number;
  /** Calls a second. */
  rate: number;
}

export const NO_LIMITS: Limits = { concurrency: Infinity, rate: Infinity };

export const LIMIT_RULES: Rules<Limits> = { concurrency: count, rate: positive };

/** How long an open gate keeps a turn for the first in line, whom the registry's limits may hold up. */
const PATIENCE_MS = 100;

/** What waits at a gate: a poller, or a group on behalf of its pollers. */
export interface Waiter {
  /** Whether the process may exit in place of its call. */
  readonly unref: boolean;
  /** Its turn has come and a slot is taken for it, so it must leave the line and start a call. */
  admit(now: number): void;
}

/**
 * Decides whether a call may start. It needs a free slot, which is the limit on concurrency, and
 * the gate must be open, which is not so during a hold or too soon after the last start.
 *
 * A poller that is due tries to `enter`, and otherwise joins the line until it is admitted. When
 * its call has ended, it releases its slot. Only `release`, `serve` and the gate's own timer start
 * calls, so no method of a registry does.
 */
export class Gate {
  /** Only a group's gate has one. */
  readonly name: string | undefined;
  /** No call may start before this. */
  heldUntil = 0;
  #limits = NO_LIMITS;
  #running = 0;
  #pace: Pace | undefined;
  /** Whether the last turn was booked, and not taken by a call. */
  #wasBooked = false;
  #serving = false;
  #idleCallbacks: (() => void)[] | undefined;
  /** It is made when first needed, since most groups never have one. */
  #line: Line<Waiter> | undefined;
  readonly #timer = new CallbackTimer(() => this.serve());
  #timerDue = 0;

  setLimits(limits: Limits): void {
    this.#limits = limits;
    this.#pace = limits.rate < Infinity ? (this.#pace ?? new Pace()) : undefined;
    this.rearm();
  }

  hold(until: number): void {
    this.heldUntil = Math.max(this.heldUntil, until);
    this.rearm();
  }

  /** Takes a slot, if a call may start and nobody is in line. */
  enter(): boolean {
    if (!this.isFree()) return false;
    this.#takeSlot(false);
    return true;
  }

  /** Takes the next start ahead of the line. A guest takes at most every other one while others wait. */
  book(withinMs: number, isGuest: boolean): Booking {
    const now = clock();
    const opensAt = this.#opensAt();
    const ms = msUntil(opensAt, now);
    const othersWait = this.firstWithSlot() && now < opensAt + PATIENCE_MS;
    if (ms > withinMs || (isGuest && othersWait && this.#wasBooked)) return [ms, false];
    this.#wasBooked = true;
    this.#pace?.count(this.#limits.rate, now + ms, 0);
    this.rearm();
    return [ms, true];
  }

  join(waiter: Waiter, woken: boolean): Ticket<Waiter> {
    return (this.#line ??= new Line()).join(waiter, woken);
  }

  leave(ticket: Ticket<Waiter>): void {
    this.#line!.leave(ticket);
    this.rearm();
  }

  release(): void {
    this.#running--;
    const next = this.#line?.peek()?.waiter;
    // Calls that follow each other with no gap would hold the process, so an unref'd one waits for the timer.
    if (next?.unref) this.rearm();
    else if (next) this.serve();
    if (this.#idleCallbacks) this.#resolveIfIdle();
  }

  /** Frees the slots of calls that nobody will wait for. They must not release them later. */
  releaseAll(): void {
    this.#running = 0;
    this.rearm();
    this.#resolveIfIdle();
  }

  /** Resolves when no call is running. */
  idle(): Promise<void> {
    return new Promise((resolve) => {
      (this.#idleCallbacks ??= []).push(resolve);
      this.#resolveIfIdle();
    });
  }

  /** Admits those in line, for as long as the limits and the time slice allow. */
  serve(): void {
    // A call that ends at once releases its slot from inside the loop below.
    if (this.#serving) return;
    this.#serving = true;
    while (this.firstWithSlot() && this.isOpen()) {
      const now = clock();
      if (shouldYield(now)) break;
      this.admitFirst(now);
    }
    this.#serving = false;
    this.rearm();
  }

  /** Call this after any change. It sees to it that the first in line is served when it can be. */
  rearm(): void {
    if (!this.#serving) this.serveWhenOpen(!!this.firstWithSlot());
  }

  protected admitFirst(now: number): void {
    const ticket = this.#line!.takeTurn();
    this.#takeSlot(true);
    ticket.waiter.admit(now);
  }

  /** Sets or clears the timer. It lets the process exit: those in line decide that for themselves. */
  protected serveWhenOpen(wanted: boolean): void {
    if (!wanted) return this.#timer.clear();
    const due = this.#opensAt();
    if (!this.#timer.isSet() || due !== this.#timerDue) this.#timer.set(due, clock(), true);
    this.#timerDue = due;
  }

  /** The first in line, if there is a slot for it. */
  protected firstWithSlot(): Ticket<Waiter> | undefined {
    return this.#running < this.#limits.concurrency ? this.#line?.peek() : undefined;
  }

  protected isFree(): boolean {
    return this.#running < this.#limits.concurrency && !this.#line?.peek() && this.isOpen();
  }

  /** It rounds as timers do, so that a timer for the opening always finds it open. */
  protected isOpen(): boolean {
    const opensAt = this.#opensAt();
    return !opensAt || !msUntil(opensAt, clock());
  }

  protected isIdle(): boolean {
    return !this.#running;
  }

  #opensAt(): number {
    return Math.max(this.heldUntil, this.#pace?.nextStart(this.#limits.rate) ?? 0);
  }

  #takeSlot(waited: boolean): void {
    this.#running++;
    if (!this.#pace) return;
    this.#wasBooked = false;
    const now = clock();
    this.#pace.count(this.#limits.rate, now, waited ? Math.max(now - this.#opensAt(), 0) : 0);
  }

  #resolveIfIdle(): void {
    if (!this.isIdle()) return;
    this.#idleCallbacks?.forEach((resolve) => resolve());
    this.#idleCallbacks = undefined;
  }
}
