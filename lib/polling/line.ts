import { List, type Linked } from '../timers/list.js';

/** One place in a line. */
export interface Ticket<Waiter> extends Linked<Ticket<Waiter>> {
  readonly waiter: Waiter;
  readonly woken: boolean;
}

/** First come, first served. Woken waiters go ahead, but take at most every other turn while others wait. */
export class Line<Waiter> {
  readonly #woken = new List<Ticket<Waiter>>();
  readonly #due = new List<Ticket<Waiter>>();
  /** Whether the last turn went to a woken waiter while others waited. */
  #overtook = false;

  join(waiter: Waiter, woken: boolean): Ticket<Waiter> {
    const ticket = { waiter, woken, previous: undefined, next: undefined };
    (woken ? this.#woken : this.#due).push(ticket);
    return ticket;
  }

  leave(ticket: Ticket<Waiter>): void {
    (ticket.woken ? this.#woken : this.#due).remove(ticket);
  }

  /** Whose turn it is. */
  peek(): Ticket<Waiter> | undefined {
    const [woken, due] = [this.#woken.first, this.#due.first];
    return this.#overtook ? (due ?? woken) : (woken ?? due);
  }

  /** Gives the ticket whose turn it is. Its holder then leaves. */
  takeTurn(): Ticket<Waiter> {
    const ticket = this.peek()!;
    this.#overtook = ticket.woken && !!this.#due.first;
    return ticket;
  }
}
