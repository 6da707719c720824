import type { Job, Worker, WorkerOptions } from 'bullmq';
import { workerBackend } from './backend.js';
import { checkVersion, type Change, type Entry, type Stored } from './entry.js';
import bullmq from './peer.cjs';
import { Run, type FleetCallback, type FleetContext } from './run.js';

/** Tells BullMQ that the job has been dealt with. Any other error would fail it for good. */
const DELAYED = new bullmq.DelayedError();

export interface FleetWorker {
  /** Starts no more calls, and resolves when the running ones have ended. */
  drain(): Promise<void>;
  /** Aborts the running calls, and gives their pollers to other workers. */
  handBack(): void;
  /** Resolves when it has put back the jobs that it has. */
  settle(): Promise<unknown>;
  /** Unless politely, calls whose results are not stored yet are taken over and repeated. */
  close(politely: boolean): Promise<void>;
}

export function startWorker(
  name: string,
  fleet: FleetContext,
  callback: FleetCallback,
  options: WorkerOptions,
  onError: (error: unknown) => void,
): FleetWorker {
  const { clock, groups, store } = fleet;
  const polls = new Set<Promise<void>>();
  const running = new Map<Run, Promise<void>>();
  let stopping = false;

  /** Makes the poller's call, if it is due and its group allows it. */
  async function call(entry: Entry): Promise<Run | undefined> {
    if (stopping || entry.killed || entry.due > clock.now()) return undefined;
    const turn = entry.group ? await groups.takeTurn(entry.group, entry) : undefined;
    if (entry.group && (!turn || stopping)) return undefined;
    const run = new Run(fleet, entry);
    const ended = run.start(callback);
    running.set(run, ended);
    await ended;
    running.delete(run);
    turn?.end();
    return run;
  }

  async function poll(job: Job, token: string): Promise<void> {
    const entry = checkVersion(job.data as Entry);
    const run = await call(entry);
    const result: Change = (found, now) => run?.result(found, now) ?? found;
    let stored: Stored | undefined;
    try {
      stored = await store.update(entry.id, result, { entry, token });
    } finally {
      run?.report(stored);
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
    workerBackend(clock),
  );
  worker.on('error', onError);

  return {
    async drain() {
      stopping = true;
      await worker.pause(true);
      await Promise.all(running.values());
    },
    handBack: () => running.forEach((_, run) => run.handBack()),
    settle: () => Promise.all(polls),
    close: (politely) => worker.close(!politely),
  };
}
