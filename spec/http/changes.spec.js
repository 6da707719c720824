import { randomBytes } from 'node:crypto';
import { brotliCompressSync, deflateRawSync, deflateSync, gzipSync } from 'node:zlib';
import { expect } from 'chai';
import express from 'express';
import { onBothFetches } from '../support/polling.js';
import { eventually } from '../support/server.js';

const OLD = 'Mon, 01 Jan 2001 00:00:00 GMT';
const NEWER = 'Tue, 02 Jan 2001 00:00:00 GMT';

onBothFetches('pollUrl, for changes', (t) => {
  const statuses = (server) =>
    server.requests
      .slice(0, -1)
      .map(({ status }) => status)
      .join(' ');

  /** Express, which answers 304 by itself. */
  function serveExpress(content, etag = false) {
    const app = express().set('etag', etag);
    app.use((_, response) => response.set(content.headers ?? {}).send(content.body));
    return t.serve((request, response) => app(request, response));
  }

  for (const [kind, etag, first, second, repeat] of [
    ['ETag', true, {}, {}, 304],
    ['Last-Modified', false, { 'last-modified': OLD }, { 'last-modified': NEWER }, 304],
    [
      'Last-Modified that goes back',
      false,
      { 'last-modified': NEWER },
      { 'last-modified': OLD },
      304,
    ],
    ['neither', false, {}, {}, 200],
  ]) {
    it(`delivers each content once, with ${kind}`, async () => {
      const content = { body: 'one', headers: first };
      const server = await serveExpress(content, etag);
      const { texts, errors } = t.poll(server.url);
      await server.more(4);
      expect(statuses(server)).to.match(new RegExp(`^200( ${repeat})+$`));
      Object.assign(content, { body: 'two', headers: second });
      await server.more(5);
      expect([texts, errors]).to.eql([['one', 'two'], []]);
      expect(statuses(server)).to.match(new RegExp(` ${repeat}$`));
    });
  }

  it('does not deliver the same bytes under a new ETag, but asks with that from then on', async () => {
    const content = { body: 'same', headers: { etag: '"a"' } };
    const server = await serveExpress(content);
    const { texts } = t.poll(server.url);
    await server.more(2);
    content.headers = { etag: '"b"' };
    await server.more(3);
    expect([texts, server.requests.at(-1).headers['if-none-match']]).to.eql([['same'], '"b"']);
  });

  for (const sendDate of [true, false]) {
    it(`sees two edits in one second of Last-Modified, ${sendDate ? 'with' : 'without'} a Date`, async () => {
      let body = 'one';
      const server = await t.serve((request, response) => {
        response.sendDate = false;
        response.statusCode = request.headers['if-modified-since'] === OLD ? 304 : 200;
        response.setHeader('last-modified', OLD);
        if (sendDate) response.setHeader('date', OLD);
        response.end(body);
        body = 'two';
      });
      const { texts } = t.poll(server.url);
      await eventually(() => server.requests.some(({ status }) => status === 304));
      expect(texts).to.eql(['one', 'two']);
    });
  }

  it('sees a redirect move to other content with the same validator', async () => {
    let target = '/one';
    const app = express()
      .get('/latest', (_, response) => response.redirect(target))
      .use((request, response) => response.set('etag', '"1"').send(request.url));
    const server = await t.serve((request, response) => app(request, response));
    const seen = [];
    const { texts } = t.poll(`${server.url}/latest`, {}, (response) =>
      seen.push(response.clone().url, response.redirected),
    );
    await server.more(6);
    target = '/two';
    await server.more(10);
    expect(texts).to.eql(['/one', '/two']);
    expect(seen).to.eql([`${server.url}/one`, true, `${server.url}/two`, true]);
  });

  it('resets the backoff on a change, and only then', async () => {
    const delays = [];
    const server = await t.serve((_, response, count) => {
      delays.push(t.xb.inspect(id).delayMs);
      response.end(count < 4 ? 'one' : 'two');
    });
    const { id } = t.poll(server.url, { max: 100 });
    await server.more(6);
    expect(delays.slice(0, 6)).to.eql([2, 2, 4, 8, 2, 4]);
  });

  it('delivers again what the handler failed on', async () => {
    const server = await serveExpress({ body: 'one' }, true);
    const { texts, errors } = t.poll(
      server.url,
      {},
      (_, __, n) => n === 1 && Promise.reject('failed'),
    );
    await server.more(5);
    expect([texts, errors]).to.eql([['one', 'one'], ['failed']]);
  });

  it('delivers the latest content again when a handler that timed out ends during a poll', async () => {
    let finish;
    const slow = new Promise((resolve) => (finish = resolve));
    const server = await t.serve((_, response, count) => {
      if (count === 4) finish();
      response.end(count === 1 ? 'old' : 'new');
    });
    const { texts, errors } = t.poll(server.url, { timeout: 1000 }, (_, __, n) => n === 1 && slow);
    await server.more(8);
    expect(texts).to.eql(['old', 'new', 'new']);
    expect(errors.map(({ name }) => name)).to.eql(['TimeoutError']);
  });

  it('does not ask with the validators of another variant', async () => {
    const headers = { 'accept-language': 'en' };
    const app = express().use((request, response) =>
      response.vary('Accept-Language').set('etag', '"1"').send(request.get('accept-language')),
    );
    const server = await t.serve((request, response) => app(request, response));
    const { texts } = t.poll(server.url, { request: () => ({ headers }) });
    await server.more(3);
    headers['accept-language'] = 'fr';
    await server.more(4);
    expect(texts).to.eql(['en', 'fr']);
    expect(statuses(server)).to.match(/^200( 304)+ 200( 304)+$/);
  });

  it('delivers older content that comes back after the handler failed on newer', async () => {
    const server = await t.serve((_, response, count) =>
      response.end(count === 2 ? 'bad' : 'good'),
    );
    const { texts } = t.poll(
      server.url,
      {},
      (_, __, delivery) => delivery === 2 && Promise.reject(),
    );
    await server.more(5);
    expect(texts).to.eql(['good', 'bad', 'good']);
  });

  const binary = randomBytes(300_000);
  for (const [kind, status, headers, sent, expected] of [
    ['binary', 200, {}, binary, binary],
    ['gzip', 200, { 'content-encoding': 'gzip' }, gzipSync(binary), binary],
    ['brotli', 201, { 'content-encoding': 'br' }, brotliCompressSync('text'), 'text'],
    ['deflate', 200, { 'content-encoding': 'deflate' }, deflateSync(binary), binary],
    ['raw deflate', 200, { 'content-encoding': 'deflate' }, deflateRawSync(binary), binary],
    ['deflate but empty', 200, { 'content-encoding': 'deflate' }, '', ''],
    [
      'twice compressed',
      200,
      { 'content-encoding': 'X-Gzip, br' },
      brotliCompressSync(gzipSync('text')),
      'text',
    ],
    ['strangely coded', 200, { 'content-encoding': 'utf-8' }, 'text', 'text'],
    ['gzip 204', 204, { 'content-encoding': 'gzip' }, '', ''],
    ['empty', 200, {}, '', ''],
    ['204', 204, {}, '', ''],
    ['205', 205, {}, '', ''],
  ]) {
    it(`delivers a ${kind} response intact, once`, async () => {
      const server = await t.serve((_, response) =>
        response.writeHead(status, 'Fine', { ...headers, 'x-extra': 'kept' }).end(sent),
      );
      const got = [];
      t.poll(server.url, {}, async (response) => {
        const intact = Buffer.from(await response.arrayBuffer()).equals(Buffer.from(expected));
        got.push([response.status, response.statusText, response.headers.get('x-extra'), intact]);
      });
      await server.more(3);
      expect(got).to.eql([[status, 'Fine', 'kept', true]]);
    });
  }

  it('sees a change of one byte anywhere, or of length alone', async () => {
    const base = 'x'.repeat(200_003);
    const changed = (at) => `${base.slice(0, at)}y${base.slice(at + 1)}`;
    const bodies = [0, 3, 100_001, 200_002, 200_003].flatMap((at) => [base, changed(at)]);
    bodies.push(base, '', 'x');
    const server = await t.serve((_, response, count) => response.end(bodies[count - 1] ?? 'x'));
    const { texts } = t.poll(server.url);
    await server.more(bodies.length + 2);
    expect(texts.map((text) => bodies.indexOf(text))).to.eql(
      bodies.map((body) => bodies.indexOf(body)),
    );
  });

  it('goes by the validators of a HEAD, and sends none with a POST', async () => {
    const content = { body: 'body', headers: { etag: '"a"', 'last-modified': OLD } };
    const server = await t.serve((_, response) =>
      response.writeHead(200, content.headers).end('body'),
    );
    const head = t.poll(server.url, { request: { method: 'head' } });
    const post = t.poll(server.url, { request: { method: 'POST', body: 'query' } });
    await server.more(8);
    content.headers.etag = '"b"';
    await eventually(() => head.texts.length > 1);
    await server.more(8);
    expect([head.texts, post.texts]).to.eql([['', ''], ['body']]);
    const conditional = server.requests.filter(({ headers }) => headers['if-none-match']);
    expect(new Set(conditional.map(({ method }) => method))).to.eql(new Set(['HEAD']));
  });

  it("takes a 304 to the user's own condition for no news", async () => {
    const server = await serveExpress({ body: 'one', headers: { etag: '"a"' } });
    const request = { cache: 'no-cache', headers: { 'if-none-match': '"a"' } };
    const { texts, errors } = t.poll(server.url, { request });
    await server.more(3);
    expect([texts, errors, server.requests[0].status]).to.eql([[], [], 304]);
  });
});
