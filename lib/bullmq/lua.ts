/**
 * What all of a fleet's scripts start with.
 *
 * They rely on BullMQ 6's layout in Redis: a job is a hash, a delayed job's score is its time *
 * 4096, jobs that are due queue in the wait list, and a marker with the earliest time wakes workers.
 */
import { READ_NOW } from './clock.js';

/** The keys that every script is given. On a Cluster they pick the node that has the whole fleet. */
export const QUEUE_KEYS = ['delayed', 'wait', 'marker'];

export interface Script {
  name: string;
  lua: string;
}

export function script(name: string, body: string): Script {
  const lua = `
  local delayed, wait, marker = unpack(KEYS)
  local prefix = delayed:match('^.*:')
  ${READ_NOW}

  local function schedule(id, time)
    redis.call('ZADD', delayed, time * 4096, id)
    local earliest = redis.call('ZRANGE', delayed, 0, 0, 'WITHSCORES')[2]
    redis.call('ZADD', marker, math.floor(earliest / 4096), '1')
  end

  -- Gives nothing for a job that is queued, running or gone.
  local function scheduledAt(id)
    local score = redis.call('ZSCORE', delayed, id)
    return score and math.floor(score / 4096)
  end
  ${body}`;
  return { name, lua };
}
