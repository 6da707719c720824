/** One poll, with no state of its own. */
import type { Backoff } from '../types.js';
import { abortable } from './abortable.js';
import { discard, readBody, replay, type Bytes } from './body.js';
import { describe, HttpError, networkError, timeoutError } from './errors.js';
import { retryAfterMs } from './headers.js';
import { checkRequest, type CheckedRequest, type Target } from './request.js';
import { conditionsFor, confirms, hasSameHeaders, isPage, remember, type Seen } from './seen.js';

/** What a poll leaves for the next. Without `body`, any content is news. */
export interface Memory {
  seen?: Seen | undefined;
  body?: Bytes | undefined;
}

export interface Poll {
  target: Target;
  /** A `RequestInit`, or a function that gives one. */
  request: unknown;
  maxBytes: number;
  /** In milliseconds, for the `request` function, the request and the body together. */
  timeout: number;
  backoff: Pick<Backoff, 'id' | 'signal' | 'holdMs'>;
}

export interface Change {
  changed: boolean;
  /** Its body is readable if `changed`. */
  response: Response;
  memory: Memory;
}

/** Asks once, and tells whether the content differs from what `memory` knows. */
export function fetchChange(poll: Poll, memory: Memory): Promise<Change> {
  const { target, request, timeout, backoff } = poll;
  return abortable(
    async (signal, follow) => {
      follow(backoff.signal);
      const init = checkRequest(target, typeof request === 'function' ? await request() : request);
      follow(init.signal);
      return ask(poll, { ...init, signal }, memory);
    },
    timeout,
    () => timeoutError(target.url, backoff.id, timeout),
  );
}

/** Makes the next poll fetch the content in full and take it for news. */
export function forgetContent({ seen }: Memory): Memory {
  return { seen: seen && { ...seen, trust: 0 } };
}

async function ask(poll: Poll, init: CheckedRequest, memory: Memory): Promise<Change> {
  const { target, maxBytes, backoff } = poll;
  const { seen } = memory;
  const asked = init.headers;
  const method = init.method?.toUpperCase() ?? 'GET';
  const conditions = seen && /^(GET|HEAD)$/.test(method) ? conditionsFor(seen, asked) : undefined;
  const fail = (error: unknown): never => {
    throw networkError(target.url, backoff.id, error);
  };

  const askedAt = Date.now();
  const response = await fetch(target.url, withConditions(init, conditions)).catch(fail);
  const { status } = response;
  const httpError = (problem: string): HttpError =>
    new HttpError(describe(target.url, backoff.id, problem), status);
  backoff.holdMs(retryAfterMs(response));

  if (status === 304) {
    if (seen && conditions?.length && !isPage()) {
      if (!confirms(response, seen)) {
        return ask(poll, init, { ...memory, seen: { ...seen, streak: seen.trust } });
      }
      const counted = { ...seen, streak: seen.streak + 1 };
      return { changed: false, response, memory: { ...memory, seen: counted } };
    }
    const hasOwnConditions = asked.has('if-none-match') || asked.has('if-modified-since');
    if (hasOwnConditions) return { changed: false, response, memory };
    throw httpError('answered 304 to a request without conditions');
  }
  const isUnwantedPart = status === 206 && !asked.has('range');
  if (!response.ok || isUnwantedPart) {
    discard(response.body);
    throw httpError(`answered ${status}${isUnwantedPart ? ' to a request without a range' : ''}`);
  }

  const hasBody = method !== 'HEAD' && status !== 204;
  const body =
    method === 'HEAD'
      ? new Uint8Array()
      : await readBody(response, maxBytes, memory.body).catch(fail);
  if (!body) throw httpError(`sent over maxBytes (${maxBytes})`);
  const changed =
    method === 'HEAD'
      ? !(memory.body && seen && hasSameHeaders(response, seen))
      : body !== memory.body;
  const conditional = !!conditions;
  const exchange = { asked, askedAt, conditional, response, hasBody, size: body.length, changed };
  return {
    changed,
    response: changed ? replay(response, body) : response,
    memory: { seen: remember(exchange, seen), body },
  };
}

/**
 * In a page the browser's cache sets the conditions, since a header of ours would force a preflight;
 * its 304 reaches us as a 200. Neither cache mode answers without asking the server. On a server,
 * `no-cache` sends `max-age=0`, to which Express answers 304 as it would not to the default.
 */
function withConditions(init: RequestInit, conditions?: Seen['conditions']): RequestInit {
  if (!conditions) return { ...init, cache: init.cache ?? 'reload' };
  const headers = new Headers(init.headers);
  if (!isPage()) for (const [name, value] of conditions) headers.set(name, value);
  return { ...init, cache: init.cache ?? 'no-cache', headers };
}
