export interface HeapItem {
  readonly key: number;
  /** Kept by the heap, so that any item can be removed without a search. */
  index: number;
}

/** A binary heap with the smallest key on top. */
export class Heap<T extends HeapItem> {
  readonly #items: T[] = [];

  get top(): T | undefined {
    return this.#items[0];
  }

  add(item: T): void {
    this.#settle(item, this.#items.length);
  }

  remove(item: T): void {
    const last = this.#items.pop()!;
    if (last !== item) this.#settle(last, item.index);
  }

  /** Moves a hole up or down until the item fits in it. */
  #settle(item: T, hole: number): void {
    const items = this.#items;
    while (hole > 0 && items[(hole - 1) >> 1]!.key > item.key) {
      hole = this.#move(items[(hole - 1) >> 1]!, hole);
    }
    while (2 * hole + 1 < items.length) {
      const left = items[2 * hole + 1]!;
      const right = items.at(2 * hole + 2);
      const child = right && right.key < left.key ? right : left;
      if (child.key > item.key) break;
      hole = this.#move(child, hole);
    }
    this.#move(item, hole);
  }

  /** Returns the hole that the item leaves. */
  #move(item: T, hole: number): number {
    const left = item.index;
    this.#items[(item.index = hole)] = item;
    return left;
  }
}
