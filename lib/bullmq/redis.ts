import type { ConnectionOptions, Queue } from 'bullmq';
import { RedisClock } from './clock.js';
import { Connection } from './connection.js';
import { META_KEY } from './internals.js';
import { script, type Script } from './lua.js';
import bullmq from './peer.cjs';

const TIME = script('xbTime', 'return { now }');
const WAKE_WORKER = script('xbWakeWorker', 'wakeWorker()');

/**
 * One fleet's way to Redis. Every request is a script, which a Cluster client sends to the fleet's
 * primary even if it takes other reads from replicas.
 */
export class FleetRedis {
  readonly clock = new RedisClock();
  readonly connection = new Connection();
  readonly #queue: Queue;
  readonly #defined = new Set<Script>();
  #syncing: Promise<unknown> | undefined;

  constructor(name: string, options: ConnectionOptions, onError: (error: unknown) => void) {
    const { connection } = this;
    // Nothing reads BullMQ's event stream, which by default keeps 10,000 entries.
    const streams = { events: { maxLen: 100 } };
    this.#queue = new bullmq.Queue(name, { connection: options, streams });
    this.#queue.on('error', (error) => onError((connection.lastError = error)));
    const backend = this.#queue.getBackend();
    backend.client.then(
      (client) => {
        connection.client = client;
        backend.on('ready', () => (connection.reconnectedAt = performance.now()));
      },
      // The queue's error event has it.
      () => {},
    );
  }

  /** If the script answers with a list that starts with Redis's time, that sets the clock. */
  run<Reply>(script: Script, ...args: (string | number)[]): Promise<Reply> {
    return this.connection.send((client) => {
      if (!this.#defined.has(script)) {
        client.defineCommand(script.name, { numberOfKeys: 1, lua: script.lua });
        this.#defined.add(script);
      }
      const key = this.#queue.toKey(META_KEY);
      return this.clock.setBy(() => client.runCommand(script.name, [key, ...args]));
    }) as Promise<Reply>;
  }

  /** Asks Redis for the time, unless it is known. Callers that overlap share one request. */
  async syncClock(): Promise<void> {
    if (this.clock.isFresh()) return;
    await (this.#syncing ??= this.run(TIME).finally(() => (this.#syncing = undefined)));
  }

  /** Makes an idle worker look for jobs. That only saves time, so a failure does not matter. */
  async wakeWorker(): Promise<void> {
    await this.run(WAKE_WORKER).catch(() => {});
  }

  /** A graceful close would wait for ever on a Redis that does not answer. */
  async isAnswering(): Promise<boolean> {
    return this.connection.isUp() && !!(await this.run(TIME).catch(() => false));
  }

  async close(gracefully: boolean): Promise<void> {
    // This comes first, since the client's own error would not say that a command may have run.
    this.connection.close();
    await this.#queue.getBackend().close(!gracefully);
    await this.#queue.close();
  }
}
