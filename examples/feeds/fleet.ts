// The feed service as a fleet: run as many copies as you like. Each change is printed by one.
// Arguments: a JSON file that lists the feeds' URLs, and the URL of a Redis.
import { readFileSync } from 'node:fs';
import { createFleet } from 'xb/bullmq';
import { onError, poll, timing } from './poll.js';

const [feedsFile, connection] = process.argv.slice(2);
if (!feedsFile || !connection) throw new Error('usage: fleet.ts feeds.json redis://host:port');
const urls: string[] = JSON.parse(readFileSync(feedsFile, 'utf8'));

// The hosts allow 5 requests a second. A fleet's rate holds where requests arrive, unless one takes
// over a second to get there, as from a stalled worker. A rate of 4 leaves room for that one.
const fleet = createFleet('feed-service', { ...timing, connection, onError, groups: { rate: 4 } });
fleet.work(async (backoff) => backoff.save(await poll(backoff.id, backoff.saved, backoff)));
process.once('SIGTERM', () => fleet.close({ deadline: 20 }));

await Promise.all(urls.map((url) => fleet.do(url, undefined, { group: new URL(url).host })));
