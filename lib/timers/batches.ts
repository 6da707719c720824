/**
 * Timers in the order they are due.
 *
 * Those due at nearly the same time stand in one line, a batch, and only batches go through the
 * heap. So starting or stopping a timer allocates nothing and takes constant time, plus
 * O(log batches) when it opens or empties a batch.
 */
import { Heap, type HeapItem } from './heap.js';
import { Line } from './line.js';
import type { Timer } from './timer.js';

export class Batch extends Line implements HeapItem {
  index = 0;
  key = 0;
  /** The exact time at which the last of its timers is due. */
  due = 0;
}

const MOST_SPARES = 256;

export class Batches {
  readonly #byKey = new Map<number, Batch>();
  readonly #heap = new Heap<Batch>();
  /**
   * The batch that emptied last stays listed, since timers that are soon stopped, as timeouts are,
   * want the same one again and again. No other listed batch is empty.
   */
  #vacant: Batch | undefined;
  /** Batches are reused, since the collector must track each old timer that points to a new one. */
  readonly #spares: Batch[] = [];
  readonly #onEmpty: () => void;

  /** `onEmpty` is told when the last timer has left. */
  constructor(onEmpty: () => void) {
    this.#onEmpty = onEmpty;
  }

  /** The caller must put a timer in it. */
  at(key: number): Batch {
    return this.#byKey.get(key) ?? this.#open(key);
  }

  earliest(): Batch | undefined {
    if (this.#heap.top?.size === 0) this.#dropVacant();
    return this.#heap.top;
  }

  #open(key: number): Batch {
    const batch = this.#spares.pop() ?? new Batch(this.#vacate);
    batch.key = key;
    batch.due = 0;
    this.#byKey.set(key, batch);
    this.#heap.add(batch);
    return batch;
  }

  readonly #vacate = (timer: Timer): void => {
    const batch = timer.place as Batch;
    if (batch.size) return;
    if (batch !== this.#vacant) this.#dropVacant();
    this.#vacant = batch;
    if (this.#byKey.size === 1) this.#onEmpty();
  };

  #dropVacant(): void {
    const batch = this.#vacant;
    this.#vacant = undefined;
    if (!batch || batch.size) return;
    this.#byKey.delete(batch.key);
    this.#heap.remove(batch);
    if (this.#spares.length < MOST_SPARES) this.#spares.push(batch);
  }
}
