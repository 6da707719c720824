import type { Source } from './source.js';

/**
 * Gives the first value and each change. It is no async generator, since Hermes has none, and
 * since a generator cannot be ended while it waits.
 */
export function iterate<T>(source: Source<T>): AsyncIterator<T, undefined> {
  let given = 0;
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
      const { value, done } = source.store.state;
      if (source.killed && source.recipe.options.signal?.aborted) {
        await end();
        throw source.killed.reason;
      }
      if (given !== source.last.valueId) {
        given = source.last.valueId;
        return { done: false, value: value as T };
      }
      if (done) break;
      await new Promise<void>((resolve) => readers.push(resolve));
    }
    return end();
  }

  return { next, return: end };
}
