import { randomUUID } from 'node:crypto';
import type { Timing } from '../options/settings.js';
import { isWoken, msAfterHold, parse, type Entry, type Stored } from './entry.js';
import type { Groups } from './groups.js';
import { groupKeyOf, jobIdOf } from './keys.js';
import type { FleetRedis } from './redis.js';
import { SWAP } from './swap.js';

/** Where a job goes. With `from`, it goes only if it stands at that time or in a group's line. */
interface Move {
  to: number | 'stay' | 'delete';
  from?: number | undefined;
}

/** The entry that a worker fetched, and the time until which it has put the job aside. */
interface Parked {
  entry: Entry;
  until: number;
}

function moveFor(found: Entry, entry: Entry, parked: Parked | undefined): Move {
  if (entry.killed) return { to: 'delete' };
  // Only its own worker moves a parked job. Moving it before the result is in would repeat the call.
  if (parked) return { to: entry.due, from: entry === found ? parked.until : undefined };
  const stays = entry.due === found.due && !entry.group && !found.group;
  return { to: stays ? 'stay' : entry.due, from: found.due };
}

/** A fleet's pollers in Redis: one long-lived BullMQ job each. */
export class Store {
  readonly #redis: FleetRedis;
  readonly #groups: Groups;
  readonly #timing: Timing;

  constructor(redis: FleetRedis, groups: Groups, timing: Timing) {
    this.#redis = redis;
    this.#groups = groups;
    this.#timing = timing;
  }

  /** Stores the entry that `create` makes. False, with nothing changed, if a live poller has its id. */
  async add(create: (now: number) => Entry): Promise<boolean> {
    await this.#redis.syncClock();
    const entry = create(this.#redis.clock.now());
    let found: Entry | undefined;
    do {
      const reply = await this.#swap(found, entry, { to: entry.due });
      if (Array.isArray(reply)) return true;
      found = parse(reply);
    } while (!found || (found.killed && found.life !== entry.life));
    // After a lost connection the client sends a command again, which then finds its own entry.
    return found.life === entry.life;
  }

  /**
   * Applies `change` atomically, and makes the job follow. `change` may run more than once, and
   * gives `undefined` to leave the entry alone. Resolves with the entry as it is left, if any.
   *
   * A worker passes what it `parked`, which spares a read.
   */
  async update(
    id: string,
    change: (entry: Entry, now: number) => Entry | undefined,
    parked?: Parked,
  ): Promise<Stored | undefined> {
    if (!parked) await this.#redis.syncClock();
    let found = parked?.entry ?? (await this.read(id));
    while (found) {
      const entry = change(found, this.#redis.clock.now());
      if (!entry) return { entry: found, groupHeldUntil: 0 };
      const reply = await this.#swap(found, entry, moveFor(found, entry, parked));
      if (Array.isArray(reply)) return { entry, groupHeldUntil: reply[1] };
      found = parse(reply);
    }
    return undefined;
  }

  /** The entry, which may be that of a killed poller. */
  async read(id: string): Promise<Entry | undefined> {
    return parse(await this.#redis.readField(jobIdOf(id), 'data'));
  }

  /** Resolves with a list if `entry` took the place of `expected`, or else with what is there. */
  #swap(
    expected: Entry | undefined,
    entry: Entry,
    { to, from }: Move,
  ): Promise<[now: number, groupHeldUntil: number] | string | null> {
    const json = JSON.stringify({ ...entry, stamp: randomUUID() });
    const args = [jobIdOf(entry.id), expected?.stamp ?? '', json, to, from ?? ''];
    return this.#redis.run(SWAP, ...args, groupKeyOf(expected?.group), ...this.#placeInLine(entry));
  }

  #placeInLine(entry: Entry): (string | number)[] {
    if (!entry.group) return [];
    const spacing = this.#groups.spacingOf(entry.group);
    const afterHold = msAfterHold(entry, this.#timing);
    return [groupKeyOf(entry.group), spacing, afterHold, Number(isWoken(entry))];
  }
}
