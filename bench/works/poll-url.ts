import { gunzipSync } from 'node:zlib';
import { pollUrl, type PollUrlOptions } from 'xb/http';
import type { Content } from '../http-server.js';
import { unchanged, type Client } from '../http.js';
import { sidesOf, type Sides, type Work } from '../measure.js';

const TIMEOUT_MS = 30_000;

/** One request. A 304 has no body. */
type Get = (
  url: string,
  headers: Record<string, string>,
) => Promise<{ etag?: unknown; body?: Buffer }>;

function xb(fetch?: PollUrlOptions['fetch']): Client {
  return (url, onNews) => pollUrl(url, onNews, { min: 1, max: 1, fetch, onError: fail });
}

function fail(error: unknown): never {
  console.error(error);
  process.exit(1);
}

/** A hand-written loop, which sends the ETag and compares each body with the last. */
function loop(get: Get): Client {
  return (url, onNews) => {
    let last: { etag?: unknown; body: Buffer } | undefined;
    async function tick(): Promise<void> {
      const headers = typeof last?.etag === 'string' ? { 'if-none-match': last.etag } : undefined;
      const { etag, body } = await get(url, headers ?? {});
      if (body && !last?.body.equals(body)) onNews();
      if (body) last = { etag, body };
      setTimeout(tick, 1);
    }
    return tick();
  };
}

const withFetch: Get = async (url, headers) => {
  const controller = new AbortController();
  const timer = setTimeout(() => controller.abort(), TIMEOUT_MS);
  try {
    const response = await fetch(url, { headers, signal: controller.signal });
    if (response.status === 304) return {};
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    return { etag: response.headers.get('etag'), body: Buffer.from(await response.arrayBuffer()) };
  } finally {
    clearTimeout(timer);
  }
};

/** Each loads its library only when it runs, since undici would replace the global `fetch`'s agent. */
const CLIENTS: Record<string, () => Promise<Client>> = {
  'xb on undiciFetch': async () => xb((await import('xb/undici')).undiciFetch()),
  'xb on fetch': async () => xb(),
  'fetch loop': async () => loop(withFetch),

  async got() {
    const got = (await import('got')).default.extend({
      timeout: { request: TIMEOUT_MS },
      https: { rejectUnauthorized: false },
    });
    return loop(async (url, headers) => {
      const response = await got(url, { headers, responseType: 'buffer' });
      return response.statusCode === 304
        ? {}
        : { etag: response.headers.etag, body: response.body };
    });
  },

  async axios() {
    const axios = (await import('axios')).default.create({
      timeout: TIMEOUT_MS,
      responseType: 'arraybuffer',
      proxy: false,
      validateStatus: (status) => status === 200 || status === 304,
    });
    return loop(async (url, headers) => {
      const response = await axios.get<Buffer>(url, { headers });
      return response.status === 304 ? {} : { etag: response.headers.etag, body: response.data };
    });
  },

  // The floor: it has no abort signal, no limit on the body's size and no redirects.
  async 'bare undici loop'() {
    const { request } = await import('undici');
    return loop(async (url, headers) => {
      const response = await request(url, { headers });
      if (response.statusCode === 304) return {};
      const sent = Buffer.from(await response.body.arrayBuffer());
      const body = response.headers['content-encoding'] ? gunzipSync(sent) : sent;
      return { etag: response.headers.etag, body };
    });
  },
};

function cpu(content: Content): Sides {
  return sidesOf(CLIENTS, async (load) => unchanged(content, await load()));
}

export const pollingUrls: Work = {
  name: 'pollUrl',
  baseline: 'fetch loop',
  rows: {
    '304': cpu({ bytes: 100_000, hasEtag: true }),
    'unchanged 1 kB': cpu({ bytes: 1000 }),
    'unchanged 100 kB, gzipped over TLS': cpu({ bytes: 100_000, isGzippedOverTls: true }),
  },
};
