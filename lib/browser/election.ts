/**
 * Chooses the tab that polls, which is called the leader, with two Web Locks. The browser frees a
 * lock when its tab is closed or crashes.
 *
 *     every tab    ── waits for ──► the leader's lock
 *                                          ▲ steals
 *     visible tabs ── wait for ───► the visible lock's holder
 *
 * So a visible tab leads if there is one, and does not depend on a hidden one, which may be frozen,
 * to let go. If all are hidden, the leader stays. A tab that finds the leader stuck steals both.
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

export interface Candidacy {
  /** Takes the lead from a tab that does not answer. */
  seize(): void;
  withdraw(): void;
}

/**
 * Enters this tab, once it is `informed` of the state or has nobody to wait for. `onChange` is told
 * when it gains or loses the lead.
 */
export function elect(
  name: string,
  informed: Promise<void>,
  onChange: (leads: boolean) => void,
): Candidacy {
  const withdrawal = new AbortController();
  const { signal } = withdrawal;
  let leads = false;
  let hasVisibleLock = false;
  let freeLeader: (() => void) | undefined;
  let freeVisible: (() => void) | undefined;
  let greetingTimeout: Timer | undefined;

  function claimLead(steal = hasVisibleLock): void {
    freeLeader?.();
    freeLeader = lock(name, steal, (isHeld) => {
      if (!(leads = isHeld)) claimLead();
      onChange(leads);
    });
  }

  function claimVisible(steal: boolean): void {
    freeVisible?.();
    hasVisibleLock = false;
    if (isHidden()) return;
    freeVisible = lock(`visible ${name}`, steal, (isHeld) => {
      hasVisibleLock = isHeld;
      if (!isHeld) claimVisible(false);
      else if (!leads) claimLead();
    });
  }

  function enter(): void {
    greetingTimeout?.clear();
    document.addEventListener('visibilitychange', () => claimVisible(false), { signal });
    claimVisible(false);
    claimLead();
  }

  navigator.locks.query().then(
    ({ held }) => {
      if (signal.aborted) return;
      if (!held!.some((each) => each.name === name)) return enter();
      greetingTimeout = after(GREETING_MS, enter);
      void informed.then(() => greetingTimeout?.isSet() && enter());
    },
    // A sandboxed frame, or a site whose storage is blocked, may not use locks. It polls for itself.
    () => signal.aborted || onChange(true),
  );

  return {
    seize: () => (isHidden() ? claimLead(true) : claimVisible(true)),
    withdraw() {
      withdrawal.abort();
      greetingTimeout?.clear();
      freeVisible?.();
      freeLeader?.();
    },
  };
}
