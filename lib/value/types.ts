/** The public types of `pollValue`. `Empty` is what stands for no value yet: `undefined`, or `never` with `initial`. */
import type { Backoff, Duration, Numeric, Options, Registry, SavedStart, Start } from '../types.js';

/** What the callback of `pollValue` is handed. Destructure it, but do not spread it. */
export interface ValueBackoff<T, Empty = undefined> extends Backoff {
  /** The value so far, or the initial one. Do not change it: return a new one. */
  readonly last: T | Empty;
}

/** The options of `pollValue`. What is not given comes from its registry. */
export interface ValueOptions<T> extends Options {
  /** The first and shortest wait. Default 1 s. */
  min?: Duration | undefined;
  /** The longest wait, which may be `Infinity`. Default 60 s, or ten times a min that reaches that. */
  max?: Duration | undefined;
  /** How far waits are spread at random, from 0 to 1. They stay within min and max. Default 0.5. */
  jitter?: Numeric | undefined;
  /** A call that lasts this long is aborted, and fails with a `TimeoutError`. Default 30 s. */
  timeout?: Duration | undefined;
  /** When the first call comes, counted from the first subscriber. Default `'now'`. */
  start?: Start | SavedStart | undefined;
  /** The registry to poll in. Default `Xb`. */
  xb?: Registry | undefined;
  /** The value before the first result, and after `clear`. Default `undefined`. */
  initial?: T | undefined;
  /** Whether a new value is no news. By default plain data, dates, maps, sets and bytes are compared by content. */
  equals?: ((last: T, next: T) => boolean | PromiseLike<boolean>) | undefined;
  /** Ends the polling at the first value that it accepts. By default nothing does. */
  until?: ((value: T) => unknown) | undefined;
}

/** A polled value at one moment. */
export interface ValueState<T, Empty = undefined> {
  /** The latest value, or the initial one. A failure keeps it. */
  readonly value: T | Empty;
  /** What the last call failed with. A success or a `set` clears it. */
  readonly error: unknown;
  /** Whether a call is running. */
  readonly running: boolean;
  /** Whether its poller is paused, as `pauseWhenAway` does while the page is hidden or offline. */
  readonly paused: boolean;
  /** Whether polling has ended, by `until` or by a kill. Only `clear` undoes that. */
  readonly done: boolean;
  /** When a call last succeeded or a value was set, in epoch milliseconds. */
  readonly updatedAt: number | undefined;
  /** When the next call is due, in epoch milliseconds. `undefined` unless it is waiting for one. */
  readonly nextCallAt: number | undefined;
}

/**
 * A value that keeps itself fresh while it has a subscriber. Its methods work detached.
 * `for await` subscribes, and gives the first value and each change.
 */
export interface PolledValue<T, Empty = undefined> extends AsyncIterable<T> {
  /** The state, which is the same object until something changes. It starts no call. */
  get: () => ValueState<T, Empty>;
  /** The state that it began with, which never changes. It is React's server snapshot. */
  getInitial: () => ValueState<T, Empty>;
  /** Calls `listener` with the state at once and at each change. Returns the function that undoes it. */
  subscribe: (listener: (state: ValueState<T, Empty>) => unknown) => () => void;
  /** Gives the value from a call that starts after this, or rejects with that call's error. */
  refresh: () => Promise<T>;
  /** Stores the result of a write at once, as news. A running call is aborted. */
  // As a method it is checked loosely, so that a PolledValue<Job> still passes for a PolledValue<unknown>.
  set(this: void, value: T): void;
  /** Makes it as new, as for a logout. With a subscriber it calls at once, unless a server's hold stands. */
  clear: () => void;
}

/** Gives the one value of each key. */
export interface ValuesByKey<Key, Value> {
  (key: Key): Value;
  /** Clears and forgets every value. */
  clear: () => void;
}
