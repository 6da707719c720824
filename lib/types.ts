/** The public types. */

/** A number, or a decimal string as it comes from the environment or a data attribute. */
export type Numeric = number | string;

/** Milliseconds or seconds, in any letter case. */
// `string & {}` allows for other cases and keeps the editor's suggestions.
export type Unit = 'ms' | 'millis' | 'milliseconds' | 's' | 'secs' | 'seconds' | (string & {});

/** When the first call comes: after min, at once, or at a random point within min. */
export type Start = 'wait' | 'now' | 'spread';

/** Where a poller left off, as in a saved snapshot. */
export interface SavedStart {
  /** The delay that doubling goes on from. */
  delayMs: Numeric;
  /** The time until the first call. */
  dueInMs: Numeric;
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
  /** Says that there is more: the next call comes right after this one. */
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
  /** The first and shortest wait. Default 2. */
  min?: Numeric | undefined;
  /** The longest wait, which may be `Infinity`. Default 1000. */
  max?: Numeric | undefined;
  /** The unit of the durations beside it. By default the registry's, or else `'ms'`. */
  unit?: Unit | undefined;
  /** How much each wait grows: 1 or more. Default 2. */
  factor?: Numeric | undefined;
  /** How far waits are spread at random, from 0 to 1. They stay within min and max. Default 0. */
  jitter?: Numeric | undefined;
  /** A call that lasts this long is aborted, and fails with a `TimeoutError`. Default none. */
  timeout?: Numeric | undefined;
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
  group?: string | undefined;
  /** Aborting it kills the poller. */
  signal?: AbortSignal | undefined;
}

/** The options of `close`. */
export interface CloseOptions {
  /** How long running calls may go on before they are aborted. Default no limit. */
  deadline?: Numeric | undefined;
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
  /** Changes one poller's timing, the wait in progress included. Bad options throw. */
  update: (id: string | undefined, timing: TimingOptions) => boolean;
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
  /** Shuts down: starts no more calls, lets running ones finish until the deadline, and kills every poller. */
  close: (options?: CloseOptions) => Promise<void>;
  /** A snapshot of one poller, or `undefined` if its id is not live. */
  inspect: (id: string | undefined) => Snapshot | undefined;
  /** A snapshot of every poller. */
  list: () => Snapshot[];
}

/** The options of `retry` and `until`. */
export interface RetryOptions extends TimingOptions {
  /** The first and shortest wait. Default 100 ms. */
  min?: Numeric | undefined;
  /** The longest wait, which may be `Infinity`. Default 10 s. */
  max?: Numeric | undefined;
  /** The unit of the durations beside it. Default `'ms'`. */
  unit?: Unit | undefined;
  /** How far waits are spread at random, from 0 to 1. They stay within min and max. Default 0.5. */
  jitter?: Numeric | undefined;
  /** The most calls in all. Default 10 for a `retry` with no deadline, and otherwise unlimited. */
  attempts?: Numeric | undefined;
  /** The most time in all. The last wait is cut short so that one more call fits. Default none. */
  deadline?: Numeric | undefined;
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

/** The options of `makeBackoffMachine`. All durations are in milliseconds. */
export interface MachineOptions {
  /** The first and shortest wait. Default 100. */
  firstDuration?: Numeric | undefined;
  /** The longest wait. Default 10000. */
  durationCeiling?: Numeric | undefined;
  /** How far waits are spread at random, from 0 to 1. Default 0. */
  jitter?: Numeric | undefined;
  /** Aborting it rejects the wait at once, with its reason. */
  signal?: AbortSignal | undefined;
  /** This many waits resolve, and later ones reject with a `GiveUpError`. Default no limit. */
  maxCallsBeforeReject?: Numeric | null | undefined;
  /** A wait that begins at or past this rejects with a `GiveUpError`. Default no limit. */
  maxTimeElapsedBeforeReject?: Numeric | null | undefined;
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

/** What the callback of `pollValue` is handed. Destructure it, but do not spread it. */
export interface ValueBackoff<T> extends Backoff {
  /** The value so far, or `undefined` before the first. Do not change it: return a new one. */
  readonly last: T | undefined;
}

/** The options of `pollValue`. What is not given comes from its registry. */
export interface ValueOptions<T> extends Options {
  /** The first and shortest wait. Default 1 s. */
  min?: Numeric | undefined;
  /** The longest wait, which may be `Infinity`. Default 60 s. */
  max?: Numeric | undefined;
  /** How far waits are spread at random, from 0 to 1. They stay within min and max. Default 0.5. */
  jitter?: Numeric | undefined;
  /** A call that lasts this long is aborted, and fails with a `TimeoutError`. Default 30 s. */
  timeout?: Numeric | undefined;
  /** When the first call comes, counted from the first subscriber. Default `'now'`. */
  start?: Start | SavedStart | undefined;
  /** The registry to poll in. Default `Xb`. */
  xb?: Registry | undefined;
  /** Whether a new value is no news. By default arrays, plain objects and dates are compared deeply. */
  equals?: ((last: T, next: T) => boolean | PromiseLike<boolean>) | undefined;
  /** Ends the polling for good at the first value that it accepts. By default nothing does. */
  until?: ((value: T) => unknown) | undefined;
}

/** A polled value at one moment. */
export interface ValueState<T> {
  /** The latest value, or `undefined` before the first. A failure keeps it. */
  readonly value: T | undefined;
  /** What the last call failed with. A success clears it. */
  readonly error: unknown;
  /** Whether a call is running. */
  readonly running: boolean;
  /** Whether polling has ended for good, by `until` or by a kill. */
  readonly done: boolean;
  /** When a call last succeeded, with news or without, in epoch milliseconds. */
  readonly updatedAt: number | undefined;
  /** When the next call is due, in epoch milliseconds. `undefined` unless it is waiting for one. */
  readonly nextCallAt: number | undefined;
}

/**
 * A value that keeps itself fresh while it has a subscriber. Its methods work detached.
 * `for await` subscribes, and gives the first value and each change.
 */
export interface PolledValue<T> extends AsyncIterable<T> {
  /** The state, which is the same object until something changes. It starts no call. */
  get: () => ValueState<T>;
  /** Calls `listener` with the state at once and at each change. Returns the function that undoes it. */
  subscribe: (listener: (state: ValueState<T>) => unknown) => () => void;
  /** Gives the value from a call that starts after this, or rejects with that call's error. */
  refresh: () => Promise<T>;
}
