import { setTimeout as sleep } from 'node:timers/promises';
import type { IRedisClient } from 'bullmq';

/**
 * How long Redis may be away, or silent, before commands fail. It is counted in ticks of a timer,
 * not read from a clock, so that a blocked event loop is not blamed on Redis.
 */
const PATIENCE_MS = 10_000;
export const TICK_MS = 20;
/** The pause before Redis is asked again for what it has refused. */
export const REST_MS = 500;
/** Processes reconnect up to a second apart. By this long after one has, the others have too. */
const RECOVERY_MS = 1500;

/** Clients other than ioredis fail the requests that a reconnection cuts off, and do not resend them. */
const CUT_OFF = Object.assign(new Error('xb: the connection closed before Redis answered'), {
  name: 'ConnectionClosedError',
});

/** Whether the server is no longer the primary. A failover may leave connections open to it. */
export function isDemoted(error: unknown): boolean {
  return /READONLY You|UNBLOCKED force/.test(String(error));
}

const droppedAt = new WeakMap<IRedisClient, number>();

/** Makes a client look its address up again. All the requests on it fail together, and once is enough. */
export function reconnect(client: IRedisClient): void {
  if (client.status !== 'ready' || performance.now() - droppedAt.get(client)! < REST_MS) return;
  droppedAt.set(client, performance.now());
  client.disconnect(true);
}

/** Sends requests to Redis, and sees to it that each one ends. */
export class Connection {
  client: IRedisClient | undefined;
  lastError: Error | undefined;
  /** When the connection last came back, by `performance.now()`. */
  reconnectedAt = -Infinity;
  readonly #unanswered = new Set<(error: Error) => void>();
  #connecting: Promise<void> | undefined;
  #watchdog: NodeJS.Timeout | undefined;
  /** Any answer clears this, so a long line of requests is not taken for a fault. */
  #silentMs = 0;
  #isClosed = false;

  isUp(): boolean {
    return this.client?.status === 'ready';
  }

  /** Whether it has been up for so long that the holds asked for in an outage have been stored. */
  isSteady(): boolean {
    return this.isUp() && performance.now() - this.reconnectedAt > RECOVERY_MS;
  }

  /** What a demoted server refuses is sent again, to the new primary. Scripts are safe to repeat. */
  async send<T>(request: (client: IRedisClient) => Promise<T>): Promise<T> {
    for (let waitedMs = 0; ; waitedMs += REST_MS) {
      try {
        return await this.#sendOnce(request);
      } catch (error) {
        if (isDemoted(error)) reconnect(this.client!);
        else if ((error as Error).name !== CUT_OFF.name) throw error;
        if (waitedMs >= PATIENCE_MS) throw error;
        await sleep(REST_MS);
      }
    }
  }

  /** Fails the requests that are left, which would otherwise hold the process while they wait. */
  close(): void {
    this.#isClosed = true;
    this.#failUnanswered('the fleet closed before Redis answered');
  }

  /** Nothing is sent while the connection is down, so a request that fails then has no effect. */
  async #sendOnce<T>(request: (client: IRedisClient) => Promise<T>): Promise<T> {
    if (!this.isUp()) {
      await (this.#connecting ??= this.#waitUntilUp().finally(
        () => (this.#connecting = undefined),
      ));
    }
    return new Promise((resolve, reject) => {
      this.#watchdog ??= setInterval(() => this.#countSilence(), TICK_MS);
      this.#unanswered.add(reject);
      void request(this.client!)
        .then((reply) => (reply === null ? reject(CUT_OFF) : resolve(reply)), reject)
        .then(() => {
          this.#unanswered.delete(reject);
          this.#silentMs = 0;
        });
    });
  }

  async #waitUntilUp(): Promise<void> {
    for (let waitedMs = 0; waitedMs < PATIENCE_MS; waitedMs += TICK_MS) {
      if (this.#isClosed) throw new Error('xb: the fleet closed with no connection to Redis');
      await sleep(TICK_MS);
      if (this.isUp()) return;
    }
    const why = this.lastError ? `: ${this.lastError.message}` : '';
    throw new Error(`xb: no connection to Redis for ${PATIENCE_MS / 1000} s${why}`);
  }

  #countSilence(): void {
    this.#silentMs += TICK_MS;
    if (this.#unanswered.size && this.#silentMs < PATIENCE_MS) return;
    this.#failUnanswered(`no answer from Redis for ${PATIENCE_MS / 1000} s`);
  }

  #failUnanswered(why: string): void {
    const message = `xb: ${why}; the command may yet take effect`;
    for (const reject of this.#unanswered) reject(new Error(message));
    this.#unanswered.clear();
    clearInterval(this.#watchdog);
    this.#watchdog = undefined;
    this.#silentMs = 0;
  }
}
