import { namedError } from '../call/aborts.js';
import type { Driver, MakeDriver, Settle, ValueConfig } from './driver.js';
import { Store, type Listener } from './store.js';

/**
 * The inside of a polled value: a store, and a driver that feeds it while it is in use, which is
 * while it has a subscriber or a refresh that waits.
 */
export class Source<T> {
  readonly store: Store<T>;
  readonly driver: Driver<T>;
  isInUse = false;
  /** Told when that changes. */
  onUse: (() => void) | undefined;
  #isDriven = false;
  readonly #refreshes = new Set<Settle>();

  constructor(
    readonly config: ValueConfig<T>,
    makeDriver: MakeDriver<T>,
  ) {
    this.store = new Store(config.initial);
    this.driver = makeDriver(this.store, () => this.#publish());
  }

  subscribe(listener: Listener<T>): () => void {
    return this.store.subscribe(listener, () => this.#publish());
  }

  refresh(): Promise<T> {
    const promise = new Promise<T>((resolve, reject) => {
      const settle: Settle = () => {
        const { killed, valueId, state } = this.store;
        this.#refreshes.delete(settle);
        if (killed) reject(killed.reason);
        else if (valueId && !state.error) resolve(state.value as T);
        else reject(state.error ?? namedError('AbortError', 'the value was cleared'));
      };
      this.#refreshes.add(settle);
      if (!this.store.state.done) this.driver.refresh(settle);
    });
    // The error goes to `onError` as well, so a click handler need not catch it.
    promise.catch(() => {});
    this.#publish();
    return promise;
  }

  /** Starts or stops the driver if need be, and tells the subscribers. */
  #publish(): void {
    const { store, driver } = this;
    if (store.state.done) this.#refreshes.forEach((settle) => settle());
    const isInUse = store.subscribers.size > 0 || this.#refreshes.size > 0;
    if (this.isInUse !== isInUse) {
      this.isInUse = isInUse;
      this.onUse?.();
    }
    if (this.#isDriven !== (this.isInUse && !store.killed)) {
      this.#isDriven = !this.#isDriven;
      if (this.#isDriven) driver.start();
      else driver.stop();
    }
    store.announce();
  }
}
