// Feeds on 20 loopback hosts, which note every request that they get.
import type { IncomingMessage, ServerResponse } from 'node:http';
import { serve } from '../../support/server.js';

const HOSTS = 20;
export const BAN_MS = 20_000;

/**
 * An `etag` or `dated` feed answers 304 to its validator, and a `bare` one has none. A `volatile`
 * one has a new time stamp and ETag in every answer. A `fresh` one has a `max-age` of a day. A
 * `moved` one has a new path, an `emigrated` one a new host, and a `detoured` one a temporary
 * redirect. A number is the status of a feed that is gone.
 */
type Kind = 'etag' | 'dated' | 'bare' | 'volatile' | 'fresh' | keyof typeof REDIRECTS | 404 | 410;

const REDIRECTS = { moved: 301, emigrated: 308, detoured: 302 };

/** What every 20 feeds are made of. */
const KINDS: Kind[] = [
  404,
  410,
  'moved',
  'emigrated',
  'fresh',
  'moved',
  'detoured',
  ...Array<Kind>(3).fill('volatile'),
  ...Array<Kind>(2).fill('bare'),
  ...Array<Kind>(3).fill('dated'),
  ...Array<Kind>(5).fill('etag'),
];

export interface Feed {
  url: string;
  kind: Kind;
  items: string[];
  modified: Date;
  /** When it answered for itself, which it does not during a ban. */
  answeredAt: number[];
  /** How often its first URL has answered with a redirect. */
  redirects: number;
}

type Route = (request: IncomingMessage, response: ServerResponse) => void;

export interface Host {
  origin: string;
  /** What answers each path. */
  routes: Map<string, Route>;
  /** The requests in order of arrival. All times are those of `performance.now()`. */
  requests: { at: number; status: number }[];
  /** Set this to ban the client from its next request on, whatever it has done. */
  bans?: boolean;
  bannedAt?: number;
}

export function startHosts(): Promise<Host[]> {
  return Promise.all(Array.from({ length: HOSTS }, startHost));
}

/** Gives each host `count` more feeds. None moves to the first host, which is the one that bans. */
export function addFeeds(hosts: Host[], count: number): Feed[] {
  return hosts.flatMap((host, index) => {
    const neighbour = hosts[(index % (HOSTS - 1)) + 1]!;
    return Array.from({ length: count }, (_, i) =>
      addFeed(host, neighbour, KINDS[i % KINDS.length]!),
    );
  });
}

/** Makes a real change. */
export function publish(feed: Feed): void {
  feed.items.push(`item ${feed.items.length + 1}`);
  feed.modified = new Date();
}

async function startHost(): Promise<Host> {
  const host: Host = { origin: '', routes: new Map(), requests: [] };
  host.origin = await serve((request, response) => {
    const at = performance.now();
    if (host.bans) host.bannedAt ??= at;
    const banLeftMs = BAN_MS - (at - (host.bannedAt ?? -Infinity));
    const route = host.routes.get(request.url!);
    if (banLeftMs > 0) {
      response.writeHead(429, { 'retry-after': `${Math.ceil(banLeftMs / 1000)}` }).end();
    } else if (route) {
      route(request, response);
    } else {
      response.writeHead(404).end();
    }
    host.requests.push({ at, status: response.statusCode });
  });
  return host;
}

function addFeed(host: Host, neighbour: Host, kind: Kind): Feed {
  const modified = new Date('2020-01-01');
  const feed: Feed = { url: '', kind, items: ['item 1'], modified, answeredAt: [], redirects: 0 };
  const location = addRoute(kind === 'emigrated' ? neighbour : host, (request, response) =>
    answer(feed, request, response),
  );
  const status = REDIRECTS[kind as keyof typeof REDIRECTS] as number | undefined;
  if (!status) return Object.assign(feed, { url: location });
  feed.url = addRoute(host, (_, response) => {
    feed.redirects++;
    response.writeHead(status, { location }).end();
  });
  return feed;
}

/** Gives the route's URL. */
function addRoute({ origin, routes }: Host, route: Route): string {
  const path = `/${routes.size}`;
  routes.set(path, route);
  return origin + path;
}

function answer(feed: Feed, { headers }: IncomingMessage, response: ServerResponse): void {
  const { kind, items } = feed;
  feed.answeredAt.push(performance.now());
  if (typeof kind === 'number') return void response.writeHead(kind).end();

  const generatedAt = kind === 'volatile' ? Date.now() : undefined;
  const etag = `"${generatedAt ?? items.length}"`;
  const modified = feed.modified.toUTCString();
  if (kind === 'dated') response.setHeader('last-modified', modified);
  else if (kind !== 'bare') response.setHeader('etag', etag);
  if (kind === 'fresh') response.setHeader('cache-control', 'public, max-age=86400');

  if (headers['if-none-match'] === etag || headers['if-modified-since'] === modified) {
    response.writeHead(304).end();
  } else {
    response.setHeader('content-type', 'application/json');
    response.end(JSON.stringify({ generatedAt, items }));
  }
}
