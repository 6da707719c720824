/**
 * What all of a fleet's scripts start with.
 *
 * They rely on BullMQ 6's layout in Redis. A job is a hash. While it waits, its score in the delayed
 * set is its time * 4096, and a marker with the earliest time wakes workers. Once due, it queues in
 * the wait list. A worker moves it to the active list, and has a lock on it that holds a token.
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
  ${body}`;
  return { name, lua };
}
