import { QUEUE_FUNCTIONS } from './internals.js';

export interface Script {
  name: string;
  lua: string;
}

/** What all of a fleet's scripts start with. `now` is Redis's time in milliseconds. */
const PRELUDE = `
  -- Redis does not always say which command it refused, as for want of a right.
  local function call(command, ...)
    local reply = redis.pcall(command, ...)
    if type(reply) ~= 'table' or not reply.err then return reply end
    error('xb: Redis refused the command ' .. command .. ': ' .. reply.err, 0)
  end

  -- A full Redis lets a script write if its first write frees memory.
  local function replace(key, field, value)
    call('HDEL', key, field)
    call('HSET', key, field, value)
  end

  local time = call('TIME')
  local now = time[1] * 1000 + math.floor(time[2] / 1000)
  ${QUEUE_FUNCTIONS}`;

/** It answers '' in place of nothing, which is how BullMQ's adapters answer a request that was cut off. */
export function script(name: string, body: string): Script {
  return { name, lua: `${PRELUDE}\nreturn (function() ${body}\nend)() or ''` };
}
