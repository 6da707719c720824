import { randomUUID } from 'node:crypto';
import type { Curve } from '../schedule/curve.js';
import { isWoken, msAfterHold, parse, type Change, type Entry, type Stored } from './entry.js';
import type { FleetGroups } from './groups.js';
import { groupKeyOf, jobIdOf } from './keys.js';
import { script } from './lua.js';
import type { FleetRedis } from './redis.js';
import { SWAP } from './swap.js';

/** It deletes a key that never exists, so that a demoted server refuses it and gives no old data. */
const READ = script('xbReadEntry', `call('DEL', prefix) return dataOf(ARGV[1])`);

/** Changes to one poller that are stored together. More may join until they are sent. */
interface Batch {
  changes: Change[];
  isSent: boolean;
  stored: Promise<Stored | undefined>;
}

/** Where the job goes. It stays if nothing that gives it its time or its place in line has changed. */
function moveFor(found: Entry | undefined, entry: Entry, token: string): number | string {
  if (entry.killed) return 'delete';
  if (token || entry.life !== found?.life || entry.group !== found.group) return entry.due;
  return entry.due === found.due && isWoken(entry) === isWoken(found) ? 'stay' : entry.due;
}

/** A fleet's pollers in Redis: one long-lived BullMQ job each. */
export class EntryStore {
  /** The latest batch of each poller that has one. */
  readonly #batches = new Map<string, Batch>();

  constructor(
    private readonly redis: FleetRedis,
    private readonly groups: FleetGroups,
    private readonly curve: Curve,
  ) {}

  /** Stores the entry that `create` makes. False, with nothing changed, if a live poller has its id. */
  async add(create: (now: number) => Entry): Promise<boolean> {
    await this.redis.syncClock();
    const entry = create(this.redis.clock.now());
    let found: Entry | undefined;
    do {
      const reply = await this.#swap(found, entry);
      if (Array.isArray(reply)) return true;
      found = parse(reply);
    } while (!found || (found.killed && found.life !== entry.life));
    // After a lost connection the client sends a command again, which then finds its own entry.
    return found.life === entry.life;
  }

  /**
   * Applies `change` atomically, and makes the job follow. `change` may run more than once, and must
   * not throw. Resolves with the entry as it is left, if any.
   *
   * A process has one write to a poller on its way at a time, since several would undo each other's
   * reads. Changes that come meanwhile go together in the next.
   */
  update(id: string, change: Change): Promise<Stored | undefined> {
    let batch = this.#batches.get(id);
    if (!batch || batch.isSent) this.#batches.set(id, (batch = this.#nextBatch(id, batch)));
    batch.changes.push(change);
    return batch.stored;
  }

  /** Applies `change` to the entry that a worker has fetched, and takes the job from that worker. */
  putBack(fetched: Entry, token: string, change: Change): Promise<Stored | undefined> {
    return this.#apply(fetched, change, token);
  }

  /** The entry, which may be that of a killed poller. */
  async read(id: string): Promise<Entry | undefined> {
    return parse(await this.redis.run(READ, jobIdOf(id)));
  }

  #nextBatch(id: string, earlier: Batch | undefined): Batch {
    const send = async (): Promise<Stored | undefined> => {
      await Promise.allSettled([earlier?.stored]);
      batch.isSent = true;
      await this.redis.syncClock();
      return this.#apply(await this.read(id), (found, now) =>
        batch.changes.reduce((entry, change) => change(entry, now), found),
      );
    };
    const stored = send().finally(
      () => this.#batches.get(id) === batch && this.#batches.delete(id),
    );
    const batch: Batch = { changes: [], isSent: false, stored };
    return batch;
  }

  async #apply(found: Entry | undefined, change: Change, token = ''): Promise<Stored | undefined> {
    while (found) {
      const entry = change(found, this.redis.clock.now());
      const isSame = !token && JSON.stringify(entry) === JSON.stringify(found);
      if (isSame) return { entry, groupHeldUntil: 0 };
      const reply = await this.#swap(found, entry, token);
      if (Array.isArray(reply)) return { entry, groupHeldUntil: reply[1] };
      found = parse(reply);
    }
    return undefined;
  }

  /** Resolves with a list if `entry` took the place of `expected`, or else with what is there. */
  #swap(
    expected: Entry | undefined,
    entry: Entry,
    token = '',
  ): Promise<[now: number, groupHeldUntil: number] | string> {
    const json = JSON.stringify({ ...entry, stamp: randomUUID() });
    const args = [
      jobIdOf(entry.id),
      expected?.stamp ?? '',
      json,
      moveFor(expected, entry, token),
      token,
    ];
    return this.redis.run(SWAP, ...args, groupKeyOf(expected?.group), ...this.#placeInLine(entry));
  }

  #placeInLine(entry: Entry): (string | number)[] {
    if (!entry.group) return [];
    const spacing = this.groups.spacingOf(entry.group);
    const afterHold = msAfterHold(entry, this.curve);
    return [groupKeyOf(entry.group), spacing, afterHold, Number(isWoken(entry))];
  }
}
