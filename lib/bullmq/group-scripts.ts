/**
 * A group in Redis. It has three keys, which all expire:
 *
 *     gate      when its hold ends, when its rate allows the next call, and its backoff's delay
 *     :recent   its latest calls, each with the time until which it counts against the rate
 *     :line     its waiting pollers, by due time
 *
 * Every call in a group first takes a turn at the gate, and that alone keeps the limits. The line
 * is there so that pollers need not ask again and again. Only the job of the first in line is
 * scheduled for the moment that the gate opens, and each change to the line schedules the new first.
 *
 *     line     a ─── b ─── c ─── … ─── z
 *     job at   opening     well after its turn should have come
 *
 * So a crowd costs nothing while it waits. Yet each poller is still a delayed job, which comes by
 * itself if it is never brought forward, as when the line has expired.
 */
import { script, type Script } from './lua.js';

/** A host counts a request when it arrives. That is taken to be by the end of its call, or this. */
export const ARRIVAL_MS = 1000;

export const GROUP_FUNCTIONS = `
  -- How long an open gate waits for the first in line.
  local PATIENCE = 1000
  -- Woken pollers stand at their due time plus this, which is ahead of all others.
  local WOKEN = -2 ^ 52

  local function keepUntil(key, time)
    local ms = math.min(math.ceil(time - now), 2 ^ 53)
    if call('PTTL', key) < ms then call('PEXPIRE', key, ms) end
  end

  local function openGroup(name)
    local key = prefix .. name
    local gate = call('HMGET', key, 'heldUntil', 'nextStart', 'most', 'overtook', 'delay', 'booked')
    local group = {
      key = key,
      line = key .. ':line',
      recent = key .. ':recent',
      heldUntil = tonumber(gate[1]) or 0,
      nextStart = tonumber(gate[2]) or 0,
      overtook = gate[4] == '1',
      delay = tonumber(gate[5]) or 0,
      booked = gate[6] == '1',
    }
    local last = gate[3] and gate[3] - 1
    local counted = last and call('ZREVRANGE', group.recent, last, last, 'WITHSCORES')[2]
    group.opensAt = math.max(group.heldUntil, math.floor(group.nextStart), tonumber(counted) or 0)
    return group
  end

  local function hold(group, time)
    if time <= group.heldUntil then return end
    replace(group.key, 'heldUntil', time)
    keepUntil(group.key, time)
  end

  local function countStart(group, at, turn, spacing, most)
    -- A start that is a little late does not put off the next, or high rates would not be reached.
    local nextStart = (at - group.nextStart <= 10 and group.nextStart or at) + spacing
    local countsUntil = at + ${ARRIVAL_MS} + math.ceil(most * spacing)
    call('ZREMRANGEBYSCORE', group.recent, 0, now)
    call('HSET', group.key, 'nextStart', nextStart, 'most', most)
    call('ZADD', group.recent, countsUntil, turn)
    keepUntil(group.key, countsUntil)
    keepUntil(group.recent, countsUntil)
  end

  -- Whose turn is next, and who comes after, each with its place. Woken pollers get every other
  -- turn at most, so that nobody starves.
  local function front(group)
    local two = call('ZRANGE', group.line, 0, 1, 'WITHSCORES')
    if group.overtook and tonumber(two[2] or 0) < 0 then
      local passed = call('ZRANGEBYSCORE', group.line, 0, now, 'WITHSCORES', 'LIMIT', 0, 1)
      if passed[1] then return passed[1], passed[2], two[1], two[2] end
    end
    return unpack(two)
  end

  -- Schedules a job for when it could start, plus a margin. Without a rate there are no turns to
  -- wait for, so none is put off. A job that a worker has leaves the line, until it is put back.
  local function scheduleTurn(group, id, place, margin)
    local at = scheduledAt(id)
    if not at then
      call('ZREM', group.line, id)
      return false
    end
    local time = math.max(tonumber(place), group.opensAt, now) + margin
    if time < at or (time > at and margin > 0 and group.nextStart > 0) then schedule(id, time) end
    return true
  end

  -- The second in line is scheduled for a little later, in case the first one's worker dies.
  local function scheduleFront(group)
    for _ = 1, 100 do
      local first, place, second, secondPlace = front(group)
      if not first then return end
      if scheduleTurn(group, first, place, 0) then
        if second then scheduleTurn(group, second, secondPlace, PATIENCE) end
        return tonumber(place)
      end
    end
  end

  local function joinLine(group, id, due, spacing, afterHold, woken)
    if spacing == 0 and due < group.heldUntil then due = group.heldUntil + afterHold end
    call('ZADD', group.line, woken and due <= now and due + WOKEN or due, id)
    local time = due
    if spacing > 0 then
      local ahead = call('ZRANK', group.line, id)
      local turn = math.max(group.opensAt, now) + 2 * ahead * spacing
      time = math.ceil(math.max(due, turn)) + PATIENCE
    end
    schedule(id, time)
    keepUntil(group.line, math.max(time, now) + PATIENCE)
    scheduleFront(group)
  end`;

