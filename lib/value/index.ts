import { callable, type Rules } from '../options/rules.js';
import { checkTiming } from '../options/settings.js';
import type { Pollers } from '../polling/pollers.js';
import { pollersOf, Xb } from '../polling/registry.js';
import { POLLER_RULES, type DoOptions } from '../polling/settings.js';
import type { PolledValue, ValueBackoff, ValueOptions } from '../types.js';
import { deepEqual } from './equal.js';
import { iterate } from './iterate.js';
import { Source, type Recipe } from './source.js';

type Checked = DoOptions & { xb: Pollers } & Pick<Recipe<unknown>, 'equals' | 'until'>;

const RULES: Rules<Checked> = { ...POLLER_RULES, xb: pollersOf, equals: callable, until: callable };

/**
 * `_recipe` is no part of the public type. It is how `shareAcrossTabs` gets inside.
 * @internal
 */
export type OpenValue<T> = PolledValue<T> & { _recipe: Recipe<T> };

/**
 * The public face of a source.
 * @internal
 */
export function expose<T>(source: Source<T>): OpenValue<T> {
  const iterator = (): AsyncIterator<T> => iterate(source);
  return {
    get: () => source.store.state,
    subscribe: (listener) => source.subscribe(callable(listener, 'listener')),
    refresh: () => source.refresh(),
    [Symbol.asyncIterator]: iterator,
    // Babel's `for await` looks here on engines without that symbol, such as Hermes.
    '@@asyncIterator': iterator,
    _recipe: source.recipe,
  } as OpenValue<T>;
}

/**
 * Makes a value that keeps itself fresh while it has a subscriber. The callback returns the new
 * value, and one that differs resets the backoff. By default it starts at once, waits 1 s to 60 s,
 * and gives a call 30 s.
 *
 * The value's type comes from the callback. To type `backoff.last` too, name it: `pollValue<Job>(…)`.
 */
// If `last` were a T, TypeScript would settle on `unknown` before it had seen what is returned.
// oxlint-disable-next-line no-explicit-any
export function pollValue<T, Last = unknown extends T ? any : T>(
  callback: (backoff: ValueBackoff<Last>) => T | PromiseLike<T>,
  options?: ValueOptions<T>,
): PolledValue<T> {
  const {
    xb: pollers = pollersOf(Xb, 'xb'),
    equals = deepEqual,
    until,
    ...own
  } = checkTiming(options, RULES);
  return expose(
    new Source<T>({
      callback: callable(callback, 'callback'),
      equals,
      until,
      pollers,
      options: own,
    }),
  );
}
