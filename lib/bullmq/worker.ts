import type { Job, Worker, WorkerOptions } from 'bullmq';
import type { Backoff } from '../types.js';
import { workerBackend } from './backend.js';
import { checkVersion, type Entry } from './entry.js';
import bullmq from './peer.cjs';
import { Run, type Change, type FleetContext } from './run.js';

/** Tells BullMQ that the job has been dealt with. Any other error would fail it for good. */
const DELAYED = new bullmq.DelayedError();

export interface FleetWorker {
  /** Starts no more calls, and resolves when the running ones have ended. */
  drain(): Promise<void>;
  /** Politely, it first stores their results. Otherwise those calls are taken over and repeated. */
  close(politely: boolean): Promise<void>;
}

export function startWorker(
  name: string,
  fleet: FleetContext,
  callback: (backoff: Backoff, data: never) => unknown,
  options: WorkerOptions,
  onError: (error: unknown) => void,
): FleetWorker {
  const { clock } = fleet.store;
  const running = new Set<Promise<Change>>();
  let stopping = false;

  async function poll(job: Job, token: string | undefined): Promise<void> {
    const entry = checkVersion(job.data as Entry);
    let change: Change = (same) => same;
    if (!stopping && !entry.killed && entry.due <= clock.now()) {
      // A copy, which the callback is free to change.
      const { data } = JSON.parse(JSON.stringify({ data: entry.data })) as { data: never };
      const call = new Run(fleet, entry).start((backoff) => callback(backoff, data));
      running.add(call);
      change = await call;
      running.delete(call);
    }
    // Parking proves that the lock is still ours. The update then sets the real time, with all that
    // was asked until that moment. After a crash between the two, the call is simply made again.
    const until = clock.now() + worker.opts.lockDuration!;
    await job.moveToDelayed(until - clock.offsetMs, token);
    await fleet.store.update(entry.id, change, { entry, until });
  }

  const worker: Worker = new bullmq.Worker(
    name,
    async (job, token) => {
      await poll(job, token).catch(onError);
      throw DELAYED;
    },
    // BullMQ counts a job's stalls and starts over its whole life, and fails it past these limits.
    { ...options, maxStalledCount: 2 ** 31 - 1, maxStartedAttempts: 0 },
    workerBackend(clock),
  );
  worker.on('error', onError);

  return {
    async drain() {
      stopping = true;
      await worker.pause(true);
      await Promise.all(running);
    },
    close: (politely) => worker.close(!politely),
  };
}
