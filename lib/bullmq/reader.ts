/** Reads pollers for `inspect` and `list`, a small page at a time. */
import { parse, type Stored } from './entry.js';
import type { Groups } from './groups.js';
import { JOB_PREFIX } from './keys.js';
import { script } from './lua.js';
import type { FleetRedis } from './redis.js';

/**
 * One step through the keys. A job keeps its key while it moves between BullMQ's sets, so none is
 * missed. A cursor means nothing to another server, so the scan starts over after a restart or a
 * failover. It is a script so that a Cluster sends it to the fleet's node.
 */
const SCAN = script(
  'xbScan',
  `local info = redis.pcall('INFO', 'server')
  local server = type(info) == 'string' and info:match('run_id:(%x+)') or ''
  local pattern = prefix:gsub('%p', '\\\\%0') .. '${JOB_PREFIX}*'
  local page = redis.call('SCAN', server == ARGV[2] and ARGV[1] or 0, 'MATCH', pattern, 'COUNT', 500)
  local ids = {}
  for _, key in ipairs(page[2]) do
    local id = key:sub(#prefix + 1)
    if not id:find(':') then table.insert(ids, id) end
  end
  return { page[1], server, ids }`,
);

/**
 * Gives the data of each job and when its call began, and stops early once it has a megabyte. It
 * looks for the job's lock, since BullMQ's `getJobState` searches the whole wait list.
 */
const READ = script(
  'xbRead',
  `local jobs, bytes = {}, 0
  for _, id in ipairs(ARGV) do
    local job = redis.call('HMGET', prefix .. id, 'data', 'processedOn')
    local isRunning = redis.call('EXISTS', prefix .. id .. ':lock') == 1
    table.insert(jobs, { job[1] or '', isRunning and job[2] or '' })
    bytes = bytes + #(job[1] or '')
    if bytes > 2 ^ 20 then break end
  end
  return { now, jobs }`,
);

/** Where a scan has got to, and on which server. */
export type Cursor = [position: string, server: string];

export class Reader {
  readonly #redis: FleetRedis;
  readonly #groups: Groups;

  constructor(redis: FleetRedis, groups: Groups) {
    this.#redis = redis;
    this.#groups = groups;
  }

  /** Some job ids, and the cursor for more if there may be any. */
  async scan(cursor: Cursor = ['0', '']): Promise<{ jobIds: string[]; next: Cursor | undefined }> {
    const [position, server, jobIds] = await this.#redis.run<[...Cursor, string[]]>(
      SCAN,
      ...cursor,
    );
    return { jobIds, next: position === '0' ? undefined : [position, server] };
  }

  /** Takes one or more ids off the front of `jobIds`, and gives those pollers that are live. */
  async take(jobIds: string[]): Promise<Stored[]> {
    const [, jobs] = await this.#redis.run<[number, [string, string][]]>(READ, ...jobIds);
    jobIds.splice(0, jobs.length);
    const live = jobs.flatMap(([json, began]) => {
      const entry = parse(json);
      return entry && !entry.killed ? [{ entry, runningSince: Number(began) || undefined }] : [];
    });
    const holds = new Map<string | undefined, number>();
    const groups = new Set(live.flatMap(({ entry }) => entry.group ?? []));
    await Promise.all(
      Array.from(groups, async (group) => holds.set(group, await this.#groups.heldUntil(group))),
    );
    return live.map((each) => ({ ...each, groupHeldUntil: holds.get(each.entry.group) ?? 0 }));
  }
}
