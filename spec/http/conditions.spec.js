import { gzipSync } from 'node:zlib';
import { expect } from 'chai';
import { onBothFetches } from '../support/polling.js';
import { eventually, sendConditionally } from '../support/server.js';

const STUCK = 'Mon, 01 Jan 2001 00:00:00 GMT';
const QUICK = { min: 1, max: 1 };

onBothFetches("pollUrl's conditional requests", (t) => {
  const isConditional = ({ headers }) =>
    !!(headers['if-none-match'] ?? headers['if-modified-since']);

  /** The lengths of the runs of conditional requests that full fetches ended. */
  function runs(requests) {
    const marks = requests.map((request) => (isConditional(request) ? 'c' : ' ')).join('');
    return marks
      .split(' ')
      .slice(1, -1)
      .map(({ length }) => length);
  }

  const aMinuteAgo = new Date(Date.now() - 60_000).toUTCString();
  for (const [kind, headers, expected, body = 'one'] of [
    ['an ETag', { etag: '"1"' }, [64, 64]],
    ['an old Last-Modified', { 'last-modified': STUCK }, [64, 64]],
    ['a recent Last-Modified', { 'last-modified': aMinuteAgo }, [0, 1, 4, 16, 64]],
    ['a recent Last-Modified and an ETag', { 'last-modified': aMinuteAgo, etag: '"x"' }, [64, 64]],
    ['no length and a closing connection', { etag: '"1"', connection: 'close' }, [0, 1, 4, 16, 64]],
    ['compression', { etag: '"1"', 'content-encoding': 'gzip' }, [0, 64, 64], gzipSync('one')],
  ]) {
    it(`come in runs of ${expected.join(', ')} with ${kind}`, async () => {
      const server = await t.serve((request, response) =>
        sendConditionally(request, response, headers, body),
      );
      const { texts, errors } = t.poll(server.url, QUICK);
      await server.more(135);
      expect(runs(server.requests.slice(0, 135))).to.eql(expected);
      expect([texts, errors]).to.eql([['one'], []]);
    });
  }

  for (const [kind, headersOf] of [
    ['Last-Modified', () => ({ 'last-modified': STUCK })],
    ['ETag', () => ({ etag: '"1"' })],
    ['time in both', (body) => ({ 'last-modified': STUCK, etag: `"3a4fc880-${body.length}"` })],
  ]) {
    it(`end for good once a stuck ${kind} has hidden a change, even if the handler fails`, async () => {
      const server = await t.serve((request, response, count) => {
        const body = count < 3 ? 'one' : count < 70 ? 'two' : 'three';
        sendConditionally(request, response, headersOf(body), body);
      });
      const { texts } = t.poll(server.url, QUICK, (_, __, n) => n === 2 && Promise.reject());
      await server.more(75);
      expect(texts).to.eql(['one', 'two', 'two', 'three']);
      expect(server.requests.slice(65).filter(isConditional)).to.eql([]);
    });
  }

  it('go on with a sound ETag beside a stuck Last-Modified', async () => {
    const server = await t.serve((request, response, count) => {
      const body = count < 3 ? 'one' : 'two';
      sendConditionally(request, response, { 'last-modified': STUCK, etag: `"${body}"` }, body);
    });
    t.poll(server.url);
    await server.more(5);
    const { headers } = server.requests[4];
    expect([headers['if-none-match'], headers['if-modified-since']]).to.eql(['"two"', undefined]);
  });

  for (const date of [
    '1970-01-01T00:00:00Z',
    '1970-01-01T00:00:01Z',
    '1980-01-01T00:00:01Z',
    '1985-10-26T08:15:00Z',
  ]) {
    const [ms, modified] = [Date.parse(date), new Date(date).toUTCString()];
    for (const [kind, etag] of [
      ['no ETag'],
      ["nginx's ETag", `"${(ms / 1000).toString(16)}-3"`],
      ["Express's ETag", `W/"3-${ms.toString(16)}"`],
      ["Apache's ETag", `"3-${(ms * 1000).toString(16)}"`],
      [
        'an ETag of nanoseconds in base 36',
        `"${(BigInt(ms) * 1_000_000n).toString(36)}${ms ? 3 : '-3'}"`,
      ],
    ]) {
      it(`are not made of a date that is pinned to ${date}, with ${kind}`, async () => {
        const headers = { 'last-modified': modified, ...(etag && { etag }) };
        const server = await t.serve((request, response, count) =>
          sendConditionally(request, response, headers, count < 3 ? 'one' : 'two'),
        );
        const { texts } = t.poll(server.url);
        await server.more(4);
        expect([texts, server.requests.filter(isConditional)]).to.eql([['one', 'two'], []]);
      });
    }

    it(`go on with a hash for an ETag beside ${date}`, async () => {
      const server = await t.serve((request, response) =>
        sendConditionally(
          request,
          response,
          { 'last-modified': modified, etag: '"a01f3e8b"' },
          'one',
        ),
      );
      t.poll(server.url);
      await server.more(3);
      const { status, headers } = server.requests[1];
      expect([status, headers['if-modified-since']]).to.eql([304, undefined]);
    });
  }

  /** Each request as its status, and a `c` if it was conditional. */
  const logOf = ({ requests }, count) =>
    requests
      .slice(0, count)
      .map((each) => `${isConditional(each) ? 'c' : ''}${each.status}`)
      .join(' ');

  function serveRefusing(status, refuses, headers) {
    return t.serve((request, response, count) => {
      const body = count < 6 ? 'one' : 'two';
      if (refuses(request, count)) response.writeHead(status, headers).end('no');
      else sendConditionally(request, response, { etag: `"${body}"` }, body);
    });
  }

  for (const status of [400, 403, 412]) {
    it(`give way to full fetches where they are refused with a ${status}`, async () => {
      const server = await serveRefusing(status, isConditional, { 'x-poll-interval': 0.01 });
      const { texts, errors } = t.poll(server.url);
      await server.more(8);
      expect(logOf(server, 7)).to.equal(`200 c${status} 200 200 200 200 200`);
      expect([texts, errors]).to.eql([['one', 'two'], []]);
    });
  }

  for (const [outcome, refuses, expected, errorCount] of [
    ['go on after one refusal', (_, n) => n === 3, 'c403 200 c304 c200 c304', 0],
    [
      'end once refusals begin',
      (each, n) => n > 2 && isConditional(each),
      'c403 200 c403 200 200',
      0,
    ],
    [
      'go on if the full fetch is refused too',
      (_, n) => n === 3 || n === 4,
      'c403 403 c304 c200 c304',
      1,
    ],
  ]) {
    it(outcome, async () => {
      const server = await serveRefusing(403, refuses);
      const { errors } = t.poll(server.url);
      await server.more(8);
      expect([logOf(server, 7), errors.length]).to.eql([`200 c304 ${expected}`, errorCount]);
    });
  }

  it('are not repeated in full after a 403 that asks for a rest', async () => {
    const server = await serveRefusing(403, isConditional, { 'retry-after': 60 });
    const { errors } = t.poll(server.url);
    await eventually(() => errors.length);
    expect(server.requests).to.have.length(2);
  });

  const WHOLE = 'half and half';
  const raw = (text) => (response) => response.socket.end(text);
  const chunked = raw(
    'HTTP/1.1 200 OK\r\nETag: "1"\r\nConnection: Close\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n',
  );
  for (const [kind, cuts, cut] of [
    ['amid its chunks', 1, chunked],
    ['at the same byte three times', 3, chunked],
    ['in HTTP/1.0', 1, raw('HTTP/1.0 200 OK\r\nETag: "1"\r\n\r\nhalf')],
    [
      'inside its compression',
      1,
      (response) =>
        response
          .writeHead(200, { etag: '"1"', 'content-encoding': 'gzip' })
          .end(gzipSync(WHOLE).subarray(0, 16)),
    ],
  ]) {
    it(`do not keep a body that was cut off ${kind}`, async () => {
      let left = cuts;
      const server = await t.serve((request, response) => {
        if (!isConditional(request) && left-- > 0) cut(response);
        else sendConditionally(request, response, { etag: '"1"' }, WHOLE);
      });
      const { texts } = t.poll(server.url);
      await server.more(cuts === 1 ? 3 : 10);
      expect(texts.at(-1)).to.equal(WHOLE);
      expect(isConditional(server.requests.at(-1))).to.equal(true);
    });
  }

  for (const [outcome, body, goOn] of [
    ['go on after the full fetch that checks on them was cut off', WHOLE, true],
    [
      'end once a stuck ETag has hidden a change in a body without a length',
      'HALF and half',
      false,
    ],
  ]) {
    it(outcome, async () => {
      // Request 91 is the full fetch that follows the first run of 64.
      const server = await t.serve((request, response, count) => {
        const headers = { etag: '"1"', connection: 'close' };
        if (count === 91 && goOn) chunked(response);
        else sendConditionally(request, response, headers, count < 91 ? WHOLE : body);
      });
      const { texts } = t.poll(server.url, QUICK);
      await server.more(100);
      expect(runs(server.requests.slice(0, 91)).at(-1)).to.equal(64);
      expect(texts.at(-1)).to.equal(body);
      expect(server.requests.slice(91).some(isConditional)).to.equal(goOn);
    });
  }

  for (const [place, sign] of [
    ['query', (count) => `/file?signature=${count}`],
    ['path', (count) => `/${count}/file`],
  ]) {
    it(`follow one redirect a poll to a URL that is signed in its ${place}`, async () => {
      const statuses = [];
      const server = await t.serve((request, response, count) => {
        if (request.url === '/') return response.writeHead(302, { location: sign(count) }).end();
        const body = statuses.length < 4 ? 'one' : 'two';
        sendConditionally(request, response, { etag: `"${body}"` }, body);
        statuses.push(`${t.xb.inspect(id).calls}:${response.statusCode}`);
      });
      const { id, texts } = t.poll(server.url);
      await server.more(16);
      expect(statuses.slice(0, 7).join(' ')).to.equal('1:200 2:200 3:304 4:304 5:200 6:200 7:304');
      expect(texts).to.eql(['one', 'two']);
    });
  }
});
