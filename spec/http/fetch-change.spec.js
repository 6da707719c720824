import { getEventListeners } from 'node:events';
import { format, inspect } from 'node:util';
import { serialize } from 'node:v8';
import { expect } from 'chai';
import { HttpError } from '../../lib/http/index.js';
import { retry } from '../../lib/index.js';
import { hang } from '../support/clocks.js';
import { failure, onBothFetches } from '../support/polling.js';
import { eventually, sendConditionally } from '../support/server.js';

onBothFetches('fetchChange', (t) => {
  it('tells each change once, through a seen that was stored as JSON', async () => {
    const server = await t.serve((request, response, count) => {
      const body = count < 3 ? 'one' : 'two';
      sendConditionally(request, response, { etag: `"${body}"`, 'x-count': count }, body);
    });
    const log = [];
    for (let stored = 'null'; log.length < 4;) {
      const { changed, response, seen } = await t.fetchChange(server.url, {
        seen: JSON.parse(stored),
      });
      const text = changed && (await response.text());
      log.push(`${response.headers.get('x-count')} ${response.status} ${text}`);
      stored = JSON.stringify(seen);
    }
    expect(log).to.eql(['1 200 one', '2 304 false', '3 200 two', '4 304 false']);
  });

  it("has seen nothing after a first 304 to the user's own condition", async () => {
    const server = await t.serve((_, response) => response.writeHead(304).end());
    const request = { headers: { 'If-Modified-Since': new Date(0).toUTCString() } };
    expect(await t.fetchChange(server.url, { request })).to.include({ changed: false, seen: null });
  });

  it("follows a poller's signal, names it in errors and does not reset it", async () => {
    const server = await t.serve((_, response, count) => {
      if (count < 4) response.writeHead(count === 3 ? 500 : 200).end(`${count}`);
    });
    const errors = [];
    const onError = ({ message }) => errors.push(message);
    t.xb.do((backoff) => t.fetchChange(server.url, { backoff }), { id: 'feed', onError });
    await server.more(4);
    expect(t.xb.inspect('feed').delayMs).to.equal(16);
    t.xb.kill('feed');
    await eventually(() => server.requests[3].status === 'cut');
    expect(errors).to.eql([`xb: ${server.url} (poller feed) answered 500`]);
  });

  it('holds a retry for as long as a 429 asks', async () => {
    const server = await t.serve((_, response) =>
      response.writeHead(429, { 'retry-after': 90 }).end(),
    );
    const error = await failure(
      retry((backoff) => t.fetchChange(server.url, { backoff }), { deadline: 50_000 }),
    );
    expect([error.reason, server.requests.length]).to.eql(['deadline', 1]);
    expect(error.cause.message).to.equal(`xb: ${server.url} answered 429`);
  });

  it('times out, whatever hangs, and leaves no listener', async () => {
    const server = await t.serve(() => {});
    const { signal } = new AbortController();
    const answer = async () => new Response('one');
    for (const options of [
      { request: { signal } },
      { request: hang },
      { fetch: hang },
      { fetch: answer, fingerprint: hang },
    ]) {
      const error = await failure(t.fetchChange(server.url, { timeout: ' 20 ', ...options }));
      expect(String(error)).to.equal(`TimeoutError: xb: ${server.url} timed out after 20 ms`);
    }
    expect(getEventListeners(signal, 'abort')).to.eql([]);
  });

  it('takes a timeout with its unit', async () => {
    for (const timeout of ['20ms', '0.02 S']) {
      const error = await failure(t.fetchChange('http://a', { timeout, fetch: hang }));
      expect(error.message).to.equal('xb: http://a timed out after 20 ms');
    }
  });

  it('gives one Response, whether or not there is news', async () => {
    const server = await t.serve((_, response) => response.end('one'));
    const { seen } = await t.fetchChange(server.url);
    const found = await t.fetchChange(server.url, { seen });
    expect(found.changed).to.equal(false);
    expect(found.response)
      .to.be.instanceOf(Response)
      .and.to.equal({ ...found }.response);
  });

  it('sends nothing once it is aborted', async () => {
    const backoff = { signal: AbortSignal.abort('stop'), holdMs() {} };
    let calls = 0;
    const error = await failure(t.fetchChange('http://a', { backoff, fetch: () => calls++ }));
    expect([error, calls]).to.eql(['stop', 0]);
  });

  it('calls the fetch that it is given as a plain function, and keeps its errors clean', async () => {
    const calls = [];
    const circular = new Error('no route to /secret');
    circular.cause = circular;
    for (const [thrown, shown] of [
      [circular, 'no route to <url>'],
      ['offline', 'offline'],
    ]) {
      function fetch(url, { method }) {
        calls.push([this, url, method]);
        throw thrown;
      }
      const options = { fetch, request: { method: 'PUT' } };
      const { message } = await failure(t.fetchChange('http://a/secret', options));
      expect(message).to.equal(`xb: http://a could not be fetched: ${shown}`);
    }
    expect(calls[0]).to.eql([undefined, 'http://a/secret', 'PUT']);
  });

  it('reads a URL as the platform does', async () => {
    for (const [given, expected, credentials] of [
      ['HTTPS://Example.COM:443', 'https://example.com/'],
      ['http://a?b=c@d', 'http://a/?b=c@d'],
      ['http:///token@a/b', 'http://a/b', 'token:'],
      ['http://me@mail:p:w@a\\b@c', 'http://a/b@c', 'me@mail:p:w'],
      ['http://me:p w@\ta/b c\n', 'http://a/b%20c', 'me:p w'],
    ]) {
      let sent;
      const fetch = async (...args) => ((sent = new Request(...args)), new Response());
      await t.fetchChange(given, { fetch });
      expect([sent.url, sent.headers.get('authorization')]).to.eql([
        expected,
        credentials ? `Basic ${btoa(credentials)}` : null,
      ]);
    }
  });

  it('rejects a bad URL or option before it sends anything', async () => {
    const server = await t.serve((_, response) => response.end());
    for (const [options, message, url = server.url] of [
      [{}, 'url must be', 'feed'],
      [{ backoff: null }, 'backoff must be'],
      [{ backoff: {} }, 'backoff must be'],
      [{ fetch: 'fetch' }, 'fetch must be'],
      [{ fingerprint: 'id' }, 'fingerprint must be'],
      [{ timeout: 0 }, 'timeout must be'],
      [{ timeout: '5 months' }, 'such as "30s"'],
      [{ movedTo: '/feed' }, 'movedTo must be'],
      [{ request: () => {} }, 'request must be'],
      [{ request: null }, 'request must be'],
      [{ min: 1 }, 'got "min"'],
    ]) {
      expect((await failure(t.fetchChange(url, options))).message).to.include(message);
    }
    expect(server.requests).to.eql([]);
  });
});

