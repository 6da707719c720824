// The feed service in one process. It prints a line of JSON for each change.
// Arguments: a JSON file that lists the feeds' URLs, and the file to keep its state in.
import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import Xb, { createXb, type Backoff, type Snapshot } from 'xb';
import { listTiming, readList } from './list.js';
import { onError, poll, timing, type FeedState } from './poll.js';

type Stored = Snapshot & { feed?: FeedState };

const [feedsFile, stateFile] = process.argv.slice(2);
if (!feedsFile || !stateFile) throw new Error('usage: single.ts feeds.json state.json');

// The hosts allow 5 requests a second, counted as they arrive, while `rate` counts starts. A rate of
// 4, with one call at a time, leaves room for a request that is slow to arrive.
const feeds = createXb({
  ...timing,
  start: 'spread',
  groups: { rate: 4, concurrency: 1 },
  onError(error, backoff) {
    onError(error, backoff);
    // A ban must outlast a crash too.
    if (feeds.inspect(backoff.id)?.groupHeldMs) store();
  },
});
const states = new Map<string, FeedState | undefined>();

function check(backoff: Backoff): Promise<void> {
  return poll(backoff, states.get(backoff.id), (state) => states.set(backoff.id, state));
}

/** Starts the feeds that have joined the list, and stops those that have left it. */
function followList(): void {
  const hosts = readList(feedsFile!);
  for (const { id } of feeds.list()) if (!hosts.has(id) && feeds.kill(id)) states.delete(id);
  for (const [id, group] of hosts) if (!feeds.inspect(id)) feeds.do(check, { id, group });
}

/** Replaces the file in one step. A crash repeats only what was delivered since. */
function store(): void {
  const stored = feeds
    .list()
    .map((each) => ({ ...each, lastError: undefined, feed: states.get(each.id) }));
  writeFileSync(`${stateFile}.new`, JSON.stringify(stored));
  renameSync(`${stateFile}.new`, stateFile!);
}

// Each poller goes on with its wait, its hold and that of its host.
const stored = existsSync(stateFile)
  ? (JSON.parse(readFileSync(stateFile, 'utf8')) as Stored[])
  : [];
for (const start of stored) {
  states.set(start.id, start.feed);
  feeds.do(check, { id: start.id, group: start.group, start });
}
Xb.do(followList, listTiming);
Xb.do(store, { min: '10s', factor: 1 });

// `close` would leave no poller to store. Paused ones let the process exit too.
process.once('SIGTERM', async () => {
  Xb.killAll();
  feeds.pauseAll();
  await feeds.idle();
  store();
});
