/** A server in another process, and a careful client for it, written by hand. */
import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Counts } from './http-server.js';
import { waitFor, watch, type Figures } from './measure.js';

export interface Server {
  url: string;
  ask(message: 'count' | 'change'): Promise<Counts>;
}

export async function startServer(path: string): Promise<Server> {
  const child = fork(new URL('http-server.js', import.meta.url));
  const answer = async (): Promise<unknown> => (await once(child, 'message'))[0];
  return {
    url: `http://127.0.0.1:${(await answer()) as number}/${path}`,
    ask(message) {
      child.send(message);
      return answer() as Promise<Counts>;
    },
  };
}

/** What a client keeps of a body, to compare the next one with. */
export type Keep = (body: Buffer) => Buffer;
export const wholeBody: Keep = (body) => body;
export const digest: Keep = (body) => createHash('sha256').update(body).digest();

/** Gives a function that polls once, with a timeout and an ETag, and tells whether there was news. */
export function checkByHand(url: string, keep: Keep): () => Promise<boolean> {
  let last: Buffer | undefined;
  let etag: string | null = null;
  return async () => {
    const controller = new AbortController();
    const timer = setTimeout(() => controller.abort(), 30_000);
    try {
      const headers: HeadersInit = etag ? { 'if-none-match': etag } : {};
      const response = await fetch(url, { headers, signal: controller.signal });
      if (response.status === 304) return false;
      if (!response.ok) throw new Error(`HTTP ${response.status}`);
      const kept = keep(Buffer.from(await response.arrayBuffer()));
      etag = response.headers.get('etag');
      if (last?.equals(kept)) return false;
      last = kept;
      return true;
    } finally {
      clearTimeout(timer);
    }
  };
}

/** Starts a client that polls without end, and calls `onNews` for the first body and each change. */
export type Client = (url: string, onNews: () => void) => unknown;

/** The CPU for a poll of unchanged content. The clients must then notice one change, once each. */
export async function unchanged(path: string, client: Client): Promise<Figures> {
  const server = await startServer(path);
  const clients = 10;
  let news = 0;
  for (let i = 0; i < clients; i++) client(server.url, () => news++);
  const polls = async (): Promise<number> => (await server.ask('count')).requests;
  // It takes thousands of polls until `fetch` is compiled, which matters only beside a small body.
  const warmUp = Number(path) > 1e6 ? 100 : 6000;
  while ((await polls()) < warmUp) await sleep(100);
  const { ns } = await watch(polls, 1000);

  assert.equal(news, clients);
  const { requests, notModified } = await server.ask('change');
  // xb checks on 64 answers of 304 with one full fetch.
  if (path.endsWith('etag')) assert(notModified > 0.9 * requests, 'too few were conditional');
  await waitFor('the change', () => news === 2 * clients);
  return { 'µs/poll': ns / 1000 };
}
