/** Measures clients against a server in another process. */
import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Content, Counts } from './http-server.js';
import { waitFor, watch, type Figures } from './measure.js';

const CLIENTS = 50;

/** Starts to poll without end, 1 ms apart, and calls `onNews` for the first body and each change. */
export type Client = (url: string, onNews: () => void) => unknown;

/** The CPU for a poll of unchanged content. The clients must then notice one change, once each. */
export async function unchanged(content: Content, client: Client): Promise<Figures> {
  const server = fork(new URL('http-server.js', import.meta.url), [JSON.stringify(content)]);
  const [url] = (await once(server, 'message')) as [string];
  async function ask(message: 'count' | 'change'): Promise<Counts> {
    server.send(message);
    return (await once(server, 'message'))[0] as Counts;
  }
  // The server on loopback signs its own certificate. Node would warn of this setting in each run.
  process.env.NODE_TLS_REJECT_UNAUTHORIZED = '0';
  process.removeAllListeners('warning');

  let news = 0;
  for (let i = 0; i < CLIENTS; i++) client(url, () => news++);
  // It takes thousands of polls until a client is compiled.
  await sleep(2000);
  const { ns } = await watch(async () => (await ask('count')).requests, 1000);

  assert.equal(news, CLIENTS);
  const { requests, notModified } = await ask('change');
  // xb checks on 64 answers of 304 with one full fetch.
  if (content.hasEtag) assert(notModified > 0.9 * requests, 'too few were conditional');
  await waitFor('the change', () => news === 2 * CLIENTS);
  return { 'µs/poll': ns / 1000 };
}
