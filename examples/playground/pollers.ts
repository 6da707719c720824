// Two pollers ask the same feed. One backs off. The other always waits min, so what it spends and
// how late it sees news are measured, through the same slow answers, failures and pauses.
import Xb, { type Backoff, type CallReport } from 'xb';
import { pauseWhenAway } from 'xb/browser';
import { fetchVersion } from './feed.js';
import { recordBackoff, recordFixed, recordRequest, recordStart } from './record.js';

export interface Timing {
  min: number;
  max: number;
  jitter: number;
}

let timing: Timing;
let knownVersion = 0;

// Failures are drawn, so they need no logging.
Xb.init({ timeout: '3s', onError: () => {} });
pauseWhenAway(Xb);

async function pollWithBackoff({ signal, reset }: Backoff): Promise<number> {
  recordRequest('backoff');
  const version = await fetchVersion(signal);
  if (version !== knownVersion) reset();
  knownVersion = version;
  return version;
}

function pollAtFixedRate({ signal }: Backoff): Promise<number> {
  recordRequest('fixed');
  return fetchVersion(signal);
}

/** Applies at once, to the waits in progress too. */
export function setTiming(next: Timing): void {
  timing = next;
  Xb.update('backoff', timing);
  Xb.update('fixed', { min: timing.min, max: timing.min });
}

/** Starts both pollers, and calls `onRecord` after each of their requests. */
export function startPollers(onRecord: () => void): void {
  function onCall(report: CallReport): void {
    // No wait follows a call that a kill cut short, and it has no outcome to record.
    if (report.waitMs === undefined) return;
    if (report.id === 'backoff') recordBackoff(report);
    else recordFixed(report);
    onRecord();
  }

  recordStart();
  Xb.do(pollWithBackoff, { id: 'backoff', ...timing, onCall });
  Xb.do(pollAtFixedRate, { id: 'fixed', min: timing.min, max: timing.min, onCall });
}
