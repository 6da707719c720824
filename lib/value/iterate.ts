import type { Source } from './source.js';

/**
 * Gives the first value and each change. It is no async generator, since Hermes has none, and
 * since a generator cannot be ended while it waits.
 */
export function iterate<T>(source: Source<T>): AsyncIterator<T, undefined> {
  const { store, config } = source;
  let given: unknown;
  let ended = false;
  const readers: (() => void)[] = [];
  const wakeReaders = (): void => readers.splice(0).forEach((wake) => wake());
  const unsubscribe = source.subscribe(wakeReaders);

  async function end(): Promise<IteratorReturnResult<undefined>> {
    ended = true;
    unsubscribe();
    wakeReaders();
    return { done: true, value: undefined };
  }

  async function next(): Promise<IteratorResult<T, undefined>> {
    while (!ended) {
      const { value, done } = store.state;
      if (store.killed && config.options.signal?.aborted) {
        await end();
        throw store.killed.reason;
      }
      if (store.valueId && store.valueId !== given) {
        given = store.valueId;
        return { done: false, value: value as T };
      }
      if (done) break;
      await new Promise<void>((resolve) => readers.push(resolve));
    }
    return end();
  }

  return { next, return: end };
}
