/** Whether a URL's content differs from what was seen. */
import { discard, excerpt, readBody, replay, type Body, type Reply } from './body.js';
import type { HttpClient } from './client.js';
import {
  afterRefusal,
  conditionsFor,
  confirms,
  distrust,
  isSameRequest,
  remember,
} from './conditions.js';
import { digest, digestText } from './digest.js';
import { HttpError, networkError } from './errors.js';
import { digestFingerprint } from './fingerprint.js';
import type { HttpSettings } from './options.js';
import { hasComeBack, newAddress, shortcut } from './redirects.js';
import { isBrowserFetch, type HttpRequest } from './request.js';
import { isNews, type Content, type Seen } from './seen.js';
import type { Target } from './url.js';

const MAX_BYTES = 16 * 2 ** 20;
/** What servers and firewalls answer to a condition that they do not take. */
const REFUSALS = [400, 403, 412];

/** What stays the same for all the requests of one poll. */
export interface PollContext {
  client: HttpClient;
  /** As the user gave it. */
  request: HttpRequest;
  settings: Partial<HttpSettings>;
}

/** No `Response` is made until somebody wants one, since it costs a good part of a poll. */
export interface PollResult {
  changed: boolean;
  seen: Seen | undefined;
  movedTo: string | undefined;
  reply: Reply;
  body?: Body;
}

/** Asks where the URL has moved to, and if that fails or leads back, the URL itself. */
export function findChange(
  poll: PollContext,
  seen: Seen | undefined,
  movedTo: Target | undefined,
): Promise<PollResult> {
  // A move says nothing of another URL, which the user may have given since.
  const moved =
    movedTo && (!seen || isSameRequest(poll.request, seen)) && shortcut(poll.request, movedTo);
  if (!moved) return ask(poll, poll.request, seen);
  return ask(poll, moved, seen).then(
    (result) =>
      hasComeBack(poll.request, result.reply.request) ? ask(poll, poll.request, seen) : result,
    (error: unknown) => {
      if (poll.client.isLimited) throw error;
      return ask(poll, poll.request, seen);
    },
  );
}

async function ask(poll: PollContext, first: HttpRequest, seen?: Seen): Promise<PollResult> {
  const { client, request, settings } = poll;
  const conditions = seen && conditionsFor(request, seen);
  const sentAt = Date.now();
  const reply = await client.send(first, conditions);
  const movedTo = newAddress(request, reply.request);

  if (conditions && seen.conditions.length) {
    if (reply.status === 304 && !isBrowserFetch()) {
      if (!confirms(request, reply, seen)) return ask(poll, first, distrust(seen));
      return { changed: false, seen: { ...seen, streak: seen.streak + 1 }, movedTo, reply };
    }
    if (REFUSALS.includes(reply.status) && !client.isLimited) {
      discard(reply);
      return ask(poll, first, afterRefusal(seen));
    }
  }
  if (reply.status === 304 && hasOwnConditions(request)) {
    return { changed: false, seen, movedTo, reply };
  }

  checkStatus(poll, reply);
  const body = await download(poll, reply);
  const { fingerprint } = settings;
  const content: Content = {
    body: request.method === 'HEAD' ? digestHead(reply) : digest(body.chunks),
    size: body.size,
    fingerprint: fingerprint ? digestFingerprint(await fingerprint(replay(reply, body))) : null,
  };
  const exchange = { request, sentAt, conditional: !!conditions, reply, content };
  return { changed: isNews(content, seen), seen: remember(exchange, seen), movedTo, reply, body };
}

function hasOwnConditions({ headers }: HttpRequest): boolean {
  return !!(headers['if-none-match'] ?? headers['if-modified-since']);
}

function checkStatus(poll: PollContext, reply: Reply): void {
  const { status } = reply;
  if (status === 304) reject(poll, reply, 'answered 304 to a request without conditions');
  if (status < 200 || status > 299) reject(poll, reply, `answered ${status}`);
  if (status === 206 && !poll.request.headers.range) {
    reject(poll, reply, 'answered 206 to a request without a range');
  }
}

async function download(poll: PollContext, reply: Reply): Promise<Body> {
  if (poll.request.method === 'HEAD') return { chunks: [], size: 0 };
  const { maxBytes = MAX_BYTES } = poll.settings;
  const { headers } = reply;
  const problem = `sent over maxBytes (${maxBytes})`;
  if (Number(headers.get('content-length')) > maxBytes && !headers.get('content-encoding')) {
    reject(poll, reply, problem);
  }
  const body = await readBody(reply, maxBytes).catch((error: unknown) => {
    throw networkError(poll.client.subject, error);
  });
  return body.size > maxBytes ? reject(poll, reply, problem, body) : body;
}

/** These headers are all that tells whether the answer to a HEAD is news. */
function digestHead({ headers }: Reply): string {
  const values = ['etag', 'last-modified', 'content-length'].map((name) => headers.get(name));
  return digestText(JSON.stringify(values));
}

function reject({ client }: PollContext, reply: Reply, problem: string, read?: Body): never {
  throw new HttpError(`xb: ${client.subject} ${problem}`, excerpt(reply, read));
}
