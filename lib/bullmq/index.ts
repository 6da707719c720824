/**
 * A fleet's poller is an entry (`entry.ts`) in a BullMQ job that is delayed again after each call.
 *
 *     do, update, kill… ─► store ◄─ worker ─► fleet-call ─► the callback
 *     inspect, list ─► reader │       └─► groups: may this call start?
 *                        └────┴─► redis ◄───┘
 */
import { logFailure, notify } from '../call/notify.js';
import { callable, copyOptions, idOf, text } from '../options/rules.js';
import { checkDeadline, checkTiming, refuseAmbiguous, resolve } from '../options/timing.js';
import { checkData } from './data.js';
import { created, killed, reset, snapshot, updated, woken } from './entry.js';
import type { Change } from './entry.js';
import { FleetGroups } from './groups.js';
import { jobIdOf } from './keys.js';
import { Lifetime } from './lifetime.js';
import { checkConnection, checkName, checkWorkOptions } from './bullmq-options.js';
import { EntryReader, type Cursor } from './reader.js';
import { FleetRedis } from './redis.js';
import type { FleetCallback, FleetContext } from './fleet-call.js';
import { DEFAULTS, DO_RULES, FLEET_RULES, UPDATE_RULES } from './fleet-options.js';
import { EntryStore } from './store.js';
import type { Fleet, FleetOptions, FleetSnapshot } from './types.js';
import { startWorker } from './worker.js';

export type * from './types.js';

/** Trouble with Redis is reported at most this often. While it lasts, every request meets it. */
const REPORT_GAP_MS = 500;

/**
 * Joins the pollers that processes share under `name`, and that outlive them all. `Data` is the
 * type of their data, and `Saved` of what their calls save.
 */
// oxlint-disable-next-line no-explicit-any -- as in BullMQ, data is untyped unless a type is given
export function createFleet<Data = any, Saved = any>(
  name: string,
  options: FleetOptions,
): Fleet<Data, Saved> {
  const { connection: given, groups: rateOf, ...timing } = checkTiming(options, FLEET_RULES);
  const connection = checkConnection(given, 'connection');
  checkName(name, connection);
  const settings = resolve(DEFAULTS, timing);
  const redis = new FleetRedis(name, connection, onError);
  const groups = new FleetGroups(redis, rateOf ?? (() => Infinity));
  const store = new EntryStore(redis, groups, settings);
  const reader = new EntryReader(redis, groups);
  const lifetime = new Lifetime(name, redis, groups);
  let reportedAt = -Infinity;

  function onError(error: unknown): void {
    if (performance.now() - reportedAt < REPORT_GAP_MS) return;
    reportedAt = performance.now();
    notify(settings.onError ?? logFailure, error, undefined as never);
  }

  /** If `change` throws, the poller stays as it is, and other commands for it go on. */
  function steer(given: string, change: Change): Promise<boolean> {
    const id = idOf(given);
    return lifetime.command(async () => {
      if (typeof id !== 'string') return false;
      let [isLive, refusal]: [boolean, unknown?] = [false];
      const stored = await store.update(id, (entry, now) => {
        [isLive, refusal] = [!entry.killed, undefined];
        try {
          return isLive ? change(entry, now) : entry;
        } catch (error) {
          refusal = error;
          return entry;
        }
      });
      if (refusal) throw refusal;
      return isLive && !!stored;
    });
  }

  async function takeSnapshots(jobIds: string[]): Promise<FleetSnapshot<Data>[]> {
    const pollers = await lifetime.command(() => reader.take(jobIds));
    return pollers.map(
      (each) => snapshot(each, settings, redis.clock.now()) as FleetSnapshot<Data>,
    );
  }

  const context: FleetContext = {
    settings,
    redis,
    store,
    groups,
    send: (command) => lifetime.send(command, onError),
  };

  return {
    work(callback, workOptions) {
      const checked = callable<FleetCallback>(callback, 'callback');
      const workerOptions = checkWorkOptions(workOptions, connection);
      checkName(name, workerOptions.connection);
      lifetime.addWorker(() => startWorker(name, context, checked, workerOptions, onError));
    },
    async do(id: string, data?: Data, pollerOptions?: unknown) {
      text(id, 'id');
      const { start = settings.start, ...own } = checkTiming(
        pollerOptions,
        DO_RULES,
        settings.unit,
      );
      const changes = { ...own, data: checkData(data, 'data') };
      if (own.group) groups.rateOf(own.group);
      return lifetime.command(async () => {
        const isNew = await store.add(id, (now) => created(id, changes, start, settings, now));
        if (isNew && own.group && typeof start === 'object' && start.groupHeldMs) {
          await groups.hold(own.group, redis.clock.after(start.groupHeldMs));
        }
        return isNew;
      });
    },
    async update(id, wanted) {
      const changes = checkTiming(wanted, UPDATE_RULES, settings.unit);
      const written = copyOptions(wanted ?? {}, 'options');
      if (changes.group) groups.rateOf(changes.group);
      return steer(id, (entry, now) => {
        refuseAmbiguous(written, entry.unit, settings.unit);
        return updated(entry, changes, settings, now);
      });
    },
    reset: (id) => steer(id, (entry, now) => reset(entry, settings, now)),
    wake: (id) => steer(id, woken),
    kill: (id) => steer(id, killed),
    async inspect(given) {
      const id = idOf(given);
      return (await takeSnapshots(typeof id === 'string' ? [jobIdOf(id)] : []))[0];
    },
    async *list() {
      let cursor: Cursor | undefined;
      do {
        const { jobIds, next } = await lifetime.command(() => reader.scan(cursor));
        while (jobIds.length) yield* await takeSnapshots(jobIds);
        cursor = next;
      } while (cursor);
    },
    close: async (closeOptions) => lifetime.close(checkDeadline(closeOptions, settings.unit)),
  };
}
