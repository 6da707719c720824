// Feeds on 20 loopback hosts, which note every request that they get.
import type { IncomingMessage, ServerResponse } from 'node:http';
import { serve } from '../../support/server.js';

const HOSTS = 20;
export const BAN_MS = 8000;

/**
 * An `etag` or `dated` feed answers 304 to its validator, and a `bare` one has none. A `volatile`
 * one has a new time stamp and ETag in every answer. A number is the status of a feed that is gone.
 */
type Kind = 'etag' | 'dated' | 'bare' | 'volatile' | 404 | 410;

/** What every 20 feeds are made of. */
const KINDS: Kind[] = [
  404,
  410,
  ...Array<Kind>(3).fill('volatile'),
  ...Array<Kind>(3).fill('bare'),
  ...Array<Kind>(3).fill('dated'),
  ...Array<Kind>(9).fill('etag'),
];

export interface Feed {
  url: string;
  kind: Kind;
  items: string[];
  modified: Date;
  /** When it last answered for itself, which it does not during a ban. */
  askedAt: number;
}

export interface Host {
  feeds: Feed[];
  /** The requests in order of arrival. All times are those of `performance.now()`. */
  requests: { at: number; status: number }[];
  bannedAt?: number;
}

/** The first host bans its client once, when it has answered for a third of its feeds. */
export function startHosts(feedsPerHost: number): Promise<Host[]> {
  return Promise.all(
    Array.from({ length: HOSTS }, (_, index) =>
      startHost(feedsPerHost, index === 0 ? Math.ceil(feedsPerHost / 3) : Infinity),
    ),
  );
}

/** Makes a real change. */
export function publish(feed: Feed): void {
  feed.items.push(`item ${feed.items.length + 1}`);
  feed.modified = new Date();
}

async function startHost(feedCount: number, banAfter: number): Promise<Host> {
  const host: Host = { feeds: [], requests: [] };
  const origin = await serve((request, response) => {
    const at = performance.now();
    if (host.requests.length === banAfter) host.bannedAt = at;
    const banLeftMs = BAN_MS - (at - (host.bannedAt ?? -Infinity));
    const feed = host.feeds[Number(request.url!.slice(1))];
    if (banLeftMs > 0) {
      response.writeHead(429, { 'retry-after': `${Math.ceil(banLeftMs / 1000)}` }).end();
    } else if (feed) {
      feed.askedAt = at;
      answer(feed, request, response);
    } else {
      response.writeHead(404).end();
    }
    host.requests.push({ at, status: response.statusCode });
  });
  host.feeds = Array.from({ length: feedCount }, (_, index) => ({
    url: `${origin}/${index}`,
    kind: KINDS[index % KINDS.length]!,
    items: ['item 1'],
    modified: new Date('2020-01-01'),
    askedAt: -Infinity,
  }));
  return host;
}

function answer(feed: Feed, { headers }: IncomingMessage, response: ServerResponse): void {
  const { kind, items } = feed;
  if (typeof kind === 'number') return void response.writeHead(kind).end();

  const generatedAt = kind === 'volatile' ? Date.now() : undefined;
  const etag = `"${generatedAt ?? items.length}"`;
  const modified = feed.modified.toUTCString();
  if (kind === 'etag' || kind === 'volatile') response.setHeader('etag', etag);
  if (kind === 'dated') response.setHeader('last-modified', modified);

  if (headers['if-none-match'] === etag || headers['if-modified-since'] === modified) {
    response.writeHead(304).end();
  } else {
    response.setHeader('content-type', 'application/json');
    response.end(JSON.stringify({ generatedAt, items }));
  }
}
