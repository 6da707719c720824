import type { Place, Timer } from './timer.js';

/**
 * First in, first out. The links are fields of the timers themselves, so joining allocates
 * nothing and leaving from the middle takes constant time.
 */
export class Line implements Place {
  first: Timer | undefined;
  #last: Timer | undefined;
  size = 0;
  readonly #onLeave: (timer: Timer) => void;

  constructor(onLeave: (timer: Timer) => void) {
    this.#onLeave = onLeave;
  }

  push(timer: Timer): void {
    timer.place = this;
    timer.previous = this.#last;
    if (this.#last) this.#last.next = timer;
    else this.first = timer;
    this.#last = timer;
    this.size++;
  }

  remove(timer: Timer): void {
    const { previous, next } = timer;
    if (previous) previous.next = next;
    else this.first = next;
    if (next) next.previous = previous;
    else this.#last = previous;
    timer.previous = timer.next = undefined;
    this.size--;
    this.#onLeave(timer);
  }
}
