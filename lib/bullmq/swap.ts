import { READ_NOW } from './clock.js';

/**
 * The one step that BullMQ lacks: write a job's data only if it is as expected, and add, move or
 * delete the job in the same step. Done as separate calls, a reset could undo a kill, and a kill
 * could delete the poller that replaced its own. A job that a worker has is only written to.
 *
 * It takes the stamp of the expected entry, or '' if none is expected, the new entry as JSON, and
 * a move: a due time, 'stay' or 'delete'. Last comes '', or the time at which the job must stand
 * for the move to be made. It returns Redis's time if it wrote, which spares a poll a request for
 * that, or else the entry that it found, if any.
 *
 * It relies on BullMQ 6's layout in Redis: a job is a hash, a delayed job's score is its time *
 * 4096, jobs that are due queue in the wait list, and a marker with the earliest time wakes workers.
 */
export const SWAP = `
  local job, delayed, wait, marker, meta = unpack(KEYS)
  local stamp, data, move, from = unpack(ARGV)
  local prefix, id = job:match('^(.*:)(.*)$')
  ${READ_NOW}

  local function schedule()
    redis.call('ZADD', delayed, move * 4096, id)
    local earliest = redis.call('ZRANGE', delayed, 0, 0, 'WITHSCORES')[2]
    redis.call('ZADD', marker, math.floor(earliest / 4096), '1')
  end

  -- Taking one job out of a list means searching it. So killed jobs stay in the wait list until a
  -- worker reaches them, or until they may be half of it. One pass then deletes them all.
  local function sweep()
    local length = redis.call('LLEN', wait)
    if redis.call('HINCRBY', meta, 'xb.kills', 1) * 2 < length then return end
    redis.call('HDEL', meta, 'xb.kills')
    for _ = 1, length do
      local queued = redis.call('RPOP', wait)
      if (redis.call('HGET', prefix .. queued, 'data') or ''):find('^{"killed":true') then
        redis.call('DEL', prefix .. queued)
      else
        redis.call('LPUSH', wait, queued)
      end
    end
  end

  local found = redis.call('HGET', job, 'data')
  if not found and stamp == '' then
    redis.call('HSET', job, 'name', 'poll', 'data', data, 'opts', '{}', 'timestamp', now)
    schedule()
    return now
  end
  if not found or stamp == '' then return found end
  if not found:find('"stamp":"' .. stamp .. '"', 1, true) then return found end

  -- A full Redis lets a script write if its first write frees memory.
  redis.call('HDEL', job, 'data')
  redis.call('HSET', job, 'data', data)
  if move == 'stay' then return now end
  if from ~= '' and math.floor((redis.call('ZSCORE', delayed, id) or 0) / 4096) ~= tonumber(from) then
    return now
  end
  local wasDelayed = redis.call('ZREM', delayed, id) == 1
  if move == 'delete' then
    if wasDelayed then redis.call('DEL', job) else sweep() end
  elseif wasDelayed then
    schedule()
  end
  return now`;
