import { randomUUID } from 'node:crypto';
import type { Curve } from '../schedule/curve.js';
import { isWoken, msAfterHold, parse, type Entry, type Stored } from './entry.js';
import type { Groups } from './groups.js';
import { groupKeyOf, jobIdOf } from './keys.js';
import type { FleetRedis } from './redis.js';
import { SWAP } from './swap.js';

/** A job that a worker has: the entry that it fetched, and the token of its lock. */
interface Locked {
  entry: Entry;
  token: string;
}

/** Where the job goes. In a group, any change may alter its place in line. */
function moveFor(
  found: Entry | undefined,
  entry: Entry,
  token: string,
): number | 'stay' | 'delete' {
  if (entry.killed) return 'delete';
  const isSame = entry.life === found?.life && entry.due === found.due;
  return isSame && !token && !entry.group && !found.group ? 'stay' : entry.due;
}

/** A fleet's pollers in Redis: one long-lived BullMQ job each. */
export class Store {
  readonly #redis: FleetRedis;
  readonly #groups: Groups;
  readonly #timing: Curve;

  constructor(redis: FleetRedis, groups: Groups, timing: Curve) {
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
      const reply = await this.#swap(found, entry);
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
   * A worker passes what it has `locked`, which puts the job back and spares a read.
   */
  async update(
    id: string,
    change: (entry: Entry, now: number) => Entry | undefined,
    locked?: Locked,
  ): Promise<Stored | undefined> {
    if (!locked) await this.#redis.syncClock();
    let found = locked?.entry ?? (await this.read(id));
    while (found) {
      const entry = change(found, this.#redis.clock.now());
      if (!entry) return { entry: found, groupHeldUntil: 0 };
      const reply = await this.#swap(found, entry, locked?.token);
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
    token = '',
  ): Promise<[now: number, groupHeldUntil: number] | string | null> {
    const json = JSON.stringify({ ...entry, stamp: randomUUID() });
    const args = [
      jobIdOf(entry.id),
      expected?.stamp ?? '',
      json,
      moveFor(expected, entry, token),
      token,
    ];
    return this.#redis.run(SWAP, ...args, groupKeyOf(expected?.group), ...this.#placeInLine(entry));
  }

  #placeInLine(entry: Entry): (string | number)[] {
    if (!entry.group) return [];
    const spacing = this.#groups.spacingOf(entry.group);
    const afterHold = msAfterHold(entry, this.#timing);
    return [groupKeyOf(entry.group), spacing, afterHold, Number(isWoken(entry))];
  }
}
