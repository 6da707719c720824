import { callable, refuse } from '../options/rules.js';
import { CallbackTimer, clock } from '../timers/timer.js';
import { sourceOf } from './poll-value.js';
import type { PolledValue, ValuesByKey } from './types.js';

const KEEP_MS = 5 * 60_000;

interface Kept<Value> {
  value: Value;
  /** Starts the time after which it is forgotten, unless it is in use. */
  keepFor(ms: number): void;
}

/**
 * Gives a function from a key to the value that `make` returned for it, so that all views of one
 * thing share a poller. A value that is unused for five minutes is forgotten.
 */
export function valuesByKey<Key extends string | number, Value extends PolledValue<unknown>>(
  make: (key: Key) => Value,
): ValuesByKey<Key, Value> {
  callable(make, 'make');
  const byKey = new Map<string, Kept<Value>>();
  /** With those that are forgotten but still in use, which a later `clear` must reach too. */
  const all = new Set<Kept<Value>>();

  function add(name: string, value: Value): Kept<Value> {
    const source = sourceOf(value, "make's result");
    const timer = new CallbackTimer(() => {
      all.delete(kept);
      if (byKey.get(name) === kept) byKey.delete(name);
    });
    const kept: Kept<Value> = {
      value,
      keepFor(ms) {
        all.add(kept);
        if (source.isInUse) timer.clear();
        else timer.set(clock() + ms, clock(), true);
      },
    };
    source.onUse = () => kept.keepFor(byKey.get(name) === kept ? KEEP_MS : 0);
    byKey.set(name, kept);
    return kept;
  }

  function get(key: Key): Value {
    if (typeof key !== 'string' && !Number.isFinite(key))
      refuse('key', key, 'a string or a number');
    const kept = byKey.get(`${key}`) ?? add(`${key}`, make(key));
    kept.keepFor(KEEP_MS);
    return kept.value;
  }

  function clear(): void {
    byKey.clear();
    // This goes over a copy, since listeners may ask for new values.
    for (const kept of Array.from(all)) {
      kept.keepFor(0);
      kept.value.clear();
    }
  }

  return Object.assign(get, { clear });
}
