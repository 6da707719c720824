import { randomUUID } from 'node:crypto';
import type { ConnectionOptions, Queue } from 'bullmq';
import { RedisClock } from './clock.js';
import { Connection } from './connection.js';
import { checkVersion, type Entry } from './entry.js';
import bullmq from './peer.cjs';
import { SWAP } from './swap.js';

/** BullMQ refuses ids that are integers or hold a colon, and keeps keys such as `wait` for itself. */
function jobIdOf(id: string): string {
  return `xb-${id.replace(/[^\w.-]/g, (char) => `%${char.charCodeAt(0).toString(16).padStart(4, '0')}`)}`;
}

function parse(json: string | null): Entry | undefined {
  return json ? checkVersion(JSON.parse(json) as Entry) : undefined;
}

/** A fleet's pollers in Redis: one long-lived BullMQ job each. */
export class Store {
  readonly clock: RedisClock;
  readonly #queue: Queue;
  readonly #queueKeys: string[];
  readonly #connection = new Connection();

  constructor(name: string, connection: ConnectionOptions, onError: (error: unknown) => void) {
    // Nothing reads BullMQ's event stream, which by default keeps 10,000 entries.
    this.#queue = new bullmq.Queue(name, { connection, streams: { events: { maxLen: 100 } } });
    this.#queueKeys = ['delayed', 'wait', 'marker', 'meta'].map(this.#queue.toKey);
    this.clock = new RedisClock(this.#queue.toKey('meta'));
    this.#queue.on('error', (error) => onError((this.#connection.lastError = error)));
    this.#queue.getBackend().client.then(
      (client) => {
        client.defineCommand('xbSwap', { numberOfKeys: 5, lua: SWAP });
        this.#connection.client = client;
      },
      // The queue's error event has it.
      () => {},
    );
  }

  /** Stores the entry that `create` makes. False, with nothing changed, if a live poller has its id. */
  async add(create: (now: number) => Entry): Promise<boolean> {
    await this.#syncClock();
    const entry = create(this.clock.now());
    let found: Entry | undefined;
    do {
      const reply = await this.#swap(found, entry, entry.due);
      if (reply === true) return true;
      found = reply;
    } while (!found || (found.killed && found.life !== entry.life));
    // After a lost connection the client sends a command again, which then finds its own entry.
    return found.life === entry.life;
  }

  /**
   * Applies `change` atomically, and makes the job follow. `change` may run more than once, and
   * gives `undefined` to leave the entry alone. Resolves with the entry as it is left, if any.
   *
   * A worker passes the entry that it `parked` the job with, which spares a read, and until when.
   */
  async update(
    id: string,
    change: (entry: Entry, now: number) => Entry | undefined,
    parked?: { entry: Entry; until: number },
  ): Promise<Entry | undefined> {
    if (!parked) await this.#syncClock();
    let found =
      parked?.entry ??
      parse(await this.#connection.send((client) => client.hget(this.#keyOf(id), 'data')));
    while (found) {
      const entry = change(found, this.clock.now());
      if (!entry) break;
      const moved = parked || entry.due !== found.due;
      const move = entry.killed ? 'delete' : moved ? entry.due : 'stay';
      // With no result to store, a worker undoes only its own parking. Undoing another's, whose
      // result is still on its way, would repeat that call.
      const from = entry === found && !entry.killed ? parked?.until : undefined;
      const reply = await this.#swap(found, entry, move, from);
      if (reply === true) return entry;
      found = reply;
    }
    return found;
  }

  /** The entry of a live poller. */
  async read(id: string): Promise<Entry | undefined> {
    const entry = await this.update(id, () => undefined);
    return entry?.killed ? undefined : entry;
  }

  /** Asks for the job's lock, since BullMQ's `getJobState` searches the whole wait list. */
  async isRunning(id: string): Promise<boolean> {
    return !!(await this.#connection.send((client) => client.get(`${this.#keyOf(id)}:lock`)));
  }

  /** A polite goodbye would wait for ever on a Redis that does not answer. */
  async isAnswering(): Promise<boolean> {
    if (!this.#connection.isUp()) return false;
    const probe = this.#connection.send((client) =>
      client.hget(this.#queue.toKey('meta'), 'version'),
    );
    return probe.then(
      () => true,
      () => false,
    );
  }

  async close(politely: boolean): Promise<void> {
    await this.#queue.getBackend().close(!politely);
    await this.#queue.close();
  }

  #keyOf(id: string): string {
    return this.#queue.toKey(jobIdOf(id));
  }

  async #syncClock(): Promise<void> {
    if (!this.clock.isFresh()) await this.#connection.send((client) => this.clock.sync(client));
  }

  /** Resolves with true if `entry` took the place of `expected`, or else with what is there. */
  async #swap(
    expected: Entry | undefined,
    entry: Entry,
    move: number | 'stay' | 'delete',
    from: number | '' = '',
  ): Promise<true | Entry | undefined> {
    const json = JSON.stringify({ ...entry, stamp: randomUUID() });
    const args = [
      this.#keyOf(entry.id),
      ...this.#queueKeys,
      expected?.stamp ?? '',
      json,
      move,
      from,
    ];
    const reply = await this.#connection.send((client) =>
      this.clock.setBy(() => client.runCommand('xbSwap', args)),
    );
    return typeof reply === 'number' || parse(reply as string | null);
  }
}
