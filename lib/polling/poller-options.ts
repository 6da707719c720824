/** What one poller is given of its own. In all else it follows its registry's settings. */
import type { Outcome } from '../call/call.js';
import { abortSignal, text, type Rules } from '../options/rules.js';
import { groupOrNone, POLL_RULES, startOrSnapshot } from '../options/timing.js';
import type { PollOptions } from '../options/timing.js';
import type { Schedule } from '../schedule/schedule.js';
import type { Snapshot } from '../types.js';

/** The options of `do`, once checked. */
export interface DoOptions extends PollOptions {
  id: string;
  group: string | null;
  signal: AbortSignal;
}

export const POLLER_RULES: Rules<DoOptions> = {
  ...POLL_RULES,
  start: startOrSnapshot,
  id: text,
  group: groupOrNone,
  signal: abortSignal,
};

export type State = Snapshot['state'] | 'killed';

/** What a poller tells its listener at each new state, due time or hold. */
export interface Transition {
  state: State;
  /** How the call ended, if that is what happened. */
  outcome: Outcome | undefined;
  /** A copy, whose hold includes that of the poller's group. */
  schedule: Schedule;
}

/** The listener is for what xb builds on pollers. It must not throw. */
export type PollerOptions = Partial<DoOptions & { listener: (event: Transition) => void }>;

export const NO_OPTIONS: PollerOptions = {};
