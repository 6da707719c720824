import { LONGEST_TIMEOUT } from './timers/host.js';
import { Line } from './timers/line.js';
import { Alarm, isSliceSpent, type Timer } from './timers/timer.js';

/** The limit on a registry's running calls. A poller that waits here is rung when its turn comes. */
export class Slots {
  limit = Infinity;
  running = 0;
  /** How many woken pollers joined ahead of their timer turn. Until then a slot is kept for each. */
  early = 0;
  readonly #overtakers = new Set<Timer>();
  /** Those in line that must not hold the process. */
  readonly #unheld = new Set<Timer>();
  readonly #woken = new Line((poller) => this.#tidy(poller));
  readonly #due = new Line((poller) => this.#tidy(poller));
  readonly #nextTurn: Timer = new Alarm(() => {
    this.early = 0;
    this.#serve();
  });
  /** A poller in line has no timer, and the call ahead of it may not hold the process either. */
  readonly #anchor: Timer = new Alarm(() => {});
  #serving = false;
  #idlers: (() => void)[] = [];

  /** Whether a call can start without taking a slot that somebody is waiting for. */
  hasRoom(): boolean {
    return this.running + this.#inLine() < this.limit;
  }

  enqueue(poller: Timer, woken: boolean, unref: boolean): void {
    poller.stop();
    if (unref) this.#unheld.add(poller);
    else if (!this.#anchor.place) this.#anchor.arm(false, LONGEST_TIMEOUT);
    (woken ? this.#woken : this.#due).push(poller);
  }

  release(): void {
    this.running--;
    if (this.#inLine()) this.#serve();
    if (!this.running && this.#idlers.length) {
      this.#idlers.splice(0).forEach((resolve) => resolve());
    }
  }

  serveNextTurn(): void {
    if (this.#inLine() && !this.#nextTurn.place) this.#nextTurn.arm(true, 0);
  }

  idle(): Promise<void> {
    return new Promise((resolve) => (this.running ? this.#idlers.push(resolve) : resolve()));
  }

  #inLine(): number {
    return this.#woken.size + this.#due.size;
  }

  #serve(): void {
    // A call that ends at once releases its slot from inside this loop.
    if (this.#serving) return;
    this.#serving = true;
    for (let poller; !isSliceSpent() && (poller = this.#pick());) poller.ring();
    if (this.running < this.limit) this.serveNextTurn();
    this.#serving = false;
  }

  /** At most 100 woken pollers pass the first in line, and none passes it twice. */
  #pick(): Timer | undefined {
    const woken = this.#woken.size > this.early ? this.#woken.first : undefined;
    const due = this.#due.first;
    const overtakers = this.#overtakers;
    if (this.running + (woken ? 0 : this.#woken.size) >= this.limit) return undefined;
    if (!due) return woken;
    if (woken && !overtakers.has(woken) && overtakers.size < 100) {
      overtakers.add(woken);
      return woken;
    }
    if (overtakers.size) overtakers.clear();
    return due;
  }

  #tidy(poller: Timer): void {
    this.#unheld.delete(poller);
    if (!this.#due.size && this.#overtakers.size) this.#overtakers.clear();
    if (this.#inLine() === this.#unheld.size) this.#anchor.stop();
    if (!this.#inLine()) this.#nextTurn.stop();
  }
}
