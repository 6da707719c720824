import { readFileSync } from 'node:fs';
import { expect } from 'chai';
import { onBothFetches } from '../support/polling.js';
import { sendConditionally } from '../support/server.js';

onBothFetches('seen', (t) => {
  const serveEtag = (headers) =>
    t.serve((request, response) =>
      sendConditionally(request, response, { etag: '"1"', ...headers }, 'one'),
    );

  // Users have stored values like this one. Never write the file again: add one for a new format.
  describe('in format 1', () => {
    const seen = JSON.parse(readFileSync(new URL('fixtures/seen-format-1.json', import.meta.url)));
    const items = ['zoë', { b: 1, a: 2 }];
    const body = JSON.stringify({ items, padding: 'x'.repeat(5000) });
    const fingerprint = async (response) => (await response.json()).items;

    async function poll(response, options) {
      const sent = [];
      Object.defineProperty(response, 'url', { value: 'https://cdn.example.com/feed' });
      const { changed } = await t.fetchChange('https://example.com/feed?key=1', {
        seen,
        request: { headers: { 'accept-language': 'fr' } },
        fetch: async (_, { headers }) => (sent.push(headers), response),
        ...options,
      });
      return { changed, sent };
    }

    it('still gives its conditions, and believes a 304', async () => {
      const { changed, sent } = await poll(new Response(null, { status: 304 }));
      expect([changed, sent.length]).to.eql([false, 1]);
      expect(sent[0]).to.include({
        'if-none-match': '"v1"',
        'if-modified-since': 'Mon, 01 Jan 2001 00:00:00 GMT',
      });
    });

    it('still knows its body and its fingerprint', async () => {
      const polls = await Promise.all([
        poll(new Response(body)),
        poll(new Response(`${body} `)),
        poll(Response.json({ items }), { fingerprint }),
        poll(Response.json({ items: [] }), { fingerprint }),
      ]);
      expect(polls.map(({ changed }) => changed)).to.eql([false, true, false, true]);
    });
  });

  it('is JSON under 1 kB, with no secret and no digest that another poll of the URL shares', async () => {
    const server = await serveEtag({
      etag: `W/"${'e'.repeat(64)}"`,
      'last-modified': 'Mon, 01 Jan 2001 00:00:00 GMT',
      vary: 'Accept, Authorization, Cookie, X-GitHub-OTP, Accept-Encoding, X-Requested-With',
    });
    const url = `${server.url.replace('//', '//secret:secret@')}/secret?secret#secret`;
    const options = { request: { headers: { cookie: 'secret' } }, fingerprint: () => 'secret' };
    const [one, other] = [await t.fetchChange(url, options), await t.fetchChange(url, options)];
    const json = JSON.stringify(one.seen);
    expect(JSON.parse(json)).to.eql(one.seen);
    expect(json).to.have.length.below(1000);
    expect(json).not.to.match(/secret|c2VjcmV0|127\.0/);
    expect(one.seen.request).not.to.equal(other.seen.request);
    expect(one.seen.source).not.to.equal(other.seen.source);
  });

  it('is never changed, by a 304 or by new content', async () => {
    const [same, other] = [await serveEtag(), await t.serve((_, response) => response.end('two'))];
    const { seen } = await t.fetchChange(same.url);
    for (const part of [seen, ...Object.values(seen)]) Object.freeze(part);
    expect((await t.fetchChange(same.url, { seen })).response.status).to.equal(304);
    expect((await t.fetchChange(other.url, { seen })).changed).to.equal(true);
  });

  it('counts as nothing seen if it is malformed or from a later release', async () => {
    const server = await serveEtag();
    const { seen } = await t.fetchChange(server.url);
    const damaged = Object.keys(seen).flatMap((key) =>
      [undefined, {}, [7], -Infinity].map((value) => ({ ...seen, [key]: value })),
    );
    const changes = [
      { format: 2 },
      { etag: 'a\nb' },
      { etag: null },
      { trust: 1e9 },
      { streak: -1e9 },
      { conditions: ['constructor'] },
    ].map((change) => ({ ...seen, ...change }));
    for (const bad of [null, '', 'text', 1, true, [], {}, ...damaged, ...changes]) {
      const { changed, response } = await t.fetchChange(server.url, { seen: bad });
      expect([changed, await response.text()], JSON.stringify(bad)).to.eql([true, 'one']);
    }
  });

  it('is read from bytes, and refused as a promise', async () => {
    const server = await serveEtag();
    const { seen } = await t.fetchChange(server.url);
    const { buffer } = new TextEncoder().encode(JSON.stringify(seen));
    for (const bytes of [buffer, Buffer.from(buffer), new DataView(buffer)]) {
      expect(await t.fetchChange(server.url, { seen: bytes })).to.include({ changed: false });
    }
    const error = await t.fetchChange(server.url, { seen: Promise.resolve(seen) }).catch(String);
    expect(error).to.equal('TypeError: xb: seen must be a stored value: await it; got Promise');
  });

  it('stays readable after an ETag that cannot be sent back', async () => {
    const fetch = async () => new Response('one', { headers: { etag: '' } });
    const { seen } = await t.fetchChange('https://example.com', { fetch });
    expect((await t.fetchChange('https://example.com', { fetch, seen })).changed).to.equal(false);
  });

  it('gives its conditions only to the method and URL that they came from', async () => {
    const server = await serveEtag({ vary: '*' });
    const request = { headers: { b: '1', a: '2' } };
    const { seen } = await t.fetchChange(server.url, { request });
    await t.fetchChange(`${server.url}/?page=2`, { seen, request });
    await t.fetchChange(server.url, { seen, request: { ...request, method: 'HEAD' } });
    await t.fetchChange(server.url, { seen });
    await t.fetchChange(new URL(server.url), { seen, request });
    const isConditional = server.requests.map(({ headers }) => 'if-none-match' in headers);
    expect(isConditional).to.eql([false, false, false, false, true]);
  });
});
