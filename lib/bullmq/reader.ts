/** Reads pollers for `inspect` and `list`, a small page at a time. */
import { parse, type Stored } from './entry.js';
import type { FleetGroups } from './groups.js';
import { JOB_PREFIX } from './keys.js';
import { script } from './lua.js';
import type { FleetRedis } from './redis.js';

/** One step through the keys. A job keeps its key while it moves between BullMQ's sets, so none is missed. */
const SCAN = script(
  'xbScan',
  `local info = redis.pcall('INFO', 'server')
  local pattern = prefix:gsub('%p', '\\\\%0') .. '${JOB_PREFIX}*'
  local page = call('SCAN', ARGV[1], 'MATCH', pattern, 'COUNT', 500)
  local ids = {}
  for _, key in ipairs(page[2]) do
    local id = key:sub(#prefix + 1)
    if not id:find(':') then table.insert(ids, id) end
  end
  return { page[1], type(info) == 'string' and info:match('run_id:(%x+)') or '', ids }`,
);

/**
 * Gives the data of each job and when its call began, and stops early once it has a megabyte. It
 * looks for the job's lock, since BullMQ's `getJobState` searches the whole wait list.
 */
const READ = script(
  'xbRead',
  `local jobs, bytes = {}, 0
  for _, id in ipairs(ARGV) do
    local data = dataOf(id) or ''
    table.insert(jobs, { data, lockOf(id) and fetchedAt(id) or '' })
    bytes = bytes + #data
    if bytes > 2 ^ 20 then break end
  end
  return { now, jobs }`,
);

/** Where a scan has got to, and on which server. */
export type Cursor = [position: string, server: string];

export class EntryReader {
  constructor(
    private readonly redis: FleetRedis,
    private readonly groups: FleetGroups,
  ) {}

  /**
   * Some job ids, and the cursor for more if there may be any. A position means nothing to another
   * server, so the scan starts over after a restart or a failover. Without the right to INFO, only
   * a new connection shows those, and a Cluster client hides its connections.
   */
  async scan(cursor?: Cursor): Promise<{ jobIds: string[]; next: Cursor | undefined }> {
    const { connection } = this.redis;
    const reply = await this.redis.run<[...Cursor, string[]]>(SCAN, cursor?.[0] ?? '0');
    const [position, runId, jobIds] = reply;
    if (!runId && connection.client!.isCluster) {
      throw new Error('xb: on a Cluster, list needs a Redis user with the right to INFO');
    }
    const server = runId || `${connection.reconnectedAt}`;
    if (cursor && cursor[1] !== server) return { jobIds, next: ['0', server] };
    return { jobIds, next: position === '0' ? undefined : [position, server] };
  }

  /** Takes one or more ids off the front of `jobIds`, and gives those pollers that are live. */
  async take(jobIds: string[]): Promise<Stored[]> {
    const [, jobs] = await this.redis.run<[number, [string, string][]]>(READ, ...jobIds);
    jobIds.splice(0, jobs.length);
    const live = jobs.flatMap(([json, began]) => {
      const entry = parse(json);
      return entry && !entry.killed ? [{ entry, runningSince: Number(began) || undefined }] : [];
    });
    const holds = new Map<string | undefined, number>();
    const groups = new Set(live.flatMap(({ entry }) => entry.group ?? []));
    await Promise.all(
      Array.from(groups, async (group) => holds.set(group, await this.groups.heldUntil(group))),
    );
    return live.map((each) => ({ ...each, groupHeldUntil: holds.get(each.entry.group) ?? 0 }));
  }
}
