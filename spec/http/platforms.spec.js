import { runInNewContext } from 'node:vm';
import { expect } from 'chai';
import express from 'express';
import sinon from 'sinon';
import { fetchChange } from '../../lib/http/index.js';
import { usePolling } from '../support/polling.js';
import { eventually, sendConditionally } from '../support/server.js';

describe('HTTP, with stand-ins for other platforms', () => {
  const t = usePolling();
  afterEach(() => {
    sinon.restore();
    delete globalThis.location;
    delete globalThis.document;
  });

  async function expectChangesAnd304s(options) {
    const server = await t.serve((request, response, count) =>
      sendConditionally(
        request,
        response,
        { etag: `"${count > 2}"` },
        count > 2 ? 'zoë 🙂' : 'één',
      ),
    );
    const { texts, errors } = t.poll(`${server.url}/feed.json`, options);
    await server.more(5);
    expect([texts, errors]).to.eql([['één', 'zoë 🙂'], []]);
    const log = server.requests.slice(0, 4).map(({ url, status }) => `${url} ${status}`);
    expect(log).to.eql([200, 304, 200, 304].map((status) => `/feed.json ${status}`));
    return server.requests;
  }

  it('sets no cache mode on a server, and tells caches to ask the origin', async () => {
    const strict = (url, init) => ('cache' in init ? Promise.reject('cache') : fetch(url, init));
    const requests = await expectChangesAnd304s({ fetch: strict });
    const controls = requests.slice(0, 2).map(({ headers }) => headers['cache-control']);
    expect(controls).to.eql(['no-cache', 'max-age=0']);
  });

  it('gets 304s where there is a location but no HTTP cache', async () => {
    globalThis.location = { href: 'http://127.0.0.1/' };
    await expectChangesAnd304s();
  });

  it("gets 304s from Express in a test DOM, past happy-dom's cache", async () => {
    globalThis.document = {};
    const app = express().get('/', (_, response) => response.send('one'));
    const server = await t.serve((request, response) => app(request, response));
    const { seen } = await fetchChange(server.url);
    expect((await fetchChange(server.url, { seen })).response.status).to.equal(304);
    expect(server.requests[1].headers['cache-control']).to.include('no-cache');
  });

  it("adds no header to a browser's fetch, and fetches in full after a stored rest", async () => {
    globalThis.location = { href: 'http://127.0.0.1/' };
    sinon.stub(globalThis, 'Request').returns({ headers: new Headers() });
    const sent = [];
    let seen;
    for (const extra of [{}, { 'retry-after': 1 }, {}]) {
      const headers = { etag: '"1"', 'content-length': 3, ...extra };
      const fetch = async (_, init) => (sent.push(init), new Response('one', { headers }));
      ({ seen } = await fetchChange('/feed', { seen, fetch }));
    }
    expect(sent.map(({ cache }) => cache)).to.eql(['reload', 'no-cache', 'reload']);
    expect(sent.map(({ headers }) => headers)).to.eql([{}, {}, {}]);
  });

  describe("like React Native's", () => {
    /** It has no stream, and reads bytes as Latin-1. */
    class PolyfilledResponse extends Response {
      constructor(body, init) {
        super(body instanceof Uint8Array ? Buffer.from(body).toString('latin1') : body, init);
      }
    }
    async function streamless(url, init) {
      const response = await fetch(url, init);
      const { status, ok, headers } = response;
      const blob = await response.blob();
      return { status, ok, headers, url, blob: async () => blob, text: () => blob.text() };
    }

    beforeEach(() => void sinon.stub(globalThis, 'Response').value(PolyfilledResponse));

    it('needs no more of URL than the origin of a bare host', async () => {
      sinon.stub(globalThis, 'URL').callsFake((text) => ({ origin: text, href: `${text}/` }));
      const sent = [];
      const fetch = async (url, { headers }) => (
        sent.push(url, headers.authorization),
        new Response()
      );
      await fetchChange('https://me:pw@example.com/feed.json', { fetch });
      expect(sent).to.eql(['https://example.com/feed.json', `Basic ${btoa('me:pw')}`]);
    });

    it('delivers each change whole, non-ASCII text too', async () => {
      await expectChangesAnd304s({ fetch: streamless, fingerprint: (response) => response.text() });
    });

    it('keeps to maxBytes, and gives the body of an error', async () => {
      const server = await t.serve((_, response, count) =>
        response.writeHead(count === 1 ? 500 : 200).end('zoë'),
      );
      const { errors } = t.poll(server.url, { fetch: streamless, maxBytes: 3 });
      await eventually(() => errors.length > 1);
      expect([errors[0].status, await errors[0].response.text()]).to.eql([500, 'zoë']);
      expect(errors[1].message).to.include('maxBytes');
    });
  });

  it('keeps the code of an error from another realm', async () => {
    const thrown = runInNewContext(
      `new TypeError('fetch failed', { cause: Object.assign(new Error('no'), { code: 'EPIPE' }) })`,
    );
    const error = await fetchChange('http://a', { fetch: () => Promise.reject(thrown) }).catch(
      (each) => each,
    );
    expect(error.cause.code).to.equal('EPIPE');
  });
});
