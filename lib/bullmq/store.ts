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

/**
 * One write to a poller. A process sends them one at a time, so that they keep their order and do
 * not undo each other's reads.
 */
interface Write<Result = unknown> {
  done: Promise<Result>;
  /** The changes of an update, which more may join until it is sent. */
  changes?: Change[] | undefined;
}

/** Where the job goes. It stays if nothing that gives it its time or its place in line has changed. */
function moveFor(found: Entry | undefined, entry: Entry, token: string): number | string {
  if (entry.killed) return 'delete';
  if (token || entry.life !== found?.life || entry.group !== found.group) return entry.due;
  return entry.due === found.due && isWoken(entry) === isWoken(found) ? 'stay' : entry.due;
}

/** A fleet's pollers in Redis: one long-lived BullMQ job each. */
export class EntryStore {
  /** The latest write to each poller that has one. */
  readonly #writes = new Map<string, Write>();

  constructor(
    private readonly redis: FleetRedis,
    private readonly groups: FleetGroups,
    private readonly curve: Curve,
  ) {}

  /** Stores the entry that `create` makes. False, with nothing changed, if a live poller has its id. */
  add(id: string, create: (now: number) => Entry): Promise<boolean> {
    return this.#write(id, () => this.#add(create(this.redis.clock.now()))).done;
  }

  /**
   * Applies `change` atomically, and makes the job follow. `change` may run more than once, and must
   * not throw. Resolves with the entry as it is left, if any.
   */
  update(id: string, change: Change): Promise<Stored | undefined> {
    let write = this.#writes.get(id) as Write<Stored | undefined> | undefined;
    if (!write?.changes) {
      const changes: Change[] = [];
      const all: Change = (found, now) => changes.reduce((entry, each) => each(entry, now), found);
      write = this.#write(id, async () => this.#apply(await this.read(id), all));
      write.changes = changes;
    }
    write.changes.push(change);
    return write.done;
  }

  /** Applies `change` to the entry that a worker has fetched, and takes the job from that worker. */
  putBack(fetched: Entry, token: string, change: Change): Promise<Stored | undefined> {
    return this.#apply(fetched, change, token);
  }

  /** The entry, which may be that of a killed poller. */
  async read(id: string): Promise<Entry | undefined> {
    return parse(await this.redis.run(READ, jobIdOf(id)));
  }

  #write<Result>(id: string, send: () => Promise<Result>): Write<Result> {
    const done = Promise.allSettled([this.#writes.get(id)?.done])
      .then(() => {
        write.changes = undefined;
        return this.redis.syncClock();
      })
      .then(send)
      .finally(() => this.#writes.get(id) === write && this.#writes.delete(id));
    const write: Write<Result> = { done };
    this.#writes.set(id, write);
    return write;
  }

  async #add(entry: Entry): Promise<boolean> {
    let found: Entry | undefined;
    do {
      const reply = await this.#swap(found, entry);
      if (Array.isArray(reply)) return true;
      found = parse(reply);
    } while (!found || (found.killed && found.life !== entry.life));
    // After a lost connection the client sends a command again, which then finds its own entry.
    return found.life === entry.life;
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
