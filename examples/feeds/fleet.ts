// The feed service as a fleet: run as many copies as you like. Each change is printed by one.
// Arguments: a JSON file that lists the feeds' URLs, and the URL of a Redis.
import { createFleet } from 'xb/bullmq';
import { listTiming, readList } from './list.js';
import { onError, poll, timing, type FeedState } from './poll.js';

const [feedsFile, connection] = process.argv.slice(2);
if (!feedsFile || !connection) throw new Error('usage: fleet.ts feeds.json redis://host:port');

// The hosts allow 5 requests a second. A fleet's rate holds where requests arrive, unless one takes
// over a second to get there, as from a stalled worker. A rate of 4 leaves room for that one.
const options = { ...timing, connection, onError, groups: { rate: 4 } };
const feeds = createFleet<undefined, FeedState>('feed-service', options);
feeds.work((backoff) => poll(backoff, backoff.saved, backoff.save));

// The list has a poller too, so that only one copy at a time follows it.
const list = createFleet('feed-list', { ...listTiming, connection, onError });
list.work(async () => {
  const hosts = readList(feedsFile);
  const polled = new Set<string>();
  for await (const { id } of feeds.list()) polled.add(id);
  for (const id of polled) if (!hosts.has(id)) await feeds.kill(id);
  for (const [id, group] of hosts) if (!polled.has(id)) await feeds.do(id, undefined, { group });
});

process.once('SIGTERM', async () => {
  await list.close();
  await feeds.close({ deadline: '30s' });
});
await list.do('list');
