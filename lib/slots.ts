import { LONGEST_TIMEOUT } from './timers/host.js';
import { Line } from './timers/line.js';
import { Alarm, isSliceSpent, type Timer } from './timers/timer.js';

/** No more woken pollers than this pass the first in line, and none passes it twice. */
const MOST_OVERTAKES = 100;

/** The limit on a registry's running calls. A poller that waits here is rung when its turn comes. */
export class Slots {
  limit = Infinity;
  running = 0;
  readonly #overtakers = new Set<Timer>();
  readonly #woken = new Line(() => this.#tidy());
  readonly #due = new Line(() => this.#tidy());
  /** While this is set, nobody is served. */
  readonly #gate: Timer = new Alarm(() => this.#serve());
  /** A poller in line has no timer, and the call ahead of it may not hold the process either. */
  readonly #anchor: Timer = new Alarm(() => {});
  #serving = false;
  #idlers: (() => void)[] = [];

  /** Whether a call can start without taking a slot that somebody is waiting for. */
  hasRoom(): boolean {
    return this.running + this.#woken.size + this.#due.size < this.limit;
  }

  enqueue(poller: Timer, woken: boolean, unref: boolean): void {
    if (!unref && !this.#anchor.place) this.#anchor.arm(false, LONGEST_TIMEOUT);
    poller.stop();
    (woken ? this.#woken : this.#due).push(poller);
  }

  release(): void {
    this.running--;
    if (this.#isWanted()) this.#serve();
    if (!this.running && this.#idlers.length) {
      for (const resolve of this.#idlers.splice(0)) resolve();
    }
  }

  /** Holds the lines until the next timer turn, and serves them then. */
  serveNextTurn(): void {
    if (this.#isWanted() && !this.#gate.place) this.#gate.arm(false, 0);
  }

  idle(): Promise<void> {
    return new Promise((resolve) => (this.running ? this.#idlers.push(resolve) : resolve()));
  }

  #isWanted(): boolean {
    return this.#woken.size + this.#due.size > 0;
  }

  #serve(): void {
    // A call that ends at once releases its slot from inside this loop.
    if (this.#serving) return;
    this.#serving = true;
    while (this.running < this.limit && this.#isWanted() && !this.#gate.place) {
      if (isSliceSpent()) this.serveNextTurn();
      else this.#pick().ring();
    }
    this.#serving = false;
  }

  #pick(): Timer {
    const woken = this.#woken.first;
    const due = this.#due.first;
    const overtakers = this.#overtakers;
    if (!due) return woken!;
    if (woken && !overtakers.has(woken) && overtakers.size < MOST_OVERTAKES) {
      overtakers.add(woken);
      return woken;
    }
    if (overtakers.size) overtakers.clear();
    return due;
  }

  #tidy(): void {
    if (!this.#due.size) this.#overtakers.clear();
    if (this.#isWanted()) return;
    this.#gate.stop();
    this.#anchor.stop();
  }
}
