/**
 * All that a fleet assumes of BullMQ beyond its public interface. `fleet-internals.spec.js` tests
 * each point against the installed version, and the peer range names the minors that have passed.
 *
 * The keys of a queue start with `bull:<name>:`.
 *
 *     <id>       a job: a hash with `data`, and `processedOn` once a worker has fetched it
 *     delayed    waiting jobs, each scored by its due time * 4096
 *     marker     wakes a worker: member 1 at the time that is its score, and member 0 at once
 *     wait       due jobs, pushed on the left and fetched from the right
 *     active     the jobs that workers have
 *     <id>:lock  the token of the worker that has the job
 *     stalled    active jobs that the next check takes over, if they have no lock
 *     events     a stream that fetching adds to, and does not trim
 *     meta       a hash, in which fields that BullMQ does not know are left alone
 *
 * A worker fetches with `moveToActive`, which calls the private `execCommand` with the local time as
 * its only number. It answers with the job, its id, a rate limit and the next due time. The worker
 * compares that time, the job's `processedOn` and a marker's score with its local clock.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import type { BackendFactory, IRedisClient, RedisQueueBackend } from 'bullmq';
import { isDemoted, REST_MS, TICK_MS } from './connection.js';
import bullmq from './peer.cjs';
import type { FleetRedis } from './redis.js';

/** The one key that a script is given. On a Cluster it picks the node that has the whole fleet. */
export const META_KEY = 'meta';

/** The Lua functions through which scripts reach BullMQ's keys. */
export const QUEUE_FUNCTIONS = `
  local meta = KEYS[1]
  local prefix = meta:match('^.*:')
  local delayed, wait, marker = prefix .. 'delayed', prefix .. 'wait', prefix .. 'marker'

  local function addJob(id, data)
    call('HSET', prefix .. id, 'name', 'poll', 'data', data, 'opts', '{}', 'timestamp', now)
  end

  local function dataOf(id) return call('HGET', prefix .. id, 'data') end
  local function setData(id, data) replace(prefix .. id, 'data', data) end
  local function deleteJob(id) call('DEL', prefix .. id) end
  local function lockOf(id) return call('GET', prefix .. id .. ':lock') end
  local function fetchedAt(id) return call('HGET', prefix .. id, 'processedOn') end

  local function schedule(id, time)
    call('ZADD', delayed, time * 4096, id)
    local earliest = call('ZRANGE', delayed, 0, 0, 'WITHSCORES')[2]
    call('ZADD', marker, math.floor(earliest / 4096), '1')
  end

  local function unschedule(id) return call('ZREM', delayed, id) == 1 end

  local function scheduledAt(id)
    local score = call('ZSCORE', delayed, id)
    return score and math.floor(score / 4096)
  end

  local function wakeWorker()
    if call('EXISTS', delayed, wait) > 0 then call('ZADD', marker, 0, '0') end
  end

  -- Takes a job from its worker, and tells whether one had it.
  local function release(id)
    call('DEL', prefix .. id .. ':lock')
    call('SREM', prefix .. 'stalled', id)
    call('XTRIM', prefix .. 'events', 'MAXLEN', '~', '100')
    return call('LREM', prefix .. 'active', '-1', id) == 1
  end

  -- Taking one job out of a list means searching it. So killed jobs stay in the wait list until a
  -- worker reaches them, or until they may be half of it. One pass then deletes them all.
  local function countKill(isKilled)
    local length = call('LLEN', wait)
    if call('HINCRBY', meta, 'xb.kills', 1) * 2 < length then return end
    call('HDEL', meta, 'xb.kills')
    for _ = 1, length do
      local id = call('RPOP', wait)
      if isKilled(id) then deleteJob(id) else call('LPUSH', wait, id) end
    end
  end`;

type Fetched = [job: { processedOn: number } | null, id: string, limitMs: number, nextDue: number];

/**
 * Changes how a BullMQ worker fetches jobs: it rests after a failure, and it goes by Redis's clock.
 * BullMQ reads the local one, so times are converted on their way to Redis and back.
 */
export function workerBackend(redis: FleetRedis): BackendFactory<RedisQueueBackend> {
  const { clock } = redis;
  const toLocal = (time: number): number => time && time - clock.offsetMs;

  class Backend extends bullmq.RedisQueueBackend {
    override async moveToActive(token: string, name?: string): Promise<Fetched> {
      try {
        if (!clock.isSet()) await redis.syncClock();
        const [job, id, limitMs, nextDue] = (await super.moveToActive(token, name)) as Fetched;
        if (job) job.processedOn = toLocal(job.processedOn);
        return [job, id, limitMs, toLocal(nextDue)];
      } catch (error) {
        await sleep(REST_MS);
        throw error;
      }
    }

    override async waitForJob(seconds: number): ReturnType<RedisQueueBackend['waitForJob']> {
      const marker = await super.waitForJob(seconds).catch((error: unknown) => {
        if (!isDemoted(error)) throw error;
        // After a wait that fails, BullMQ forgets when the next job is due, and waits for 10 s.
        this.emit('error', error);
        return sleep(REST_MS, null);
      });
      // Polls keep the clock fresh. A worker that has none to make asks for the time.
      if (!marker) await redis.syncClock();
      return marker && { ...marker, score: toLocal(marker.score) };
    }

    /** BullMQ would open a connection that `close` has ended, even while it waits for that one. */
    override async reconnectBlocking(): Promise<void> {
      const client = await this.blockingClient;
      while (!this.closing && /connect|close/.test(client!.status)) await sleep(TICK_MS);
      if (!this.closing) await super.reconnectBlocking();
    }

    override execCommand(client: IRedisClient, command: string, args: unknown[]): unknown {
      const converted =
        command === 'moveToActive'
          ? args.map((arg) => (typeof arg === 'number' ? arg + clock.offsetMs : arg))
          : args;
      return super.execCommand(client, command, converted);
    }
  }

  return bullmq.createRedisBackendFactory({ Backend });
}
