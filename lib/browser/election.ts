/**
 * Chooses the tab that polls, which is called the leader, with two Web Locks. The browser frees a
 * lock when its tab is closed or crashes.
 *
 *     every tab    ── waits for ──► the leader's lock
 *                                          ▲ steals
 *     visible tabs ── wait for ───► the visible lock's holder
 *
 * So a visible tab leads if there is one, and does not depend on a hidden one, which may be frozen,
 * to let go. If all are hidden, the leader stays.
 */
import { after, type Timer } from '../timers/timer.js';
import { isHidden } from './page.js';

/** How long a new tab waits for the leader's state before it may take over without it. */
const GREETING_MS = 750;

/** Asks for a lock. Returns the function that withdraws the request or frees the lock. */
function lock(name: string, steal: boolean, onChange: (isHeld: boolean) => void): () => void {
  const controller = new AbortController();
  const { signal } = controller;
  let isHeld = false;
  navigator.locks
    .request(name, steal ? { steal } : { signal }, () => {
      if (signal.aborted) return undefined;
      return new Promise((release) => {
        signal.addEventListener('abort', release);
        onChange((isHeld = true));
      });
    })
    .catch(() => isHeld && !signal.aborted && onChange(false));
  return () => controller.abort();
}

/**
 * Enters this tab, once it is `informed` of the state or has nobody to wait for. `onChange` is told
 * when it gains or loses the lead. Returns the function that withdraws it.
 */
export function elect(
  name: string,
  informed: Promise<void>,
  onChange: (leads: boolean) => void,
): () => void {
  let leads = false;
  let withdrawn = false;
  let hasVisibleLock = false;
  let freeLeader: (() => void) | undefined;
  let freeVisible: (() => void) | undefined;
  let greetingTimeout: Timer | undefined;

  function claim(): void {
    freeLeader?.();
    freeLeader = lock(name, hasVisibleLock, (isHeld) => {
      if (!(leads = isHeld)) claim();
      onChange(leads);
    });
  }

  function onVisibility(): void {
    freeVisible?.();
    hasVisibleLock = false;
    if (isHidden()) return;
    freeVisible = lock(`visible ${name}`, false, (isHeld) => {
      hasVisibleLock = isHeld;
      if (!leads) claim();
    });
  }

  function enter(): void {
    greetingTimeout?.clear();
    document.addEventListener('visibilitychange', onVisibility);
    onVisibility();
    claim();
  }

  navigator.locks.query().then(
    ({ held }) => {
      if (withdrawn) return;
      if (!held!.some((each) => each.name === name)) return enter();
      greetingTimeout = after(GREETING_MS, enter);
      void informed.then(() => greetingTimeout?.isSet() && enter());
    },
    // A sandboxed frame, or a site whose storage is blocked, may not use locks. It polls for itself.
    () => withdrawn || onChange(true),
  );

  return () => {
    withdrawn = true;
    greetingTimeout?.clear();
    document.removeEventListener('visibilitychange', onVisibility);
    freeVisible?.();
    freeLeader?.();
  };
}
