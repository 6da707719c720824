import { check, flag } from '../options/rules.js';
import { registryOf } from '../polling/xb.js';
import type { Registry } from '../types.js';
import { isHidden } from './page.js';

export interface AwayOptions {
  /** Pause while the page is hidden. Default true. */
  hidden?: boolean | undefined;
  /** Pause while the browser is offline. Default true. */
  offline?: boolean | undefined;
}

/**
 * Pauses a registry while the page is hidden or offline, and wakes its pollers on return.
 * Independent of `pauseAll`. Returns the function that undoes it.
 */
export function pauseWhenAway(xb: Registry, options?: AwayOptions): () => void {
  const registry = registryOf(xb, 'registry');
  const { hidden = true, offline = true } = check(options, { hidden: flag, offline: flag });
  if (typeof document === 'undefined') return () => {};

  // Only events count: some systems leave navigator.onLine false on a working network.
  let disconnected = false;
  let away = false;

  function update(event?: Event): void {
    if (event?.type === 'offline') disconnected = offline;
    // A page that shows again tries the network, in case it slept through the online event.
    else if (event?.type === 'online' || !isHidden()) disconnected = false;
    if (away === (disconnected || (hidden && isHidden()))) return;
    away = !away;
    if (!away) registry.byId.forEach((poller) => poller.catchUp());
    registry.setAllPaused(update, away);
  }

  function listen(method: 'addEventListener' | 'removeEventListener'): void {
    document[method]('visibilitychange', update);
    window[method]('online', update);
    window[method]('offline', update);
  }

  listen('addEventListener');
  update();
  return () => {
    listen('removeEventListener');
    registry.setAllPaused(update, false);
  };
}
