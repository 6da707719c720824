import { setTimeout as sleep } from 'node:timers/promises';
import type { BackendFactory, IRedisClient, RedisQueueBackend } from 'bullmq';
import type { RedisClock } from './clock.js';
import bullmq from './peer.cjs';

/** How long a worker rests after Redis refused it a job. BullMQ would ask again at once. */
const REST_MS = 500;

/**
 * Changes how a BullMQ worker fetches jobs: it rests after a failure, and it goes by Redis's clock.
 * BullMQ reads the local one, so times are converted on their way to Redis and back.
 */
export function workerBackend(clock: RedisClock): BackendFactory<RedisQueueBackend> {
  const toLocal = (time: number): number => time && time - clock.offsetMs;

  class Backend extends bullmq.RedisQueueBackend {
    override async moveToActive(token: string, name?: string): Promise<unknown[]> {
      try {
        if (!clock.isSet()) await clock.sync(await this.client);
        const [job, id, rateLimitMs, nextDue] = await super.moveToActive(token, name);
        return [job, id, rateLimitMs, toLocal(nextDue as number)];
      } catch (error) {
        await sleep(REST_MS);
        throw error;
      }
    }

    override async waitForJob(seconds: number): ReturnType<RedisQueueBackend['waitForJob']> {
      const marker = await super.waitForJob(seconds);
      // Polls keep the clock fresh. A worker that has none to make asks for the time.
      if (!marker && !clock.isFresh()) await clock.sync(await this.client);
      return marker && { ...marker, score: toLocal(marker.score) };
    }

    override execCommand(client: IRedisClient, command: string, args: unknown[]): unknown {
      // The only number that this script takes is the time, which tells it what is due.
      const converted =
        command === 'moveToActive'
          ? args.map((arg) => (typeof arg === 'number' ? arg + clock.offsetMs : arg))
          : args;
      return super.execCommand(client, command, converted);
    }
  }

  return bullmq.createRedisBackendFactory({ Backend });
}
