import type { ConnectionOptions, WorkerOptions } from 'bullmq';
import { log, notify } from '../call/report.js';
import { callable, text, type Rules } from '../options/rules.js';
import { checkTiming, inMs, NETWORK_DEFAULTS, POLL_RULES, resolve } from '../options/settings.js';
import type { PollSettings } from '../options/settings.js';
import type { Backoff, Numeric, Start, TimingOptions } from '../types.js';
import { checkData } from './data.js';
import {
  created,
  killed,
  reset,
  snapshot,
  woken,
  type Entry,
  type FleetSnapshot,
} from './entry.js';
import { checkConnection, checkName, checkWorkOptions } from './options.js';
import type { Change, FleetContext } from './run.js';
import { Store } from './store.js';
import { startWorker, type FleetWorker } from './worker.js';

export interface FleetOptions extends TimingOptions {
  /** A `redis:` URL, or what BullMQ takes: `{ host, port }` or a client. */
  connection: ConnectionOptions | string | URL;
  start?: Start | undefined;
  /** Gets failed calls, and trouble with Redis, which comes without a `backoff`. */
  onError?: ((error: unknown, backoff: Backoff | undefined) => unknown) | undefined;
}

export interface WorkOptions {
  /** The most calls that this worker runs at once. Default 50. */
  concurrency?: Numeric | undefined;
  /** Passed to BullMQ's `Worker`. */
  worker?: Partial<WorkerOptions> | undefined;
}

/** Methods work detached. Those that take an id tell whether it was live. */
export interface Fleet<Data = unknown> {
  /** Makes this process run the fleet's pollers. */
  work: (callback: (backoff: Backoff, data: Data) => unknown, options?: WorkOptions) => void;
  /** Starts a poller. False, with nothing changed, if that id is polled already. */
  do: (
    id: string,
    ...data: undefined extends Data ? [data?: Data] : [data: Data]
  ) => Promise<boolean>;
  reset: (id: string) => Promise<boolean>;
  wake: (id: string) => Promise<boolean>;
  kill: (id: string) => Promise<boolean>;
  inspect: (id: string) => Promise<FleetSnapshot | undefined>;
  /** This process leaves, once its running calls have ended. The pollers stay. */
  close: () => Promise<void>;
}

const { unref: _unref, ...SHARED_RULES } = POLL_RULES;
const RULES: Rules<Omit<PollSettings, 'unref'> & { connection: ConnectionOptions }> = {
  ...SHARED_RULES,
  connection: checkConnection,
};

const DEFAULTS: PollSettings = { ...NETWORK_DEFAULTS, start: 'spread' };

/** Trouble with Redis is reported at most this often. While it lasts, every request meets it. */
const REPORT_GAP_MS = 500;

/** Joins the pollers that processes share under `name`, and that outlive them all. */
// oxlint-disable-next-line no-explicit-any -- as in BullMQ, data is untyped unless a type is given
export function createFleet<Data = any>(name: string, options: FleetOptions): Fleet<Data> {
  const { connection: given, ...timing } = checkTiming(options, RULES);
  const connection = checkConnection(given, 'connection');
  checkName(name, connection);
  const settings = resolve(DEFAULTS, inMs(timing));
  const store = new Store(name, connection, onError);
  const workers: FleetWorker[] = [];
  const commands = new Set<Promise<unknown>>();
  let closing: Promise<void> | undefined;
  let closed = false;
  let reportedAt = -Infinity;

  function onError(error: unknown): void {
    if (performance.now() - reportedAt < REPORT_GAP_MS) return;
    reportedAt = performance.now();
    notify(settings.onError ?? log, error, undefined as never);
  }

  /** Keeps `close` from cutting a command off. */
  async function command<T>(send: () => Promise<T>): Promise<T> {
    if (closed) throw new Error(`xb: the fleet ${name} is closed`);
    const pending = send();
    commands.add(pending);
    return pending.finally(() => commands.delete(pending));
  }

  function steer(id: string, change: Change, count?: 'resets' | 'wakes'): Promise<boolean> {
    return command(async () => {
      if (typeof id !== 'string') return false;
      let first: Entry | undefined;
      let live = false;
      const stored = await store.update(id, (entry, now) => {
        live = !entry.killed;
        if (!live) return undefined;
        first ??= entry;
        // If another's like request landed first, it serves for this one, so a crowd does not contend.
        return count && entry[count] > first[count] ? undefined : change(entry, now);
      });
      return live && !!stored;
    });
  }

  const context: FleetContext = {
    settings,
    store,
    send: (id, change) => void command(() => store.update(id, change)).catch(onError),
  };

  return {
    work(callback, workOptions) {
      callable(callback, 'callback');
      const workerOptions = checkWorkOptions(workOptions, connection);
      checkName(name, workerOptions.connection);
      if (closing) throw new Error(`xb: the fleet ${name} is closed`);
      workers.push(startWorker(name, context, callback, workerOptions, onError));
    },
    do: (id: string, data?: Data) =>
      command(() => {
        text(id, 'id');
        const copy = checkData(data);
        return store.add((now) => created(id, copy, settings, now));
      }),
    reset: (id) => steer(id, (entry, now) => reset(entry, settings, now), 'resets'),
    wake: (id) => steer(id, woken, 'wakes'),
    kill: (id) => steer(id, killed),
    inspect: (id) =>
      command(async () => {
        const entry = typeof id === 'string' ? await store.read(id) : undefined;
        return entry && snapshot(entry, await store.isRunning(id), settings, store.clock.now());
      }),
    close: () =>
      (closing ??= (async () => {
        await Promise.all(workers.map((worker) => worker.drain()));
        closed = true;
        const [answering] = await Promise.all([store.isAnswering(), Promise.allSettled(commands)]);
        await Promise.all(workers.map((worker) => worker.close(answering)));
        await store.close(answering);
      })()),
  };
}
