import { fetchChange, pollUrl } from '../../lib/http/index.js';
import { createXb } from '../../lib/index.js';
import { serve } from './server.js';

// Whichever loads first gives the global `fetch` its dispatcher, and that should be Node's own.
new Response();
const { Agent } = await import('undici');
const { undiciFetch } = await import('../../lib/undici/index.js');

/** Describes the same specs on each `fetch`. `t.fetchSource` makes that one in another process. */
export function onBothFetches(title, define) {
  describe(`${title}, on the global fetch`, () => {
    define(Object.assign(usePolling(), { fetchSource: 'undefined' }));
  });
  describe(`${title}, on undiciFetch`, () => {
    const fetchSource = "(await import('xb/undici')).undiciFetch()";
    define(Object.assign(usePolling(undiciFetch(new Agent())), { fetchSource }));
  });
}

/** Resolves with what a promise rejects with. */
export function failure(promise) {
  return promise.then(
    () => Promise.reject(new Error('it resolved')),
    (error) => error,
  );
}

/** Call in a `describe`. It gives servers and quick URL pollers that end with each spec. */
export function usePolling(fetch) {
  const t = {
    fetch,
    fetchChange: (url, options) => fetchChange(url, { fetch, ...options }),
    async serve(handle) {
      t.servers.push(await serve(handle));
      return t.servers.at(-1);
    },
    /** `texts` collects the bodies that were delivered, and `errors` what was reported. */
    poll(url, options, handle) {
      const [texts, errors] = [[], []];
      const handler = async (response, backoff) => {
        texts.push(await response.clone().text());
        await handle?.(response, backoff, texts.length);
      };
      const onError = (error) => errors.push(error);
      const id = pollUrl(url, handler, { xb: t.xb, fetch, min: 2, max: 10, onError, ...options });
      return { id, texts, errors };
    },
  };
  beforeEach(() => void Object.assign(t, { xb: createXb(), servers: [] }));
  afterEach(async () => {
    t.xb.killAll();
    await Promise.all(t.servers.map((server) => server.close()));
  });
  return t;
}
