import { setTimeout as sleep } from 'node:timers/promises';
import type { Job, Worker, WorkerOptions } from 'bullmq';
import { isDemoted, reconnect, REST_MS } from './connection.js';
import { checkVersion, scattered, type Change, type Entry, type Stored } from './entry.js';
import { FleetCall, type FleetCallback, type FleetContext } from './fleet-call.js';
import type { Turn } from './groups.js';
import { workerBackend } from './internals.js';
import bullmq from './peer.cjs';

/** Tells BullMQ that the job has been dealt with. Any other error would fail it for good. */
const DELAYED = new bullmq.DelayedError();

export interface FleetWorker {
  /** Starts no more calls, and resolves when the running ones have ended. */
  drain(): Promise<void>;
  /** Aborts the running calls, and gives their pollers to other workers. Returns how many. */
  handBack(): number;
  /** Resolves when it has put back the jobs that it has. */
  settle(): Promise<unknown>;
  /** Unless gracefully, calls whose results are not stored yet are taken over and repeated. */
  close(gracefully: boolean): Promise<void>;
}

/** Stands in for the callback of a poller that is not called again at once. */
function failForTakeover(): never {
  throw new Error(
    'xb: the worker died or lost its lock during this call, and during the one before',
  );
}

export function startWorker(
  name: string,
  fleet: FleetContext,
  callback: FleetCallback,
  options: WorkerOptions,
  onError: (error: unknown) => void,
): FleetWorker {
  const { redis, groups, store } = fleet;
  const polls = new Set<Promise<void>>();
  const running = new Map<FleetCall, Promise<void>>();
  let stopping = false;
  const mayCall = (): boolean => !stopping && redis.connection.isSteady();

  async function run(entry: Entry, body: FleetCallback, turn?: Turn): Promise<FleetCall> {
    const call = new FleetCall(fleet, entry, turn);
    const ended = call.start(body);
    running.set(call, ended);
    await ended;
    running.delete(call);
    return call;
  }

  /** Makes the poller's call, if it is due and its group allows it. */
  async function callIfDue(entry: Entry): Promise<FleetCall | undefined> {
    if (!redis.connection.isSteady()) return sleep(REST_MS, undefined);
    if (stopping || entry.killed || entry.due > redis.clock.now()) return undefined;
    if (!entry.group) return run(entry, callback);
    const turn = await groups.takeTurn(entry.group, entry);
    return turn && mayCall() ? run(entry, callback, turn) : undefined;
  }

  /**
   * The first takeover repeats the call. Each further one in a row counts as a failed call, so that
   * a poller which crashes its workers backs off. The row goes on until a real call has ended.
   */
  async function poll(job: Job, token: string): Promise<void> {
    const [entry, stalls] = [checkVersion(job.data as Entry), job.stalledCounter];
    // With no count yet, the job's earlier takeovers may be long past. The row starts at the last.
    if (stalls && entry.stalls === undefined) {
      await store.update(entry.id, (found) => ({ ...found, stalls: stalls - 1 }));
    }
    const hasFailed = !entry.killed && stalls - (entry.stalls ?? stalls) > 1;
    const call = await (hasFailed ? run(entry, failForTakeover) : callIfDue(entry));
    const result: Change = (found, now) => {
      const after = call?.result(found, now) ?? found;
      if (!stalls || after.calls === found.calls) return after;
      return hasFailed ? { ...scattered(after), stalls: stalls - 1 } : { ...after, stalls };
    };
    let stored: Stored | undefined;
    try {
      stored = await store.putBack(entry, token, result);
    } finally {
      call?.report(stored);
    }
  }

  const worker: Worker = new bullmq.Worker(
    name,
    async (job, token) => {
      // After an error the job's lock runs out, and it is taken over.
      const polled = poll(job, token!).catch(onError);
      polls.add(polled);
      await polled;
      polls.delete(polled);
      throw DELAYED;
    },
    // BullMQ counts a job's stalls and starts over its whole life, and fails it past these limits.
    { ...options, maxStalledCount: 2 ** 31 - 1, maxStartedAttempts: 0 },
    workerBackend(redis),
  );
  worker.on('error', (error) => {
    onError(error);
    if (!isDemoted(error)) return;
    const backend = worker.getBackend();
    for (const client of [backend.client, backend.blockingClient]) client?.then(reconnect, onError);
  });

  return {
    async drain() {
      stopping = true;
      await worker.pause(true);
      await Promise.all(running.values());
    },
    handBack: () => [...running.keys()].filter((call) => call.handBack()).length,
    settle: () => Promise.all(polls),
    close: (gracefully) => worker.close(!gracefully),
  };
}
