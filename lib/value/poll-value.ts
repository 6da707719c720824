import { callable, refuse, type Rules } from '../options/rules.js';
import { POLLER_RULES, type DoOptions } from '../polling/poller-options.js';
import { registryIn, registryOf } from '../polling/xb.js';
import type { MakeDriver, ValueConfig } from './driver.js';
import { deepEqual } from './equal.js';
import { iterate } from './iterate.js';
import { PollerDriver } from './poller-driver.js';
import { Source } from './source.js';
import type { PolledValue, ValueBackoff, ValueOptions } from './types.js';

type Checked = DoOptions & { xb: unknown } & Pick<
    ValueConfig<unknown>,
    'equals' | 'until' | 'initial'
  >;

const RULES: Rules<Checked> = {
  ...POLLER_RULES,
  xb: registryOf,
  initial: (value) => value,
  equals: callable,
  until: callable,
};

/** By each value's `get`, which a copy or a framework's proxy of the value shares. */
const sources = new WeakMap<object, unknown>();

/**
 * The rule for an argument that is a polled value.
 * @internal
 */
export function sourceOf<T>(polled: PolledValue<T, unknown>, name: string): Source<T> {
  return (
    (sources.get(polled?.get) as Source<T> | undefined) ??
    refuse(name, polled, 'a result of pollValue')
  );
}

/**
 * Makes a source and its public face. By default it polls for itself.
 * @internal
 */
export function createValue<T>(
  config: ValueConfig<T>,
  makeDriver: MakeDriver<T> = (store, publish) => new PollerDriver(config, store, publish),
): PolledValue<T> {
  const source = new Source(config, makeDriver);
  const iterator = (): AsyncIterator<T> => iterate(source);
  const polled: PolledValue<T> = {
    get: () => source.store.state,
    getInitial: () => source.store.initial,
    subscribe: (listener) => source.subscribe(callable(listener, 'listener')),
    refresh: () => source.refresh(),
    set: (value) => source.driver.set(value),
    clear: () => source.driver.clear(),
    [Symbol.asyncIterator]: iterator,
  };
  sources.set(polled.get, source);
  // Babel's `for await` looks here on engines without that symbol, such as Hermes.
  return Object.assign(polled, { '@@asyncIterator': iterator });
}

// If `last` were a T, TypeScript would settle on `unknown` before it had seen what is returned.
// oxlint-disable-next-line no-explicit-any
type LastOf<T> = unknown extends T ? any : T;

/**
 * Makes a value that keeps itself fresh while it has a subscriber. The callback returns the new
 * value, and one that differs resets the backoff. By default it starts at once, waits 1 s to 60 s,
 * and gives a call 30 s. With `initial`, the value is never `undefined`.
 *
 * The value's type comes from the callback. To type `backoff.last` too, name it: `pollValue<Job>(…)`.
 */
export function pollValue<T, Last = LastOf<T>>(
  callback: (backoff: ValueBackoff<Last, never>) => T | PromiseLike<T>,
  options: ValueOptions<T> & { initial: T },
): PolledValue<T, never>;
/**
 * Makes a value that keeps itself fresh while it has a subscriber. The callback returns the new
 * value, and one that differs resets the backoff. By default it starts at once, waits 1 s to 60 s,
 * and gives a call 30 s.
 *
 * The value's type comes from the callback. To type `backoff.last` too, name it: `pollValue<Job>(…)`.
 */
export function pollValue<T, Last = LastOf<T>>(
  callback: (backoff: ValueBackoff<Last>) => T | PromiseLike<T>,
  options?: ValueOptions<T>,
): PolledValue<T>;
export function pollValue(callback: unknown, given?: unknown): PolledValue<unknown> {
  const registry = registryIn(given);
  const { xb: _xb, equals = deepEqual, until, initial, ...options } = registry.check(given, RULES);
  return createValue({
    callback: callable(callback, 'callback'),
    equals,
    until,
    initial,
    registry,
    options,
  });
}
