// Says what the poller that backs off is doing.
import Xb, { type Snapshot } from 'xb';
import { show } from './dom.js';

/** A request that ends sooner than this would only make the words flicker. */
const SLOW_MS = 300;

const seconds = (ms: number): string => `${(ms / 1000).toFixed(1)} s`;

function describe(poller: Snapshot | undefined): [icon: string, words: string] {
  if (!poller) return ['■', 'Killed'];
  const { state, runningMs, dueInMs, failures } = poller;
  if (state === 'paused') return ['‖', 'Paused while away'];
  if (runningMs > SLOW_MS) return ['□', `No answer for ${seconds(runningMs)}`];
  if (failures) return ['✕', `Retry in ${seconds(dueInMs)}`];
  return ['●', `Next poll in ${seconds(dueInMs)}`];
}

export function showStatus(): void {
  const [icon, words] = describe(Xb.inspect('backoff'));
  show('status-icon', icon);
  show('status', words);
}
