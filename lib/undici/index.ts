/** A `fetch` for `xb/http` on undici's `request`, which makes no `Request`, `Headers` or web stream. */
import { Dispatcher, getGlobalDispatcher } from 'undici';
import type { HeaderValues } from '../http/request.js';
import type { Fetch, NodeResponse } from '../http/types.js';
import { refuse } from '../options/rules.js';
import { AbortEmitter } from './abort-emitter.js';
import { decode } from './decode.js';

type Send = (options: Dispatcher.RequestOptions) => Promise<Dispatcher.ResponseData>;

/** The global dispatcher may be Node's, with an older method. undici's `request(url)` costs a fifth more. */
// oxlint-disable-next-line unbound-method -- it is called on a dispatcher
const request: Send = Dispatcher.prototype.request;

/** The options for `fetch` that `request` can honour. */
const PLAIN_OPTIONS = ['method', 'headers', 'body', 'signal', 'redirect'];

/**
 * Gives a value for the `fetch` option of `pollUrl` and `fetchChange`, with which a poll takes far
 * less CPU. `dispatcher` is an undici `Agent`, `ProxyAgent` or the like. Default the global one.
 */
export function undiciFetch(dispatcher?: Dispatcher): Fetch {
  if (dispatcher !== undefined && typeof dispatcher?.dispatch !== 'function') {
    refuse("undiciFetch's argument", dispatcher, 'a dispatcher or nothing');
  }
  const fetch: Fetch = (url, init) => {
    if (isPlain(init)) return send(url, init, dispatcher);
    const signal = init.signal instanceof AbortEmitter ? init.signal.toSignal() : init.signal;
    return globalThis.fetch(url, { dispatcher, ...init, signal } as RequestInit);
  };
  fetch.makeController = () => new AbortEmitter() as unknown as AbortController;
  return fetch;
}

/** Anything else is rare in a poll, so it is left to `fetch`, whose rules it needs. */
function isPlain(init: RequestInit): boolean {
  const hasPlainBody = !init.body || (typeof init.body === 'string' && init.method === 'POST');
  const hasPlainOptions = Object.keys(init).every((name) => PLAIN_OPTIONS.includes(name));
  const hasHost = 'host' in (init.headers as HeaderValues);
  return init.redirect === 'manual' && hasPlainBody && hasPlainOptions && !hasHost;
}

async function send(
  text: string,
  init: RequestInit,
  dispatcher = getGlobalDispatcher(),
): Promise<NodeResponse> {
  const { origin, href } = new URL(text);
  const url = href.replace(/#.*/, '');
  const method = init.method?.toUpperCase() ?? 'GET';
  const { signal, body = null } = init as { signal: AbortSignal; body?: string };
  const path = url.slice(origin.length);
  const sent = withDefaults(url, init);
  // A dispatcher may have an interceptor that follows redirects, and takes the headers along.
  const options = { origin, path, method, headers: sent, body, signal, maxRedirections: 0 };
  const answer = await request.call(dispatcher, options);

  const status = answer.statusCode;
  const headers = new PlainHeaders(answer.headers);
  const hasBody = status !== 304 && method !== 'HEAD';
  return {
    status,
    statusText: answer.statusText,
    url,
    redirected: false,
    headers,
    body: hasBody ? decode(answer.body, headers.get('content-encoding')) : null,
  };
}

/** Adds the headers that Node's `fetch` adds, and that servers go by. */
function withDefaults(url: string, init: RequestInit): HeaderValues {
  const given = init.headers as HeaderValues;
  const encodings = url.startsWith('https:') ? 'br, gzip, deflate' : 'gzip, deflate';
  const headers: HeaderValues = {
    accept: '*/*',
    'accept-encoding': given.range ? 'identity' : encodings,
    'user-agent': 'node',
  };
  if (init.body) headers['content-type'] = 'text/plain;charset=UTF-8';
  return Object.assign(headers, given);
}

/** Reads undici's headers as `Headers` would. One that was sent twice is an array there. */
class PlainHeaders {
  constructor(private readonly byName: Dispatcher.ResponseData['headers']) {}

  get(name: string): string | null {
    const value = this.byName[name] ?? null;
    return Array.isArray(value) ? value.join(', ') : value;
  }

  *[Symbol.iterator](): Iterator<[string, string]> {
    for (const [name, values] of Object.entries(this.byName)) {
      for (const value of [values!].flat()) yield [name, value];
    }
  }
}
