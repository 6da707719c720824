import { expect } from 'chai';
import { onBothFetches } from '../support/polling.js';
import { eventually, sendConditionally } from '../support/server.js';

onBothFetches('A fingerprint', (t) => {
  const fingerprint = async (response) => (await response.json()).items;
  const isConditional = ({ headers }) => 'if-none-match' in headers;
  const OPTIONS = { fingerprint, min: 1, max: 1 };

  /** Each body has a stamp of its own. */
  function serveStamped(itemsAt, headersAt = () => ({})) {
    return t.serve((request, response, stamp) => {
      const body = JSON.stringify({ stamp, items: itemsAt(stamp) });
      sendConditionally(request, response, headersAt(stamp), body);
    });
  }

  const poll = (result, seen) =>
    t.fetchChange('http://a', {
      seen,
      fetch: async () => new Response(),
      fingerprint: () => result,
    });

  it('alone decides what is news, and leaves the body readable', async () => {
    const server = await serveStamped((stamp) => (stamp < 4 ? 'one' : 'two'));
    const { texts, errors } = t.poll(server.url, OPTIONS);
    await server.more(7);
    expect(errors).to.eql([]);
    expect(texts).to.eql(['{"stamp":1,"items":"one"}', '{"stamp":4,"items":"two"}']);
  });

  it('is the same in any order of keys, and differs in all else', async () => {
    const { seen } = await poll([{ a: 1, b: { c: 2, d: 3 }, e: undefined }]);
    expect((await poll([{ b: { d: 3, c: 2 }, a: 1 }], seen)).changed).to.equal(false);
    const results = [null, 0, '0', '', false, [], {}, [1, 2], [2, 1], { a: null }];
    results.push(new Date(0), new Date(1), JSON.parse('{"__proto__":1}'));
    for (const result of results) {
      const first = await poll(result);
      for (const other of results) {
        expect((await poll(other, first.seen)).changed).to.equal(other !== result);
      }
    }
  });

  it('is refused if JSON would hide its changes', async () => {
    for (const result of [
      undefined,
      new Set([1]),
      { total: NaN },
      new Date('soon'),
      { at: new Date('soon') },
      new (class {
        get id() {
          return 1;
        }
      })(),
      { a: new Map() },
      [Promise.resolve()],
      () => {},
    ]) {
      const error = await poll(result).catch((each) => each);
      expect(error.message).to.include("fingerprint's result must be JSON");
    }
  });

  it('is refused if it has a cycle, though not for an object that comes twice', async () => {
    const [object, array, deep] = [{}, [], { a: [{ b: {} }] }];
    const wrapper = { toJSON: () => ({ wrapper }) };
    [object.self, array[0], deep.a[0].b.up] = [object, array, deep.a];
    for (const result of [object, array, deep, wrapper]) {
      const error = await poll(result).catch((each) => each);
      expect(error.message).to.include("fingerprint's result must be JSON, which has no cycle");
    }
    const shared = { id: [1] };
    const { seen } = await poll([shared, { shared }, shared]);
    const copy = [{ id: [1] }, { shared: { id: [1] } }, { id: [1] }];
    expect((await poll(copy, seen)).changed).to.equal(false);
  });

  it('reports what it throws, and loses no change', async () => {
    const server = await t.serve((request, response, count) =>
      sendConditionally(request, response, { etag: '"1"' }, count < 2 ? '{' : '{"items":1}'),
    );
    const { texts, errors } = t.poll(server.url, OPTIONS);
    await server.more(4);
    expect([texts, errors.map(({ name }) => name)]).to.eql([['{"items":1}'], ['SyntaxError']]);
  });

  it('keeps the conditions of a server whose ETag ignores the stamp too', async () => {
    const server = await serveStamped(
      () => 'one',
      () => ({ etag: 'W/"1"', connection: 'close' }),
    );
    const { texts } = t.poll(server.url, OPTIONS);
    await server.more(100);
    expect(texts).to.have.length(1);
    expect(server.requests.slice(0, 100).filter(isConditional)).to.have.length(94);
  });

  it('ends the conditions of a server whose ETag hid its change', async () => {
    const server = await serveStamped(
      (stamp) => stamp > 2,
      () => ({ etag: '"1"' }),
    );
    const { texts } = t.poll(server.url, OPTIONS);
    await eventually(() => texts.length > 1);
    await server.more(3);
    expect(server.requests.slice(65).filter(isConditional)).to.eql([]);
  });

  it('does not lend its trust to a new body that may be cut off', async () => {
    const headersAt = (stamp) =>
      stamp < 3 ? { etag: '"1"' } : { etag: '"2"', connection: 'close' };
    const server = await serveStamped(() => 'one', headersAt);
    t.poll(server.url, OPTIONS);
    await server.more(4);
    expect(server.requests.slice(0, 4).map(isConditional)).to.eql([false, true, true, false]);
  });

  it('may be added, changed or dropped with no blame on the server', async () => {
    const server = await t.serve((_, response) => response.setHeader('etag', '"1"').end('one'));
    const changes = [];
    let seen;
    for (const each of [undefined, () => 'first', () => 'second', undefined]) {
      const found = await t.fetchChange(server.url, { seen, fingerprint: each });
      changes.push(found.changed);
      seen = found.seen;
    }
    expect(changes).to.eql([true, false, true, false]);
    expect(server.requests.map(isConditional)).to.eql([false, true, true, true]);
  });
});
