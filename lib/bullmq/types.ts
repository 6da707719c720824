/** The public types of `xb/bullmq`. */
import type { ConnectionOptions, WorkerOptions } from 'bullmq';
import type { Backoff, Limits, Numeric, OnCall, SavedStart } from '../types.js';
import type { Duration, Registry, Snapshot, Start, TimingOptions } from '../types.js';

/** The limits of one group, across all workers. */
export type FleetLimits = Pick<Limits, 'rate'>;

/** The options of `createFleet`. Timing defaults to a min of 1 s, a max of 60 s and a jitter of 0.5. */
export interface FleetOptions extends TimingOptions {
  /** A `redis:` URL, or what BullMQ takes: `{ host, port }` or a client. */
  connection: ConnectionOptions | string | URL;
  /** When a poller's first call comes. Default `'spread'`, which is at a random point within min. */
  start?: Start | undefined;
  /** The limits that each group has for itself, or a function from a group's name to them. Default none. */
  groups?: FleetLimits | ((group: string) => FleetLimits | undefined) | undefined;
  /** Gets failed calls, and trouble with Redis, which comes without a `backoff`. Default `console.error`. */
  onError?: ((error: unknown, backoff: FleetBackoff | undefined) => unknown) | undefined;
  /** Told of every call that has ended in this process, once the next wait is stored. */
  onCall?: OnCall | undefined;
}

/** The options of one poller. What is not given comes from its fleet. */
export interface FleetPollerOptions extends TimingOptions {
  /** When the first call comes, or a saved snapshot to go on from. */
  start?: Start | SavedStart | undefined;
  /** Any non-empty string, such as a host. The pollers of a group share its rate and holds. */
  group?: string | null | undefined;
}

/** What `update` changes. What is not given stays as it is. */
export interface FleetChanges<Data = unknown> extends TimingOptions {
  /** Takes the place of the poller's data, from its next call. */
  data?: Data | undefined;
  /** The group to move to, or `null` for none. */
  group?: string | null | undefined;
}

type LockTimes = 'lockDuration' | 'stalledInterval';
type WorkerChanges = Partial<Omit<WorkerOptions, LockTimes> & Record<LockTimes, Duration>>;

/** The options of `work`. */
export interface WorkOptions {
  /** The most calls that this worker runs at once. Default 50. */
  concurrency?: Numeric | undefined;
  /** Passed to BullMQ's `Worker`. */
  worker?: WorkerChanges | undefined;
}

/** What a fleet's callback is handed. Destructure it, but do not spread it. */
export interface FleetBackoff<Saved = unknown> extends Backoff {
  /** What an earlier call of this poller saved last, or `undefined`. */
  readonly saved: Saved | undefined;
  /** Keeps plain JSON for later calls. It is stored when this call ends, unless by a timeout. */
  readonly save: (value: Saved | undefined) => void;
}

/** What is stored of an error. */
export interface Failure {
  name: string;
  message: string;
}

/** A fleet's poller at one moment. */
export interface FleetSnapshot<Data = unknown> extends Snapshot {
  /** The data that it was started or last updated with. */
  data: Data;
  /** The latest error. A success does not clear it. */
  lastError: Failure | undefined;
}

/** Pollers that processes share. Methods work detached. Those that take an id tell whether it was live. */
export interface Fleet<Data = unknown, Saved = unknown> {
  /** Makes this process run the fleet's pollers. */
  work: (
    callback: (backoff: FleetBackoff<Saved>, data: Data) => unknown,
    options?: WorkOptions,
  ) => void;
  /** Starts a poller. False, with nothing changed, if that id is polled already. */
  do: (
    id: string,
    ...rest: undefined extends Data
      ? [data?: Data, options?: FleetPollerOptions]
      : [data: Data, options?: FleetPollerOptions]
  ) => Promise<boolean>;
  /** Changes a poller's data, group or timing, the wait in progress included. */
  update: (id: string, changes: FleetChanges<Data>) => Promise<boolean>;
  /** Says that there was news: the next call comes within min. */
  reset: (id: string) => Promise<boolean>;
  /** Calls at once, or right after the running call. The wait after that is min. */
  wake: (id: string) => Promise<boolean>;
  /** Stops a poller for good, and aborts its running call. */
  kill: (id: string) => Promise<boolean>;
  /** A snapshot of one poller, or `undefined` if its id is not live. */
  inspect: (id: string) => Promise<FleetSnapshot<Data> | undefined>;
  /** Snapshots in no order. Each poller that lives throughout comes at least once. */
  list: () => AsyncIterableIterator<FleetSnapshot<Data>>;
  /** This process leaves, once its running calls have ended or by the deadline. Resolves with the calls aborted. */
  close: Registry['close'];
}
