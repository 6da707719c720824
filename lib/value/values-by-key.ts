import { callable, refuse } from '../options/rules.js';
import { CallbackTimer, setIn } from '../timers/timer.js';
import { sourceOf } from './poll-value.js';
import type { Pacing } from './store.js';
import type { PolledValue, ValuesByKey } from './types.js';

const KEEP_MS = 5 * 60_000;

interface Kept<Value> {
  value: Value;
  pacing: Pacing;
  /** Once cleared, it is given out no more. */
  isCleared: boolean;
  /** Starts the time after which it is forgotten, unless it is in use. */
  touch(): void;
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
  /** With those that have a successor but are still in use, which a later `clear` must reach too. */
  const all = new Set<Kept<Value>>();

  function add(name: string, value: Value): Kept<Value> {
    const source = sourceOf(value, "make's result");
    const { pacing } = source.store;
    const earlier = byKey.get(name)?.pacing;
    // A view that stays through a clear gets a new value, which must not call sooner than the old one may.
    if (earlier?.schedule) Object.assign(pacing, earlier, { schedule: { ...earlier.schedule } });
    const timer = new CallbackTimer(() => {
      all.delete(kept);
      if (byKey.get(name) === kept) byKey.delete(name);
    });
    const kept: Kept<Value> = {
      value,
      pacing,
      isCleared: false,
      touch() {
        all.add(kept);
        if (source.isInUse) timer.clear();
        else setIn(timer, kept.isCleared ? 0 : KEEP_MS, true);
      },
    };
    source.onUse = () => kept.touch();
    byKey.set(name, kept);
    return kept;
  }

  function get(key: Key): Value {
    if (typeof key !== 'string' && !Number.isFinite(key))
      refuse('key', key, 'a string or a number');
    let kept = byKey.get(`${key}`);
    if (!kept || kept.isCleared) kept = add(`${key}`, make(key));
    kept.touch();
    return kept.value;
  }

  function clear(): void {
    // This goes over a copy, since listeners may ask for new values.
    const old = Array.from(all);
    for (const kept of old) kept.isCleared = true;
    for (const kept of old) {
      kept.touch();
      kept.value.clear();
    }
  }

  return Object.assign(get, { clear });
}
