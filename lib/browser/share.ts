import { refuse, text } from '../options/rules.js';
import type { PolledValue } from '../types.js';
import { expose, type OpenValue } from '../value/index.js';
import { Source, type Recipe } from '../value/source.js';
import { clone } from './cloning.js';
import { SharedSource } from './shared-source.js';

/**
 * Returns a value like `polled`, for which one tab polls and all get the result. Use it in place of
 * `polled`. Tabs share it if they give the same `name`, which must include the user's identity.
 * Where Web Locks or BroadcastChannel are missing, each tab polls for itself.
 */
export function shareAcrossTabs<T>(polled: PolledValue<T>, name: string): PolledValue<T> {
  const recipe =
    (polled as Partial<OpenValue<T>> | undefined)?._recipe ??
    refuse('polled', polled, 'a result of pollValue');
  text(name, 'name');
  // A server may have both APIs, but has no tabs.
  const canShare = globalThis.document && globalThis.BroadcastChannel && navigator.locks;
  if (!canShare) return expose(new Source(recipe));

  // The polling tab keeps a clone too, so that a value looks the same in every tab.
  const callback: Recipe<T>['callback'] = async (backoff) => {
    const value = await recipe.callback(backoff);
    return value === backoff.last ? value : clone(value, 'value');
  };
  // The 1 is the format of the messages: tabs that would not understand each other do not meet.
  return expose(new SharedSource({ ...recipe, callback }, `xb 1 ${name}`));
}
