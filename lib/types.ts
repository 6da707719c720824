/** The public types. */

/** A number, or a decimal string as it comes from the environment or a data attribute. */
export type Numeric = number | string;

/**
 * A time with its unit, such as `'250ms'`, `'30s'`, `'5 min'`, `'1.5h'` or `'2 days'`. A bare number
 * is in milliseconds, unless `unit` says otherwise.
 */
export type Duration = number | string;

/** The unit of bare numbers: any word that a duration may end in. */
// `string & {}` allows for other cases and keeps the editor's suggestions.
export type Unit = 'ms' | 'seconds' | 'minutes' | 'hours' | 'days' | (string & {});

/** When the first call comes: after min, at once, or at a random point within min. */
export type Start = 'wait' | 'now' | 'spread';

/** Where a poller left off, as in a saved snapshot. */
export interface SavedStart {
  /** The delay that doubling goes on from. */
  delayMs: Numeric;
  /** The time until the first call. */
  dueInMs: Numeric;
  /** What is left of its own hold. */
  heldMs?: Numeric | undefined;
  /** What is left of its group's hold. */
  groupHeldMs?: Numeric | undefined;
}

export type Truthy<T> = Exclude<T, false | 0 | 0n | '' | null | undefined>;

/** What the callback of `retry` or `until` is handed. Destructure it, but do not spread it. */
export interface Attempt {
  /** 1 on the first call. In a poller it starts again after a reset or a wake. */
  readonly attempt: number;
  /** Aborted when the call is killed or runs out of time. Pass it to your I/O. */
  readonly signal: AbortSignal;
  /** Says that there was news or progress: the next wait is min. */
  readonly reset: () => void;
  /** Allows no call for `ms` from now, whatever else asks for one. 0, `null` and `undefined` do nothing. */
  readonly holdMs: (ms: Numeric | null | undefined) => void;
}

/** What a poller's callback is handed. Destructure it, but do not spread it. */
export interface Backoff extends Attempt {
  /** The poller's id. */
  readonly id: string;
  /** Says that there is more: the next call comes right after this one. If this one fails, it counts as a reset. */
  readonly wake: () => void;
  /** Like `holdMs`, for every poller of this one's group. Without a group it is `holdMs`. */
  readonly holdGroupMs: (ms: Numeric | undefined) => void;
  /** Stops this poller at once and for good. */
  readonly kill: () => void;
}

/** One poll. If it returns a promise, the next wait starts when that settles. */
export type Callback = (backoff: Backoff) => unknown;

/** What `onCall` is told of a call that has ended. */
export interface CallReport {
  /** The poller's id. `undefined` in `retry` and `until`. */
  id: string | undefined;
  /** The poller's group, if it has one. */
  group: string | undefined;
  /** The `attempt` that the call was handed. */
  attempt: number;
  /** Whether it threw, rejected or timed out. The abort that a kill caused is no failure. */
  failed: boolean;
  /** What it failed with. */
  error: unknown;
  /** What it returned or resolved with. */
  value: unknown;
  /** How long it ran. */
  durationMs: number;
  /** How long after it was due it began, waiting for limits included. */
  lateMs: number;
  /** Until the next call is due, jitter and holds included. `undefined` if none follows. */
  waitMs: number | undefined;
}

export type OnCall = (report: CallReport) => unknown;

/** The shape of a backoff. The defaults given are those of `do`. */
export interface TimingOptions {
  /** The first and shortest wait. Default 2 ms. */
  min?: Duration | undefined;
  /** The longest wait, which may be `Infinity`. Default 1 s, or ten times a min that reaches that. */
  max?: Duration | undefined;
  /** The unit of the bare numbers beside it. By default the registry's, or else `'ms'`. */
  unit?: Unit | undefined;
  /** How much each wait grows: 1 or more. Default 2. */
  factor?: Numeric | undefined;
  /** How far waits are spread at random, from 0 to 1. They stay within min and max. Default 0. */
  jitter?: Numeric | undefined;
  /** A call that lasts this long is aborted, and fails with a `TimeoutError`. Default none. */
  timeout?: Duration | undefined;
}

