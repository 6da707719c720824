import type { ConnectionOptions, Queue } from 'bullmq';
import { RedisClock } from './clock.js';
import { Connection } from './connection.js';
import { QUEUE_KEYS, script, type Script } from './lua.js';
import bullmq from './peer.cjs';

const ROUSE = script(
  'xbRouse',
  `if redis.call('EXISTS', delayed, wait) > 0 then redis.call('ZADD', marker, 0, '0') end`,
);

/** One fleet's way to Redis. Keys are given without the prefix of its queue. */
export class FleetRedis {
  readonly clock: RedisClock;
  readonly #queue: Queue;
  readonly #queueKeys: string[];
  readonly #connection = new Connection();
  readonly #defined = new Set<Script>();

  constructor(name: string, connection: ConnectionOptions, onError: (error: unknown) => void) {
    // Nothing reads BullMQ's event stream, which by default keeps 10,000 entries.
    this.#queue = new bullmq.Queue(name, { connection, streams: { events: { maxLen: 100 } } });
    this.#queueKeys = QUEUE_KEYS.map(this.#queue.toKey);
    this.clock = new RedisClock(this.#queue.toKey('meta'));
    this.#queue.on('error', (error) => onError((this.#connection.lastError = error)));
    this.#queue.getBackend().client.then(
      (client) => (this.#connection.client = client),
      // The queue's error event has it.
      () => {},
    );
  }

  /** If the script answers with a list that starts with Redis's time, that sets the clock. */
  run<Reply>(script: Script, ...args: (string | number)[]): Promise<Reply> {
    return this.#connection.send((client) => {
      if (!this.#defined.has(script)) {
        client.defineCommand(script.name, { numberOfKeys: QUEUE_KEYS.length, lua: script.lua });
        this.#defined.add(script);
      }
      return this.clock.setBy(() => client.runCommand(script.name, [...this.#queueKeys, ...args]));
    }) as Promise<Reply>;
  }

  readField(key: string, field: string): Promise<string | null> {
    return this.#connection.send((client) => client.hget(this.#queue.toKey(key), field));
  }

  async syncClock(): Promise<void> {
    if (!this.clock.isFresh()) await this.#connection.send((client) => this.clock.sync(client));
  }

  /** Makes an idle worker look for jobs. That only saves time, so a failure does not matter. */
  async rouseWorker(): Promise<void> {
    await this.run(ROUSE).catch(() => {});
  }

  /** A polite goodbye would wait for ever on a Redis that does not answer. */
  async isAnswering(): Promise<boolean> {
    if (!this.#connection.isUp()) return false;
    return this.readField('meta', 'version').then(
      () => true,
      () => false,
    );
  }

  async close(politely: boolean): Promise<void> {
    await this.#queue.getBackend().close(!politely);
    await this.#queue.close();
    this.#connection.close();
  }
}