onBothFetches("An HttpError's response", (t) => {
  async function errorOf(answer, options) {
    const server = await t.serve((_, response) => answer(response));
    return failure(t.fetchChange(`${server.url}/secret`, options));
  }

  it('has the headers and the body, which no log or copy of the error shows', async () => {
    const error = await errorOf((response) =>
      response.writeHead(403, { 'x-why': 'secret' }).end('a secret'),
    );
    const { response } = error;
    expect(error).to.be.instanceOf(HttpError);
    expect([response.status, response.ok, response.headers.get('x-why')]).to.eql([
      403,
      false,
      'secret',
    ]);
    expect([await response.clone().text(), await response.text()]).to.eql(['a secret', 'a secret']);
    const keys = [];
    for (const key in error) keys.push(key);
    expect(keys).to.have.members(['name', 'status']);
    for (const shown of [
      format('%o %O %s %j', error, error, error, error),
      inspect(error, { depth: 9, showHidden: true }),
      JSON.stringify(error, Object.getOwnPropertyNames(error)),
      inspect(structuredClone(error)),
      serialize(error).toString(),
    ]) {
      expect(shown).not.to.include('secret');
    }
  });

  const LONG = 'x'.repeat(200_000);
  for (const [kind, status, headers] of [
    ['a long error page', 500, {}],
    ['a status that is not standard', 999, {}],
    ['a body past maxBytes', 200, {}],
    ['a body declared past maxBytes', 200, { 'content-length': LONG.length }],
  ]) {
    it(`has the first 64 KiB of ${kind}`, async () => {
      const answer = (response) => response.writeHead(status, headers).end(LONG);
      const { response } = await errorOf(answer, { maxBytes: 100_000 });
      expect([response.status, (await response.text()).length]).to.eql([status, 65_536]);
    });
  }

  it('comes before a body that stalls, and then ends with the part that came', async () => {
    const server = await t.serve((_, response) => response.writeHead(502).write('part'));
    const { errors } = t.poll(server.url, { min: 1e6, max: 1e6, timeout: 1500 });
    const error = await eventually(() => errors[0]);
    expect([error.status, await error.response.text()]).to.eql([502, 'part']);
    await eventually(() => server.requests[0].status === 'cut');
  });

  it('is readable if its connection fails', async () => {
    let answer;
    const { response } = await errorOf((each) => (answer = each).writeHead(500).flushHeaders());
    answer.destroy();
    expect(await response.text()).to.equal('');
  });

  it('is still read after onError has killed the poller', async () => {
    let answer;
    const server = await t.serve((_, response) =>
      (answer = response).writeHead(410).flushHeaders(),
    );
    const error = await new Promise((resolve) => {
      t.poll(server.url, { onError: (each, { kill }) => kill(resolve(each)) });
    });
    answer.end('gone');
    expect(await error.response.text()).to.equal('gone');
  });

  it('takes a seen that is still JSON text', async () => {
    const fetch = async () => new Response('same');
    const { seen } = await t.fetchChange('http://a', { fetch });
    const again = [JSON.stringify(seen), '{"cut'].map((text) =>
      t.fetchChange('http://a', { fetch, seen: text }),
    );
    expect((await Promise.all(again)).map(({ changed }) => changed)).to.eql([false, true]);
  });

  it("reads all of a request's getters", async () => {
    const server = await t.serve((request, response) => response.end(request.method));
    class Post {
      get method() {
        return 'POST';
      }
    }
    const { response } = await t.fetchChange(server.url, { request: new Post() });
    expect(await response.text()).to.equal('POST');
  });

  it('holds a retry after a 429 that names no time', async () => {
    const fetch = async () => new Response('', { status: 429 });
    const poll = (backoff) => t.fetchChange('http://a', { fetch, backoff });
    const error = await failure(retry(poll, { min: 1, deadline: 900 }));
    expect([error.reason, error.attempts]).to.eql(['deadline', 1]);
  });
});
