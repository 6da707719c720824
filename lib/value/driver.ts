/** What a value and the driver that feeds its store know of each other. */
import { killedError, reasonOf } from '../call/aborts.js';
import type { DoOptions } from '../polling/poller-options.js';
import type { PollerRegistry } from '../polling/poller-registry.js';
import type { Store } from './store.js';
import type { ValueBackoff } from './types.js';

/** What `pollValue` was given, once checked. */
export interface ValueConfig<T> {
  callback: (backoff: ValueBackoff<T>) => T | PromiseLike<T>;
  equals: (last: T, next: T) => unknown;
  until: ((value: T) => unknown) | undefined;
  initial: T | undefined;
  registry: PollerRegistry;
  options: Partial<DoOptions>;
}

/** Ends a refresh, by what is in the store. */
export type Settle = () => void;

export interface Driver<T> {
  /** The value has come into use. */
  start(): void;
  stop(): void;
  /** Asks for a call that starts after this. A stop drops the request. */
  refresh(settle: Settle): void;
  set(value: T): void;
  clear(): void;
}

/** A driver calls `publish` when it has changed the store. That runs listeners, so it comes last. */
export type MakeDriver<T> = (store: Store<T>, publish: () => void) => Driver<T>;

export function killReason({ signal }: Partial<DoOptions>): unknown {
  return signal?.aborted ? reasonOf(signal) : killedError();
}
