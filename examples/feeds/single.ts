// The feed service in one process. It prints a line of JSON for each change.
// Arguments: a JSON file that lists the feeds' URLs, and the file to keep its state in.
import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { createXb } from 'xb';
import { onError, poll, timing } from './poll.js';

const [feedsFile, stateFile] = process.argv.slice(2);
if (!feedsFile || !stateFile) throw new Error('usage: single.ts feeds.json state.json');
const urls: string[] = JSON.parse(readFileSync(feedsFile, 'utf8'));
const stored = existsSync(stateFile) ? JSON.parse(readFileSync(stateFile, 'utf8')) : {};
const seen = new Map<string, unknown>(urls.map((url) => [url, stored[url]?.seen]));

// The hosts allow 5 requests a second, counted as they arrive, while `rate` counts starts. With one
// request at a time and 250 ms between starts, six cannot arrive in a second, however late one is.
const xb = createXb({ ...timing, onError, groups: { rate: 4, concurrency: 1 } });
for (const url of urls) {
  const options = { id: url, group: new URL(url).host, start: stored[url] ?? 'spread' };
  xb.do(async (backoff) => seen.set(url, await poll(url, seen.get(url), backoff)), options);
}

/** Replaces the file in one step. A crash repeats only what was delivered since. */
function store(): void {
  const entries = xb
    .list()
    .map(({ id, delayMs, dueInMs }) => [id, { delayMs, dueInMs, seen: seen.get(id) }]);
  writeFileSync(`${stateFile}.new`, JSON.stringify(Object.fromEntries(entries)));
  renameSync(`${stateFile}.new`, stateFile!);
}
setInterval(store, 10_000).unref();

// `close` would leave no poller to store. Paused ones let the process exit too.
process.once('SIGTERM', async () => {
  xb.pauseAll();
  await xb.idle();
  store();
});