interface PollOptions extends TimingOptions {
  /** Whether the process may exit while this waits. Default false. */
  unref?: boolean | 'true' | 'false' | undefined;
  /** Gets what the callback throws or rejects with. Default `console.error`. */
  onError?: ((error: unknown, backoff: Backoff) => unknown) | undefined;
  /** Told of every call that has ended, once the next wait is set. A registry's and a poller's both run. */
  onCall?: OnCall | undefined;
}

/** Limits on the calls of a registry or of a group. */
export interface Limits {
  /** The most calls that run at once. Default unlimited. */
  concurrency?: Numeric | undefined;
  /** The most calls that start in a second, evenly spaced. 0.2 is one every 5 s. Default unlimited. */
  rate?: Numeric | undefined;
}

/** The settings of a registry, for `init` and `createXb`. */
export interface Settings extends PollOptions, Limits {
  /** When a poller's first call comes. Default `'wait'`, which is after min. */
  start?: Start | undefined;
  /** The limits that each group has for itself, or a function from a group's name to them. Default none. */
  groups?: Limits | ((group: string) => Limits | undefined) | undefined;
}

/** The options of one poller. What is not given comes from its registry. */
export interface Options extends PollOptions {
  /** When the first call comes, or a saved snapshot to go on from. Default `'wait'`, which is after min. */
  start?: Start | SavedStart | undefined;
  /** Your own id: any non-empty string that is not live. By default xb makes one. */
  id?: string | undefined;
  /** Any non-empty string, such as a host. The pollers of a group share its limits and holds. */
  group?: string | null | undefined;
  /** Aborting it kills the poller. */
  signal?: AbortSignal | undefined;
}

/** What `update` changes. What is not given stays as it is. */
export interface Changes extends TimingOptions {
  /** The group to move to, or `null` for none. */
  group?: string | null | undefined;
}

/** The options of `close`. */
export interface CloseOptions {
  /** How long running calls may go on before they are aborted. Default no limit. */
  deadline?: Duration | undefined;
  /** The unit of the deadline. By default that of the settings. */
  unit?: Unit | undefined;
}

/** A poller at one moment. */
export interface Snapshot {
  /** The poller's id. */
  id: string;
  /** Its group, if it has one. */
  group: string | undefined;
  /** A poller is `'queued'` when it is due but a limit keeps it waiting. */
  state: 'waiting' | 'queued' | 'running' | 'paused';
  /** The delay that the backoff has reached, before jitter and holds. */
  delayMs: number;
  /** Until the next call is due. 0 if it is overdue. During a call, what is left of any hold. */
  dueInMs: number;
  /** What is left of its own hold. */
  heldMs: number;
  /** What is left of its group's hold. */
  groupHeldMs: number;
  /** How long the running call has lasted, to within a few milliseconds. 0 if none runs. */
  runningMs: number;
  /** How many calls have started. */
  calls: number;
  /** How many calls in a row have failed. */
  failures: number;
  /** The latest error. A success does not clear it. */
  lastError: unknown;
}

