/** One poll, with no state of its own. `fetchChange` and `pollUrl` check their options and call it. */
import { throwIfAborted } from '../call/aborts.js';
import type { Attempt, Backoff } from '../types.js';
import { abortable } from './abortable.js';
import { excerpt, readBody, replay, type Body } from './body.js';
import { conditionsFor, confirms, remember } from './conditions.js';
import { digest, digestText } from './digest.js';
import { HttpError, networkError, subjectOf, timeoutError } from './errors.js';
import { digestFingerprint } from './fingerprint.js';
import { groupRestMs, retryAfterMs } from './headers.js';
import type { HttpSettings } from './options.js';
import { checkRequest, isBrowserFetch, withConditions, type CheckedRequest } from './request.js';
import { isNews, type Asked, type Content, type Seen } from './seen.js';
import { checkUrl, type Target } from './url.js';

/** What a poll uses of a backoff. That of `retry` has no id and no group. */
export type PollBackoff = Pick<Attempt, 'signal' | 'holdMs'> &
  Partial<Pick<Backoff, 'id' | 'holdGroupMs'>>;

export interface Poll extends Partial<HttpSettings> {
  /** A checked URL, or the user's function that gives one. */
  target: Target | (() => unknown);
  /** In milliseconds, for the whole poll. */
  timeout?: number | undefined;
  backoff?: PollBackoff;
  /** The controller of the backoff's own signal, to use in place of a new one that follows it. */
  controller?: AbortController;
}

export interface Finding {
  changed: boolean;
  /** Its body is readable if `changed`. */
  response: Response;
  seen: Seen | undefined;
}

/** A request that is ready to be sent. */
interface Question extends Asked {
  init: CheckedRequest;
  /** How its errors start. */
  subject: string;
}

const MAX_BYTES = 16 * 2 ** 20;
const TIMEOUT_MS = 30_000;

/** Asks once, and tells whether the content differs from what was seen. */
export function findChange(poll: Poll, seen: Seen | undefined): Promise<Finding> {
  const { target, request = {}, timeout = TIMEOUT_MS, backoff } = poll;
  const { controller = new AbortController() } = poll;
  const { signal } = controller;
  let subject = subjectOf('the url function', backoff?.id);
  return abortable(
    async (follow) => {
      if (!poll.controller) follow(backoff?.signal);
      const { url, origin, authorization } =
        typeof target === 'function' ? checkUrl(await target()) : target;
      subject = subjectOf(origin, backoff?.id);
      const init = checkRequest(typeof request === 'function' ? await request() : request);
      follow(init.signal);
      throwIfAborted(signal);
      init.signal = signal;
      if (authorization) init.headers.authorization ??= authorization;
      const method = init.method?.toUpperCase() ?? 'GET';
      return ask(poll, { method, url, headers: init.headers, init, subject }, seen);
    },
    controller,
    timeout,
    () => timeoutError(subject, timeout),
  );
}

async function ask(poll: Poll, asked: Question, seen: Seen | undefined): Promise<Finding> {
  const conditions = seen && conditionsFor(asked, seen);
  const askedAt = Date.now();
  const response = await send(poll, asked, withConditions(asked.init, conditions));
  const { status } = response;

  if (status === 304) {
    if (conditions && seen.conditions.length && !isBrowserFetch()) {
      if (!confirms(asked, response, seen))
        return ask(poll, asked, { ...seen, streak: seen.trust });
      return { changed: false, response, seen: { ...seen, streak: seen.streak + 1 } };
    }
    const hasOwnConditions = asked.headers['if-none-match'] ?? asked.headers['if-modified-since'];
    if (hasOwnConditions) return { changed: false, response, seen };
    reject(asked, response, 'answered 304 to a request without conditions');
  }
  if (!response.ok) reject(asked, response, `answered ${status}`);
  if (status === 206 && !asked.headers.range) {
    reject(asked, response, 'answered 206 to a request without a range');
  }

  const body = await download(poll, asked, response);
  const { fingerprint } = poll;
  const content: Content = {
    body: asked.method === 'HEAD' ? digestHead(response) : digest(body.chunks),
    size: body.size,
    fingerprint: fingerprint ? digestFingerprint(await fingerprint(replay(response, body))) : null,
  };
  const changed = isNews(content, seen);
  return {
    changed,
    response: changed ? replay(response, body) : response,
    seen: remember({ asked, askedAt, conditional: !!conditions, response, content }, seen),
  };
}

/** Sends the request, and takes any rest that its response asks for. */
async function send(poll: Poll, asked: Question, init: RequestInit): Promise<Response> {
  const { fetch = globalThis.fetch, backoff } = poll;
  let response: Response;
  try {
    response = await fetch(asked.url, init);
  } catch (error) {
    throw networkError(asked.subject, error);
  }
  const ms = retryAfterMs(response);
  if (ms) backoff?.holdMs(ms);
  const groupMs = (ms || response.status === 429) && groupRestMs(response);
  if (groupMs) (backoff?.holdGroupMs ?? backoff?.holdMs)?.(groupMs);
  return response;
}

async function download(poll: Poll, asked: Question, response: Response): Promise<Body> {
  if (asked.method === 'HEAD') return { chunks: [], size: 0 };
  const { maxBytes = MAX_BYTES } = poll;
  const { headers } = response;
  const problem = `sent over maxBytes (${maxBytes})`;
  if (Number(headers.get('content-length')) > maxBytes && !headers.has('content-encoding')) {
    reject(asked, response, problem);
  }
  const body = await readBody(response, maxBytes).catch((error: unknown) => {
    throw networkError(asked.subject, error);
  });
  return body.size > maxBytes ? reject(asked, response, problem, body) : body;
}

/** These headers are all that tells whether the answer to a HEAD is news. */
function digestHead({ headers }: Response): string {
  const values = ['etag', 'last-modified', 'content-length'].map((name) => headers.get(name));
  return digestText(JSON.stringify(values));
}

function reject({ subject }: Question, response: Response, problem: string, read?: Body): never {
  throw new HttpError(`${subject} ${problem}`, excerpt(response, read));
}
