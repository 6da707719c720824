import { Gate, type Waiter } from './gate.js';
import type { Ticket } from './line.js';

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
  #ticket: Ticket<Waiter> | undefined;
  readonly #parent: Gate;
  readonly #byName: Map<string, Group>;

  /** It deletes itself from `byName` once it has nothing left to remember. */
  constructor(
    readonly name: string,
    parent: Gate,
    byName: Map<string, Group>,
  ) {
    super();
    this.#parent = parent;
    this.#byName = byName;
  }

  addMember(): void {
    this.#members++;
  }

  removeMember(): void {
    this.#members--;
    this.update();
  }

  override enter(): boolean {
    return this.isFree() && this.#parent.enter() && super.enter();
  }

  override release(): void {
    super.release();
    if (!this.#members) this.update();
    this.#parent.release();
  }

  override serve(): void {
    this.#followLine();
    this.#parent.serve();
  }

  override admit(now: number): void {
    this.#leaveParent();
    super.admit(now);
  }

  override update(): void {
    this.#followLine();
    this.#parent.update();
  }

  #followLine(): void {
    const first = this.firstWithSlot();
    const isUnused = !this.#members && this.isIdle();
    const isOpen = this.isOpen();
    if (!first || !isOpen || (first.woken && !this.#ticket?.woken)) this.#leaveParent();
    if (first && isOpen) this.#ticket ??= this.#parent.join(this, first.woken);
    this.serveWhenOpen(!isOpen && (!!first || isUnused));
    if (isOpen && isUnused && this.#byName.get(this.name) === this) this.#byName.delete(this.name);
  }

  #leaveParent(): void {
    if (this.#ticket) this.#parent.leave(this.#ticket);
    this.#ticket = undefined;
  }
}
