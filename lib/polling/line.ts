import { List, type Linked } from '../timers/list.js';

/** How many woken waiters may go ahead of one that is merely due. */
const MOST_OVERTAKERS = 100;

/** One place in a line. */
export interface Ticket<Waiter> extends Linked<Ticket<Waiter>> {
  readonly waiter: Waiter;
  readonly woken: boolean;
}

/**
 * First come, first served, except that woken waiters go ahead. So that nobody starves, none of
 * them passes the same waiter twice, and only so many pass it in all.
 */
export class Line<Waiter> {
  readonly #woken = new List<Ticket<Waiter>>();
  readonly #due = new List<Ticket<Waiter>>();
  /** Those who have passed the first of the due. */
  #overtakers: Set<Waiter> | undefined;

  join(waiter: Waiter, woken: boolean): Ticket<Waiter> {
    const ticket = { waiter, woken, previous: undefined, next: undefined };
    (woken ? this.#woken : this.#due).push(ticket);
    return ticket;
  }

  leave(ticket: Ticket<Waiter>): void {
    if (ticket === this.#due.first) this.#overtakers = undefined;
    (ticket.woken ? this.#woken : this.#due).remove(ticket);
  }

  /** Whose turn it is. */
  peek(): Ticket<Waiter> | undefined {
    const woken = this.#woken.first;
    const passed = this.#overtakers;
    const mayPass = woken && !(passed?.has(woken.waiter) || passed?.size === MOST_OVERTAKERS);
    return mayPass ? woken : (this.#due.first ?? woken);
  }

  /** Gives the ticket whose turn it is, and notes whom it passes. Its holder then leaves. */
  takeTurn(): Ticket<Waiter> {
    const ticket = this.peek()!;
    if (ticket.woken && this.#due.first) (this.#overtakers ??= new Set()).add(ticket.waiter);
    return ticket;
  }
}
