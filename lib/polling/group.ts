import { clock } from '../timers/timer.js';
import { Gate, type Waiter } from './gate.js';
import type { Ticket } from './line.js';

export const FIRST_REST_MS = 1000;
export const LONGEST_REST_MS = 60_000;

/**
 * The gate of one group, which stands before the registry's. A call needs a slot of both.
 *
 *     poller ⇄ poller ─► group ─┐
 *                      poller ──┼─► the registry's gate ─► call
 *     poller ──────────► group ─┘
 *
 * A group is in the registry's line only while its first poller could start, and with one ticket.
 * So a full or held group delays nobody, and groups take turns.
 */
export class Group extends Gate implements Waiter {
  #members = 0;
  /** The last hold that `backOff` set, or 0 after a reset. */
  #restMs = 0;
  #ticket: Ticket<Waiter> | undefined;
  readonly #parent: Gate;
  readonly #byName: Map<string, Group>;

  /** It deletes itself from `byName` once it has nothing left to remember. */
  constructor(
    override readonly name: string,
    parent: Gate,
    byName: Map<string, Group>,
  ) {
    super();
    this.#parent = parent;
    this.#byName = byName;
  }

  get unref(): boolean {
    return !!this.firstWithSlot()?.waiter.unref;
  }

  addMember(): void {
    this.#members++;
  }

  removeMember(): void {
    this.#members--;
    this.rearm();
  }

  /** Doubles the hold. Answers that come during one are to calls from before it, and count for nothing. */
  backOff(): void {
    const now = clock();
    if (now >= this.heldUntil) this.#restMs = Math.min(2 * this.#restMs, LONGEST_REST_MS);
    this.hold(now + (this.#restMs ||= FIRST_REST_MS));
  }

  resetBackoff(): void {
    if (this.#restMs && clock() >= this.heldUntil) this.#restMs = 0;
  }

  /** Leaves no timer. A hold or spacing that has yet to end stays, for pollers that join later. */
  close(): void {
    this.rearm();
    this.serveWhenOpen(false);
  }

  override enter(): boolean {
    return this.isFree() && this.#parent.enter() && super.enter();
  }

  override release(): void {
    super.release();
    if (!this.#members) this.#sync();
    this.#parent.release();
  }

  override serve(): void {
    this.#sync();
    this.#parent.serve();
  }

  /** The group's turn has come in the registry's line. */
  admit(now: number): void {
    this.#leaveParent();
    this.admitFirst(now);
  }

  override rearm(): void {
    this.#sync();
    this.#parent.rearm();
  }

  #sync(): void {
    const first = this.firstWithSlot();
    const isOpen = this.isOpen();
    const isUnused = !this.#members && this.isIdle();
    this.#standInLineFor(isOpen ? first : undefined);
    this.serveWhenOpen(!isOpen && (!!first || isUnused));
    if (isOpen && isUnused && this.#byName.get(this.name) === this) this.#byName.delete(this.name);
  }

  /** Keeps a ticket in the registry's line if a poller is ready, and moves up for a woken one. */
  #standInLineFor(ready: Ticket<Waiter> | undefined): void {
    if (!ready || (ready.woken && !this.#ticket?.woken)) this.#leaveParent();
    if (ready) this.#ticket ??= this.#parent.join(this, ready.woken);
  }

  #leaveParent(): void {
    if (this.#ticket) this.#parent.leave(this.#ticket);
    this.#ticket = undefined;
  }
}
