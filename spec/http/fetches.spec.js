import { gzipSync } from 'node:zlib';
import { expect } from 'chai';
import nodeFetch from 'node-fetch';
import { failure, usePolling } from '../support/polling.js';
import { eventually, sendConditionally } from '../support/server.js';

// These load after the support file, which leaves Node's own dispatcher as the global one.
const { Agent, getGlobalDispatcher, interceptors, setGlobalDispatcher } = await import('undici');
const { undiciFetch } = await import('../../lib/undici/index.js');

describe('undiciFetch', () => {
  const t = usePolling(undiciFetch());

  function countingAgent(paths) {
    return new Agent().compose((dispatch) => (options, handler) => {
      paths.push(options.path);
      return dispatch(options, handler);
    });
  }

  it('sends what the global fetch sends', async () => {
    const server = await t.serve(async (request, response) => {
      const { method, url, headers } = request;
      const names = [
        'accept',
        'accept-encoding',
        'user-agent',
        'content-type',
        'cache-control',
        'x-key',
        'host',
      ];
      const body = (await request.toArray()).join('');
      const sent = JSON.stringify([method, url, body, names.map((name) => headers[name])]);
      response.end(sent.replace(/undici-\d+/g, 'boundary'));
    });
    const form = new FormData();
    form.set('a', 'b');
    for (const request of [
      {},
      { method: 'delete' },
      { headers: { range: 'bytes=0-', 'User-Agent': 'mine', 'x-key': 'zoë' } },
      { method: 'POST', body: 'zoë' },
      { method: 'POST', body: '{}', headers: { 'content-type': 'application/json' } },
      { method: 'POST', body: new URLSearchParams('a=b') },
      { method: 'PUT', body: form },
      { cache: 'no-store' },
      { headers: { Host: 'other' } },
    ]) {
      const [own, global] = await Promise.all(
        [t.fetch, undefined].map(async (fetch) => {
          const { response } = await t.fetchChange(`${server.url}/a b/../ë?q=ë#part`, {
            request,
            fetch,
          });
          return [response.url, response.type, await response.text()];
        }),
      );
      expect(own).to.eql(global);
    }
  });

  it('lets no dispatcher follow a redirect, which would take the headers along', async () => {
    const other = await t.serve((_, response) => response.end());
    const server = await t.serve((_, response) =>
      response.writeHead(301, { location: other.url }).end(),
    );
    const fetch = undiciFetch(new Agent().compose(interceptors.redirect({ maxRedirections: 5 })));
    const request = { headers: { 'x-api-key': 'secret' } };
    const { movedTo } = await t.fetchChange(server.url, { fetch, request });
    expect([other.requests[0].headers['x-api-key'], movedTo]).to.eql([undefined, `${other.url}/`]);
  });

  it('offers brotli over TLS', async () => {
    let offered;
    const dispatch = ({ headers }) => ((offered = headers['accept-encoding']), expect.fail());
    await failure(t.fetchChange('https://a', { fetch: undiciFetch({ dispatch }) }));
    expect(offered).to.equal('br, gzip, deflate');
  });

  it('reads headers that come twice', async () => {
    const headers = { 'set-cookie': ['a=1', 'b=2'], vary: ['Accept', 'Cookie'] };
    const server = await t.serve((_, response) => response.writeHead(200, headers).end());
    const { response, seen } = await t.fetchChange(server.url);
    expect([response.headers.getSetCookie(), seen.vary]).to.eql([
      ['a=1', 'b=2'],
      ['accept', 'cookie'],
    ]);
  });

  it('takes a status with no reason', async () => {
    const server = await t.serve((_, response) => response.socket.end('HTTP/1.1 204 \r\n\r\n'));
    expect((await t.fetchChange(server.url)).response).to.include({ status: 204, statusText: '' });
  });

  it('refuses a long chain of codings', async () => {
    const headers = { 'content-encoding': Array(6).fill('gzip').join() };
    const server = await t.serve((_, response) => response.writeHead(200, headers).end('a'));
    expect((await failure(t.fetchChange(server.url))).message).to.include(
      'too many content codings',
    );
  });

  it('sends every request through the dispatcher that it is given, or the global one', async () => {
    const server = await t.serve((_, response) => response.end());
    const [own, global, before] = [[], [], getGlobalDispatcher()];
    const fetch = undiciFetch(countingAgent(own));
    setGlobalDispatcher(countingAgent(global));
    try {
      await t.fetchChange(`${server.url}/plain`, { fetch });
      await t.fetchChange(`${server.url}/rare`, { fetch, request: { redirect: 'follow' } });
      await t.fetchChange(`${server.url}/global`);
    } finally {
      setGlobalDispatcher(before);
    }
    expect([own, global]).to.eql([['/plain', '/rare'], ['/global']]);
  });

  it('aborts a request of any kind, also from inside a wrapper', async () => {
    const server = await t.serve(() => {});
    for (const fetch of [t.fetch, (url, init) => t.fetch(url, init)]) {
      for (const request of [{}, { cache: 'no-store' }]) t.poll(server.url, { fetch, request });
    }
    await server.more(4);
    t.xb.killAll();
    await eventually(() => server.requests.every(({ status }) => status === 'cut'));
  });

  it('refuses what is no dispatcher, and says so where it is not called', async () => {
    for (const bad of [null, { connections: 1 }])
      expect(() => undiciFetch(bad)).to.throw('a dispatcher');
    const error = await failure(t.fetchChange('http://a/secret', { fetch: undiciFetch }));
    expect(error.message).to.include("undiciFetch's argument").and.not.to.include('secret');
  });
});

describe('node-fetch 2, as the fetch option', () => {
  const t = usePolling(nodeFetch);

  it('delivers each change, through a redirect and with 304s between', async () => {
    const server = await t.serve((request, response, count) => {
      if (request.url === '/') return response.writeHead(301, { location: '/new' }).end();
      const body = count < 5 ? 'één' : 'two';
      const headers = { etag: `"${count < 5}"`, 'content-encoding': 'gzip' };
      sendConditionally(request, response, headers, gzipSync(body));
    });
    const { texts, errors } = t.poll(server.url);
    await server.more(7);
    expect([texts, errors, server.requests[3].status]).to.eql([['één', 'two'], [], 304]);
  });

  for (const [kind, status, headers, part, start] of [
    ['an error', 500, {}, 'x'.repeat(100_000), 'xxx'],
    ['a stalled error', 500, {}, 'xx', 'xx'],
    [
      'a body past maxBytes',
      200,
      { 'content-encoding': 'gzip' },
      gzipSync('x'.repeat(9999)),
      'xxx',
    ],
  ]) {
    it(`gives the start of ${kind}, and closes its connection`, async () => {
      const server = await t.serve((_, response) =>
        response.writeHead(status, headers).write(part),
      );
      const { response } = await failure(t.fetchChange(server.url, { maxBytes: 1000 }));
      expect((await response.text()).slice(0, 3)).to.equal(start);
      await eventually(() => server.requests[0].status === 'cut', 5000);
    });
  }
});
