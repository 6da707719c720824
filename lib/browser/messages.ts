/** What tabs send each other. Times are epoch milliseconds, since each tab has a clock of its own. */
import type { Schedule } from '../schedule/schedule.js';
import type { ValueState } from '../value/types.js';
import type { PackedError } from './cloning.js';

/** How new a tab's knowledge is. Neither time ever goes down, even if the clock does. */
export interface Version {
  /** When the last call that ended began, or the last write, if that is later. */
  asOf: number;
  /** When the value was last set or cleared. */
  writtenAt: number;
}

/** All that a tab needs to show the value and to take over. The leader sends it at each change. */
export interface Update<T> extends Version {
  type: 'update';
  state: ValueState<T> & { error: PackedError };
  /** Each message brings a new copy of the value, so this tells whether it has changed. */
  valueId: string | undefined;
  schedule: Schedule | undefined;
  /** The ids of the refreshes that the leader has yet to answer, and of those that its last call did. */
  pending: string[];
  answered: string[];
}

/** A `set`, or with no `valueId` a `clear`. Any tab may send it. */
export interface Write<T> {
  type: 'write';
  writtenAt: number;
  valueId: string | undefined;
  value: T | undefined;
}

/** Asks the leader for an update, and to answer the refreshes with these ids. */
export interface UpdateRequest {
  type: 'request';
  refreshIds: string[];
}

/** Asks a silent leader to show that it can still poll. */
export interface Ping {
  type: 'ping';
}

export type Message<T> = Update<T> | Write<T> | UpdateRequest | Ping;

/**
 * Whether a tab takes an update for its own state. Around a change of leader, one may come from a
 * tab that knows less, or reach a leader that knows less.
 */
export function supersedes<T>(
  update: Update<T>,
  ours: Version,
  isDone: boolean,
  leads: boolean,
): boolean {
  // Its sender has yet to hear of our last write, and knows nothing newer.
  if (update.writtenAt < ours.writtenAt && update.asOf <= ours.writtenAt) return false;
  // What `until` has ended in one tab ends in all, and only a write undoes that.
  if (update.state.done !== isDone) return update.state.done || update.writtenAt > ours.writtenAt;
  return update.asOf > ours.asOf || (update.asOf === ours.asOf && !leads);
}

/** A copy of a schedule, with its times moved by `ms`. */
export function shifted(schedule: Schedule | undefined, ms: number): Schedule | undefined {
  if (!schedule) return undefined;
  const { since, due, heldUntil } = schedule;
  return { ...schedule, since: since + ms, due: due + ms, heldUntil: heldUntil + ms };
}
