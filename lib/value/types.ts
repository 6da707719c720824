/** The public types of `pollValue`. */
import type { Backoff, Numeric, Options, Registry, SavedStart, Start } from '../types.js';

/** What the callback of `pollValue` is handed. Destructure it, but do not spread it. */
export interface ValueBackoff<T> extends Backoff {
  /** The value so far, or `undefined` before the first. Do not change it: return a new one. */
  readonly last: T | undefined;
}

/** The options of `pollValue`. What is not given comes from its registry. */
export interface ValueOptions<T> extends Options {
  /** The first and shortest wait. Default 1 s. */
  min?: Numeric | undefined;
  /** The longest wait, which may be `Infinity`. Default 60 s. */
  max?: Numeric | undefined;
  /** How far waits are spread at random, from 0 to 1. They stay within min and max. Default 0.5. */
  jitter?: Numeric | undefined;
  /** A call that lasts this long is aborted, and fails with a `TimeoutError`. Default 30 s. */
  timeout?: Numeric | undefined;
  /** When the first call comes, counted from the first subscriber. Default `'now'`. */
  start?: Start | SavedStart | undefined;
  /** The registry to poll in. Default `Xb`. */
  xb?: Registry | undefined;
  /** Whether a new value is no news. By default arrays, plain objects and dates are compared deeply. */
  equals?: ((last: T, next: T) => boolean) | undefined;
  /** Ends the polling for good at the first value that it accepts. By default nothing does. */
  until?: ((value: T) => unknown) | undefined;
}

/** A polled value at one moment. */
export interface ValueState<T> {
  /** The latest value, or `undefined` before the first. A failure keeps it. */
  readonly value: T | undefined;
  /** What the last call failed with. A success clears it. */
  readonly error: unknown;
  /** Whether a call is running. */
  readonly running: boolean;
  /** Whether polling has ended for good, by `until` or by a kill. */
  readonly done: boolean;
  /** When a call last succeeded, with news or without, in epoch milliseconds. */
  readonly updatedAt: number | undefined;
  /** When the next call is due, in epoch milliseconds. `undefined` unless it is waiting for one. */
  readonly nextCallAt: number | undefined;
}

/**
 * A value that keeps itself fresh while it has a subscriber. Its methods work detached.
 * `for await` subscribes, and gives the first value and each change.
 */
export interface PolledValue<T> extends AsyncIterable<T> {
  /** The state, which is the same object until something changes. It starts no call. */
  get: () => ValueState<T>;
  /** Calls `listener` with the state at once and at each change. Returns the function that undoes it. */
  subscribe: (listener: (state: ValueState<T>) => unknown) => () => void;
  /** Gives the value from a call that starts after this, or rejects with that call's error. */
  refresh: () => Promise<T>;
}