/**
 * Asks whether a call may start. It answers with the time, 1 or 0, and when the gate next opens,
 * which is 0 after a yes if nobody will be waiting then. After a yes comes the group's delay.
 */
export const TAKE_TURN = script(
  'xbTakeTurn',
  `${GROUP_FUNCTIONS}
  local name, id, turn, woken = unpack(ARGV)
  local spacing, most = tonumber(ARGV[5]), tonumber(ARGV[6])
  -- A turn that is asked for again was not used. A full Redis lets a script write after this.
  call('ZREM', prefix .. name .. ':recent', turn)
  local group = openGroup(name)
  if now < group.opensAt then return { now, 0, group.opensAt } end
  if spacing == 0 then
    call('ZREM', group.line, id)
    return { now, 1, 0, group.delay }
  end

  local place = call('ZSCORE', group.line, id)
  if place and front(group) ~= id then return { now, 0, now + PATIENCE } end
  call('ZREM', group.line, id)
  countStart(group, now, turn, spacing, most)
  call('HSET', group.key, 'overtook', woken, 'booked', 0)

  group = openGroup(name)
  local due = scheduleFront(group)
  return { now, 1, due and due <= group.opensAt and group.opensAt or 0, group.delay }`,
);

/** A call has ended, so its request has arrived, and counts for one more window from now. */
export const END_TURN = script(
  'xbEndTurn',
  `local recent, turn, countsUntil = prefix .. ARGV[1] .. ':recent', ARGV[2], now + 1 + ARGV[3]
  if countsUntil < tonumber(call('ZSCORE', recent, turn) or 0) then
    call('ZADD', recent, countsUntil, turn)
  end`,
);

/** A script whose first argument is the key of its `group`. */
function groupScript(name: string, body: string): Script {
  return script(name, `${GROUP_FUNCTIONS} local group = openGroup(ARGV[1]) ${body}`);
}

/**
 * Books a start for when the gate opens, unless that is too far off. A guest takes at most every
 * other turn while others wait. It answers with the time, the wait until the opening, and 1 or 0.
 */
export const BOOK_TURN = groupScript(
  'xbBookTurn',
  `local at, spacing, isGuest = math.max(now, group.opensAt), tonumber(ARGV[4]), ARGV[6] == '1'
  local _, place = front(group)
  local othersWait = place and tonumber(place) <= now and now < group.opensAt + PATIENCE
  local yields = isGuest and othersWait and group.booked
  if yields or at - now > tonumber(ARGV[2]) then return { now, at - now, 0 } end
  if spacing > 0 then
    countStart(group, at, ARGV[3], spacing, tonumber(ARGV[5]))
    call('HSET', group.key, 'booked', 1)
    scheduleFront(openGroup(ARGV[1]))
  end
  return { now, at - now, 1 }`,
);

export const HELD_UNTIL = groupScript('xbHeldUntil', 'return group.heldUntil');

export const HOLD = groupScript('xbHold', 'hold(group, tonumber(ARGV[2]))');

/**
 * Doubles the group's delay from min to max, and holds the group for that long. Calls that end during
 * a hold began before it, so they say nothing new. The delay outlives its hold by max.
 */
export const BACK_OFF = groupScript(
  'xbBackOff',
  `local min, max = tonumber(ARGV[2]), tonumber(ARGV[3])
  if now < group.heldUntil then return end
  local delay = math.min(math.max(2 * group.delay, min), max)
  hold(group, now + 1 + delay)
  call('HSET', group.key, 'delay', delay)
  keepUntil(group.key, now + delay + max)`,
);

export const RESET = groupScript(
  'xbReset',
  `if now >= group.heldUntil then call('HDEL', group.key, 'delay') end`,
);
