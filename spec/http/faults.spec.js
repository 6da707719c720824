import { pipeline } from 'node:stream';
import { inspect } from 'node:util';
import { createDeflate, gzipSync } from 'node:zlib';
import { expect } from 'chai';
import sinon from 'sinon';
import { HttpError } from '../../lib/http/index.js';
import { onBothFetches } from '../support/polling.js';
import { runModule } from '../support/process.js';
import { eventually, freePort } from '../support/server.js';

function flood(response) {
  const more = () => response.write(Buffer.alloc(65_536));
  response.on('drain', more);
  more();
}

onBothFetches('pollUrl, under faults', (t) => {
  afterEach(() => sinon.restore());
  const head = (response, headers) => response.writeHead(200, { etag: '"two"', ...headers });
  const FAULTS = {
    'a 500': ['HttpError', (response) => response.writeHead(500).end('oops')],
    'a 206 that nobody asked for': [
      'HttpError',
      (response) =>
        response.writeHead(206, { etag: '"two"', 'content-range': 'bytes 0-0/3' }).end('t'),
    ],
    'a 304 to no condition': ['HttpError', (response) => response.writeHead(304).end()],
    'a 404 without end': ['HttpError', (response) => flood(response.writeHead(404))],
    'a reset connection': ['TypeError', (response) => response.socket.resetAndDestroy()],
    'no answer': ['TimeoutError', () => {}],
    'a stalled body': ['TimeoutError', (response) => head(response).write('t')],
    'a cut-off body': [
      'TypeError',
      (response) => head(response, { 'content-length': 3 }).write('t', () => response.destroy()),
    ],
    'an endless body': ['HttpError', (response) => flood(head(response))],
    'a body declared too long': [
      'HttpError',
      (response) => head(response, { 'content-length': 1e9 }).flushHeaders(),
    ],
    'a body that unpacks too long': [
      'HttpError',
      (response) => head(response, { 'content-encoding': 'gzip' }).end(gzipSync(Buffer.alloc(2e6))),
    ],
    'a body that is not what its coding says': [
      'TypeError',
      (response) => head(response, { 'content-encoding': 'gzip' }).end('two'),
    ],
    'a stalled compressed body': [
      'TimeoutError',
      (response) => head(response, { 'content-encoding': 'deflate' }).flushHeaders(),
    ],
    'an endless compressed body': [
      'HttpError',
      (response) => {
        const deflate = createDeflate();
        pipeline(deflate, head(response, { 'content-encoding': 'deflate' }), () => {});
        flood(deflate);
      },
    ],
    'a redirect to no URL': [
      'TypeError',
      (response) => response.writeHead(302, { location: 'http://[' }).end(),
    ],
  };

  for (const [fault, [name, act]] of Object.entries(FAULTS)) {
    it(`reports ${fault} with no secret, backs off, and loses no change`, async () => {
      const delays = [];
      const server = await t.serve((request, response, count) => {
        delays.push(t.xb.inspect(poll.id).delayMs);
        if (count === 1) response.end('one');
        else if (count < 4) act(response);
        else if (request.headers['if-none-match']) response.writeHead(304).end();
        else head(response).end('two');
      });
      const url = `${server.url.replace('//', '//user:secret1@')}/bot1:secret0/feed?key=secret2`;
      const request = { headers: { 'x-key': 'secret3' } };
      const poll = t.poll(url, { request, timeout: 500, maxBytes: 1e6 });
      await server.more(6);
      expect(poll.texts).to.eql(['one', 'two']);
      expect(poll.errors.map((error) => error.name)).to.eql([name, name]);
      expect(delays.slice(1, 5)).to.eql([2, 4, 8, 2]);
      expect(inspect(poll.errors, { depth: 9, showHidden: true })).not.to.match(/secret/);
      expect(JSON.stringify(poll.errors)).not.to.match(/secret/);
      await eventually(() => server.requests[1].status && server.requests[2].status);
    });
  }

  it('logs no secret from the path with the default onError', async () => {
    const log = sinon.stub(console, 'error');
    const server = await t.serve((_, response, count) =>
      count === 1 ? response.writeHead(502).end() : response.destroy(),
    );
    t.poll(`${server.url}/bot111:SECRET/getUpdates`, { id: 'bot', onError: undefined });
    await eventually(() => log.callCount > 1);
    const [status, network] = log.args.map((args) => inspect(args, { depth: 9 }));
    expect(status).to.include(`${server.url} (poller bot) answered 502`);
    expect(network).to.include(`${server.url} (poller bot) could not be fetched`);
    expect(status + network).not.to.match(/SECRET|getUpdates/);
  });

  it('names the origin, the poller, and the status or the cause', async () => {
    const server = await t.serve((_, response) => response.writeHead(503).end());
    const port = await freePort();
    const polls = [t.poll(`${server.url}/feed?a=b`), t.poll(`http://127.0.0.1:${port}/feed`)];
    const [status, network] = await Promise.all(
      polls.map(({ errors }) => eventually(() => errors[0])),
    );
    expect(status).to.be.instanceOf(HttpError);
    expect(status).to.include({
      status: 503,
      message: `xb: ${server.url} (poller ${polls[0].id}) answered 503`,
    });
    expect(network.message).to.include(
      `${port} (poller ${polls[1].id}) could not be fetched: connect ECONNREFUSED`,
    );
    expect(network.cause.code).to.equal('ECONNREFUSED');
  });

  for (const [kind, cause, shown] of [
    [
      'has only a code',
      Object.assign(new AggregateError([]), { code: 'ECONNREFUSED' }),
      'ECONNREFUSED',
    ],
    [
      'quotes the URL',
      new Error('no answer from (http://127.0.0.1:1/secret)'),
      'no answer from <url>',
    ],
    ['quotes the path', new Error('GET /a/secret failed'), 'GET <url> failed'],
    ['has slashes in other words', new Error('GET/HEAD over HTTP/1.1'), 'GET/HEAD over HTTP/1.1'],
  ]) {
    it(`gives the cause and no secret where the runtime's error ${kind}`, async () => {
      const fetch = sinon.stub().rejects(new TypeError('fetch failed', { cause }));
      const { errors } = t.poll('http://127.0.0.1:1/secret', { id: 'feed', fetch });
      const error = await eventually(() => errors[0]);
      expect(error.message).to.equal(
        `xb: http://127.0.0.1:1 (poller feed) could not be fetched: ${shown}`,
      );
      expect(inspect(error)).not.to.include('secret');
    });
  }

  it('delivers a 206 to a request with a range', async () => {
    const server = await t.serve((_, response) => response.writeHead(206).end('t'));
    const { texts, errors } = t.poll(server.url, { request: { headers: { range: 'bytes=0-0' } } });
    await server.more(3);
    expect([texts, errors]).to.eql([['t'], []]);
  });

  it('reports a 304 to its first request, and to each one after', async () => {
    const server = await t.serve((_, response) => response.writeHead(304).end());
    const { errors } = t.poll(server.url);
    await server.more(4);
    expect(errors.slice(0, 3).map(({ status }) => status)).to.eql([304, 304, 304]);
  });

  it('takes a body of exactly maxBytes, which is 16 MiB by default', async () => {
    const server = await t.serve(({ url }, response) => {
      response.write(Buffer.alloc(2 ** 24, 'x'));
      response.end(url.slice(1));
    });
    const [exact, over] = [t.poll(server.url, { min: 1e6, max: 1e6 }), t.poll(`${server.url}/x`)];
    await eventually(() => exact.texts[0] && over.errors[0]);
    expect([exact.texts[0].length, over.texts]).to.eql([2 ** 24, []]);
    expect(over.errors[0].message).to.include('maxBytes (16777216)');
  });

  for (const status of [200, 304, 429]) {
    it(`holds off for the Retry-After of a ${status}, even when woken`, async () => {
      const server = await t.serve((_, response) =>
        response.writeHead(status, { 'retry-after': 90 }).end(),
      );
      const { id } = t.poll(server.url);
      await eventually(() => server.requests.length && t.xb.inspect(id).state === 'waiting');
      t.xb.wake(id);
      expect(t.xb.inspect(id).dueInMs).to.be.within(60_000, 90_001);
    });
  }

  it('holds off after a success that used up the quota', async () => {
    const headers = { 'x-ratelimit-remaining': '0.0', 'x-ratelimit-reset': '40' };
    const server = await t.serve((_, response) => response.writeHead(200, headers).end('one'));
    const { id, texts } = t.poll(server.url);
    await eventually(() => texts.length && t.xb.inspect(id).state === 'waiting');
    expect(t.xb.inspect(id).dueInMs).to.be.within(30_000, 40_100);
  });

  it('aborts the request at a kill, and reports nothing', async () => {
    const server = await t.serve(({ url }, response) => url === '/body' && response.write('part'));
    const { signal } = new AbortController();
    const polls = [
      t.poll(server.url),
      t.poll(`${server.url}/body`),
      t.poll(server.url, { request: () => ({ signal }) }),
    ];
    await server.more(3);
    t.xb.killAll();
    await t.xb.idle();
    await eventually(() => server.requests.every(({ status }) => status === 'cut'));
    expect(polls.flatMap(({ texts, errors }) => [...texts, ...errors])).to.eql([]);
  });

  it('keeps sockets and memory flat over 10,000 polls', async () => {
    let most = 0;
    const server = await t.serve((request, response, count) => {
      most = Math.max(most, server.sockets.size);
      const etag = `"${Math.floor(count / 4)}"`;
      const status = count % 50 === 0 ? 500 : request.headers['if-none-match'] === etag ? 304 : 200;
      response.writeHead(status, { etag }).end(etag.repeat(status === 500 ? 50_000 : 500));
    });
    const printed = await runModule(
      `
      import { setTimeout as sleep } from 'node:timers/promises';
      import Xb from 'xb';
      import { pollUrl } from 'xb/http';
      Xb.init({ min: 1, max: 1, onError() {} });
      const fetch = ${t.fetchSource};
      const ids = [1, 2, 3, 4].map(() => pollUrl('${server.url}', () => {}, { fetch }));
      async function memoryAfter(polls) {
        Xb.resumeAll();
        while (ids.some((id) => Xb.inspect(id).calls < polls / 4)) await sleep(20);
        Xb.pauseAll();
        await Xb.idle();
        for (let i = 0; i < 3; i++) await sleep(20, gc());
        return process.memoryUsage().heapUsed + process.memoryUsage().arrayBuffers;
      }
      const before = await memoryAfter(3000);
      console.log((await memoryAfter(13_000)) - before);`,
      { timeout: 110_000 },
    );
    expect(Number(printed)).to.be.below(1_500_000);
    expect(most).to.be.at.most(16);
  }).timeout(120_000);
});
