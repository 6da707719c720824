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
  local written = { now, 0 }

  local function place()
    if not joins then return schedule(id, move) end
    local group = openGroup(joins)
    joinLine(group, id, tonumber(move), tonumber(spacing), tonumber(afterHold), woken == '1')
    written[2] = group.heldUntil
  end

  local function isKilled(queued) return (dataOf(queued) or ''):find('^{"killed":true') end

  local found = dataOf(id)
  -- After a lost connection the client sends a command again.
  if found == data then return written end
  if token ~= '' and lockOf(id) ~= token then
    return redis.error_reply('ERR xb: this worker has lost its lock on ' .. id .. ', which another takes over')
  end
  if not found and stamp == '' then
    addJob(id, data)
    place()
    return written
  end
  if not found or stamp == '' then return found end
  if not found:find('"stamp":"' .. stamp .. '"', 1, true) then return found end

  setData(id, data)
  if move == 'stay' then return written end

  local left = leaves ~= '' and openGroup(leaves)
  local wasInLine = left and call('ZREM', left.line, id) == 1
  local isFree = token ~= '' and release(id) or unschedule(id)
  if move == 'delete' then
    if isFree then deleteJob(id) else countKill(isKilled) end
  elseif isFree then
    place()
  end
  if wasInLine then scheduleFront(left) end
  return written`,
);
