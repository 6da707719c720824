import { GROUP_FUNCTIONS } from './group-scripts.js';
import { script } from './lua.js';

/**
 * The one step that BullMQ lacks: write a job's data only if it is as expected, and add, move or
 * delete the job in the same step. Done as separate calls, a reset could undo a kill, and a kill
 * could delete the poller that replaced its own. A job that a worker has is only written to, unless
 * that worker is putting it back. So a call's result and its next wait are stored together or not at all.
 *
 *     id       the job's
 *     stamp    of the expected entry, or '' if none is expected
 *     data     the new entry, as JSON
 *     move     a due time, 'stay' or 'delete'
 *     token    of the worker's lock if the job is being put back, or else ''
 *     leaves   the group of the expected entry, or ''
 *     joins    the group of the new entry, if any, followed by the arguments of `joinLine`
 *
 * If it wrote, it returns a list of Redis's time, which spares a poll a request for that, and the
 * end of the group's hold. Otherwise it returns the entry that it found, if any.
 */
export const SWAP = script(
  'xbSwap',
  `${GROUP_FUNCTIONS}
  local id, stamp, data, move, token, leaves, joins, spacing, afterHold, woken = unpack(ARGV)
  local job, meta = prefix .. id, prefix .. 'meta'
  local written = { now, 0 }

  local function place()
    if not joins then return schedule(id, move) end
    local group = openGroup(joins)
    joinLine(group, id, tonumber(move), tonumber(spacing), tonumber(afterHold), woken == '1')
    written[2] = group.heldUntil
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

  -- Takes the job from its worker, as BullMQ's own scripts do, which also trim its events.
  local function release()
    redis.call('DEL', job .. ':lock')
    redis.call('SREM', prefix .. 'stalled', id)
    redis.call('XTRIM', prefix .. 'events', 'MAXLEN', '~', '100')
    return redis.call('LREM', prefix .. 'active', '-1', id) == 1
  end

  local found = redis.call('HGET', job, 'data')
  -- After a lost connection the client sends a command again.
  if found == data then return written end
  if token ~= '' and redis.call('GET', job .. ':lock') ~= token then
    return redis.error_reply('ERR xb: this worker has lost its lock on ' .. id .. ', which another takes over')
  end
  if not found and stamp == '' then
    redis.call('HSET', job, 'name', 'poll', 'data', data, 'opts', '{}', 'timestamp', now)
    place()
    return written
  end
  if not found or stamp == '' then return found end
  if not found:find('"stamp":"' .. stamp .. '"', 1, true) then return found end

  -- A full Redis lets a script write if its first write frees memory.
  redis.call('HDEL', job, 'data')
  redis.call('HSET', job, 'data', data)
  if move == 'stay' then return written end

  local left = leaves ~= '' and openGroup(leaves)
  local wasInLine = left and redis.call('ZREM', left.line, id) == 1
  local isFree = token ~= '' and release() or redis.call('ZREM', delayed, id) == 1
  if move == 'delete' then
    if isFree then redis.call('DEL', job) else sweep() end
  elseif isFree then
    place()
  end
  if wasInLine then summonFirst(left) end
  return written`,
);
