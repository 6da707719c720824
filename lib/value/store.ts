import { notify } from '../call/notify.js';
import type { Schedule } from '../schedule/schedule.js';
import type { ValueState } from './types.js';

export type Listener<T> = (state: ValueState<T>) => unknown;

export type ValueId = number | string;

/** What one poller of a value leaves for the next. */
export interface Pacing {
  /** There is none before the first call. */
  schedule?: Schedule | undefined;
  /** The clears that have followed a call, with no success between them. */
  clearsInARow: number;
}

/** What the state says while nothing polls. */
export const AT_REST = { running: false, paused: false, nextCallAt: undefined };

/** A value's state and its subscribers. They hear of changes at `announce`. */
export class Store<T> {
  readonly initial: ValueState<T>;
  state: ValueState<T>;
  /** Tells each piece of news from the last. There is none while the value is the initial one. */
  valueId: ValueId | undefined;
  /** Set if it is done for another cause than `until`. */
  killed: { reason: unknown } | undefined;
  readonly pacing: Pacing = { clearsInARow: 0 };
  readonly subscribers = new Set<{ listener: Listener<T>; told: ValueState<T> | undefined }>();
  #announced: ValueState<T>;
  #newsCount = 0;

  constructor(value: T | undefined) {
    this.initial = { value, error: undefined, done: false, updatedAt: undefined, ...AT_REST };
    this.state = this.#announced = this.initial;
  }

  /** Makes a new state only if something differs. */
  update(changes: Partial<ValueState<T>>): void {
    const keys = Object.keys(changes) as (keyof ValueState<T>)[];
    if (keys.every((key) => Object.is(changes[key], this.state[key]))) return;
    this.state = Object.assign({ ...this.state }, changes);
  }

  nextId(): ValueId {
    return ++this.#newsCount;
  }

  /** Stores what a call or a write gave. */
  put(value: T, valueId: ValueId | undefined): void {
    this.valueId = valueId;
    this.update({ value, error: undefined, updatedAt: Date.now() });
  }

  kill(reason: unknown): void {
    if (!this.state.done) this.killed = { reason };
    this.update({ ...AT_REST, done: true });
  }

  clear(): void {
    this.valueId = this.killed = undefined;
    const { paused, nextCallAt } = this.state;
    this.update({ ...this.initial, paused, nextCallAt });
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
