import { text } from '../options/rules.js';
import type { ValueConfig } from '../value/driver.js';
import { createValue, sourceOf } from '../value/poll-value.js';
import type { PolledValue } from '../value/types.js';
import { clone } from './cloning.js';
import { TabDriver } from './tab-driver.js';

/**
 * Returns a value like `polled`, for which one tab polls and all get the result. Use it in place of
 * `polled`. Tabs share it if they give the same `name`, which must include the user's identity.
 * Where Web Locks or BroadcastChannel are missing, each tab polls for itself.
 */
export function shareAcrossTabs<T, Empty = undefined>(
  polled: PolledValue<T, Empty>,
  name: string,
): PolledValue<T, Empty> {
  const { config } = sourceOf(polled, 'polled');
  text(name, 'name');
  // A server may have both APIs, but has no tabs.
  const canShare = globalThis.document && globalThis.BroadcastChannel && navigator.locks;
  if (!canShare) return createValue(config) as PolledValue<T, Empty>;

  // The polling tab keeps a clone too, so that a value looks the same in every tab.
  const callback: ValueConfig<T>['callback'] = async (backoff) => {
    const value = await config.callback(backoff);
    return value === backoff.last ? value : clone(value, 'value');
  };
  // The 2 is the format of the messages: tabs that would not understand each other do not meet.
  return createValue(
    config,
    (store, publish) => new TabDriver(`xb 2 ${name}`, { ...config, callback }, store, publish),
  ) as PolledValue<T, Empty>;
}