/** A set of pollers with shared settings. Its methods work detached. Those that take an id tell whether it was live. */
export interface Registry {
  /** Merges into the settings, which running pollers follow from their next wait. */
  init: (settings?: Settings) => void;
  /** Starts a poller and returns its id. The wait doubles from min to max until `backoff.reset()`. */
  do: (callback: Callback, options?: Options) => string;
  /** Stops a poller at once and for good, and aborts its running call. */
  kill: (id: string | undefined) => boolean;
  /** Says that there was news: the next call comes within min. */
  reset: (id: string | undefined) => boolean;
  /** Calls at once, or right after the running call. The wait after that is min. */
  wake: (id: string | undefined) => boolean;
  /** Changes one poller's group or timing, the wait in progress included. Bad options throw. */
  update: (id: string | undefined, changes: Changes) => boolean;
  /** Allows the poller no call until `resume`. A running call goes on. */
  pause: (id: string | undefined) => boolean;
  /** Undoes `pause`. The call comes when it was due, or at once if that has passed. */
  resume: (id: string | undefined) => boolean;
  /** Pauses the whole registry, with pollers started meanwhile. Independent of `pause`. */
  pauseAll: () => void;
  /** Undoes `pauseAll`. */
  resumeAll: () => void;
  /** Kills every poller. */
  killAll: () => void;
  /** Resolves when no call is running. */
  idle: () => Promise<void>;
  /**
   * Shuts down: starts no more calls, lets running ones finish until the deadline, and kills every
   * poller. Resolves with the number of calls that it aborted. It can serve as a signal's listener.
   */
  close: (
    options?: CloseOptions | `SIG${string}` | { type: string; target: unknown },
  ) => Promise<number>;
  /** A snapshot of one poller, or `undefined` if its id is not live. */
  inspect: (id: string | undefined) => Snapshot | undefined;
  /** A snapshot of every poller. */
  list: () => Snapshot[];
}

/** The options of `retry` and `until`. */
export interface RetryOptions extends TimingOptions {
  /** The first and shortest wait. Default 100 ms. */
  min?: Duration | undefined;
  /** The longest wait, which may be `Infinity`. Default 10 s, or ten times a min that reaches that. */
  max?: Duration | undefined;
  /** The most time for one call. For the time in all, use `deadline`. Default none. */
  timeout?: Duration | undefined;
  /** When the first call comes. Default `'now'`; `'wait'` is after min. */
  start?: Start | undefined;
  /** How far waits are spread at random, from 0 to 1. They stay within min and max. Default 0.5. */
  jitter?: Numeric | undefined;
  /** The most calls in all. Default 10 for a `retry` with no deadline, and otherwise unlimited. */
  attempts?: Numeric | undefined;
  /** The most time in all. The last wait is cut short so that one more call fits. Default none. */
  deadline?: Duration | undefined;
  /** Aborting it rejects at once, with its reason. */
  signal?: AbortSignal | undefined;
  /** Whether the process may exit while this waits. Default false. */
  unref?: boolean | 'true' | 'false' | undefined;
  /** Whether to go on after an error. It may be async. By default `retry` does and `until` does not. */
  retryIf?: ((error: unknown) => unknown) | undefined;
  /** Told of each failure. By default nothing is logged. */
  onError?: ((error: unknown, attempt: Attempt) => unknown) | undefined;
  /** Told of every call that has ended, once the next wait is set. */
  onCall?: OnCall | undefined;
}

/** The options of `makeBackoffMachine`. Bare numbers are milliseconds. */
export interface MachineOptions {
  /** The first and shortest wait. Default 100 ms. */
  firstDuration?: Duration | undefined;
  /** The longest wait. Default 10 s, or ten times a first wait that reaches that. */
  durationCeiling?: Duration | undefined;
  /** How far waits are spread at random, from 0 to 1. Default 0. */
  jitter?: Numeric | undefined;
  /** Aborting it rejects the wait at once, with its reason. */
  signal?: AbortSignal | undefined;
  /** This many waits resolve, and later ones reject with a `GiveUpError`. Default no limit. */
  maxCallsBeforeReject?: Numeric | null | undefined;
  /** A wait that begins at or past this rejects with a `GiveUpError`. Default no limit. */
  maxTimeElapsedBeforeReject?: Duration | null | undefined;
}

/** The waits of one hand-written retry loop. Its methods work detached. */
export interface BackoffMachine {
  /** Waits for the next delay. Rejects only for an abort or a limit that was asked for. */
  wait: () => Promise<void>;
  /** Resolves a pending wait at once, and makes the machine as new. */
  reset: () => void;
  /** How many waits have run to their end. */
  waitsCompleted: () => number;
  /** The time since the first wait began, or 0 before it. Only a reset lowers it. */
  elapsedMs: () => number;
}
