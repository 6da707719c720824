import { Gate, type Place, type Waiter } from './gate.js';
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

  override reserve(): Place | undefined {
    return this.isFree() ? this.#parent.reserve() : super.reserve();
  }

  override release(): void {
    super.release();
    if (!this.#members) this.update();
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

  override update(): void {
    this.#sync();
    this.#parent.update();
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
