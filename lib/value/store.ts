import { notify } from '../call/report.js';
import type { ValueState } from '../types.js';

export type Listener<T> = (state: ValueState<T>) => unknown;

/** A value's state and its subscribers. */
export class Store<T> {
  state: ValueState<T> = {
    value: undefined,
    error: undefined,
    running: false,
    done: false,
    updatedAt: undefined,
    nextCallAt: undefined,
  };
  readonly subscribers = new Set<{ listener: Listener<T>; told: ValueState<T> | undefined }>();
  #announced = this.state;

  /** Makes a new state only if something differs. Subscribers hear of it at `announce`. */
  set(changes: Partial<ValueState<T>>): void {
    const keys = Object.keys(changes) as (keyof ValueState<T>)[];
    if (keys.every((key) => Object.is(changes[key], this.state[key]))) return;
    this.state = Object.assign({ ...this.state }, changes);
  }

  /** A listener may change the state in turn. Each hears of a state once, and never of an old one. */
  announce(): void {
    if (this.#announced === this.state) return;
    this.#announced = this.state;
    for (const each of this.subscribers) {
      if (each.told !== this.state) notify(each.listener, (each.told = this.state));
    }
  }

  /** `onCount` is called when the subscriber has come, and when it has gone. */
  subscribe(listener: Listener<T>, onCount: () => void): () => void {
    const subscriber = { listener, told: undefined as ValueState<T> | undefined };
    this.subscribers.add(subscriber);
    onCount();
    if (!subscriber.told) notify(listener, (subscriber.told = this.state));
    return () => {
      if (this.subscribers.delete(subscriber)) onCount();
    };
  }
}
