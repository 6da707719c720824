import { inspect } from 'node:util';
import { expect } from 'chai';
import { fetchChange, pollUrl } from '../../lib/http/index.js';
import { onBothTimers } from '../support/clocks.js';
import { failure, onBothFetches } from '../support/polling.js';
import { eventually, sendConditionally } from '../support/server.js';

const SECRETS = { 'x-api-key': 'secret', cookie: 'secret', 'proxy-authorization': 'secret' };
const withCredentials = (url) => url.replace('//', '//me:secret@');
const hasSecrets = ({ headers }) =>
  !!headers.authorization || /secret/.test(JSON.stringify(headers));
const paths = ({ requests }) => requests.map(({ url }) => url);

/**
 * `routes` gives a path its `[status, location, headers]` or a function that answers, and may be
 * changed later. Any other path answers with its own name.
 */
async function serveRoutes(t, routes = {}) {
  const server = await t.serve(async (request, response, count) => {
    server.requests[count - 1].body = (await request.toArray()).join('');
    const route = routes[request.url];
    if (!route) return sendConditionally(request, response, { etag: '"1"' }, request.url);
    if (typeof route === 'function') return route(response);
    const [status, location, headers] = route;
    response.writeHead(status, { ...(location && { location }), ...headers }).end('see there');
  });
  return Object.assign(server, { routes });
}

onBothFetches('A redirect', (t) => {
  for (const status of [301, 302, 303, 307, 308]) {
    it(`with a ${status} leads to the request and the response that fetch's would`, async () => {
      const server = await serveRoutes(t, { '/old': [status, 'new?a=b#part'] });
      async function outcome(response) {
        const { method, url, body, headers } = server.requests.at(-1);
        const sent = [method, url, body, headers['content-type'], headers['x-api-key']];
        return [...sent, response.url, response.redirected, await response.clone().text()];
      }
      for (const method of ['GET', 'HEAD', 'POST', 'put', 'DELETE']) {
        const body = /P/i.test(method) ? 'query' : undefined;
        const request = { method, body, headers: { 'x-api-key': 'key' } };
        const expected = await outcome(await fetch(`${server.url}/old`, request));
        const { response } = await t.fetchChange(`${server.url}/old`, { request });
        expect(await outcome(response), method).to.eql(expected);
      }
    });
  }

  it('is followed 20 times, and no more', async () => {
    const routes = Array.from({ length: 21 }, (_, i) => [`/${i}`, [302, `/${i + 1}`]]);
    const server = await serveRoutes(t, Object.fromEntries(routes));
    expect(await (await t.fetchChange(`${server.url}/1`)).response.text()).to.equal('/21');
    const error = await failure(t.fetchChange(`${server.url}/0`));
    expect(String(error)).to.equal(
      `TypeError: xb: ${server.url} could not be fetched: too many redirects`,
    );
  });

  it('may be spelt in UTF-8', async () => {
    const location = Buffer.from('/zoë 世界').toString('latin1');
    const server = await t.serve(({ url }, response) =>
      (url === '/' ? response.writeHead(301, { location }) : response).end(),
    );
    expect((await t.fetchChange(server.url)).movedTo).to.equal(encodeURI(`${server.url}/zoë 世界`));
  });

  it('is an error if it leads nowhere, to another protocol or to credentials', async () => {
    const server = await serveRoutes(t);
    for (const [location, message] of [
      [undefined, 'answered 302'],
      ['data:text/plain,secret', 'another protocol'],
      [withCredentials(server.url), 'must not hold credentials'],
    ]) {
      server.routes['/old'] = [302, location];
      const error = await failure(t.fetchChange(`${server.url}/old`));
      expect(inspect(error)).to.include(message).and.not.to.include('secret');
    }
    expect(paths(server)).to.eql(['/old', '/old', '/old']);
  });

  it('cannot send a stream again', async () => {
    const server = await serveRoutes(t, { '/': [307, '/new'] });
    const request = () => ({ method: 'POST', body: new Blob(['a']).stream(), duplex: 'half' });
    expect((await failure(t.fetchChange(server.url, { request }))).message).to.include('stream');
  });

  it('does not wait for its own body, and does not leave it open', async () => {
    const endless = (response) => response.writeHead(302, { location: '/new' }).write('see');
    const server = await serveRoutes(t, { '/': endless });
    expect(await t.fetchChange(server.url, { timeout: '1.5s' })).to.include({ changed: true });
    await eventually(() => server.requests[0].status === 'cut');
  });

  it('is left to fetch if the user set request.redirect', async () => {
    const other = await serveRoutes(t);
    const server = await serveRoutes(t, { '/': [301, other.url] });
    const poll = (redirect) =>
      t.fetchChange(server.url, { movedTo: `${other.url}/moved`, request: { redirect } });
    const { response, movedTo } = await poll('follow');
    expect([response.url, response.redirected, movedTo]).to.eql([`${other.url}/`, true, undefined]);
    expect((await failure(poll('manual'))).response.headers.get('location')).to.equal(other.url);
    expect(await failure(poll('error'))).to.be.instanceOf(TypeError);
    expect(paths(other)).to.eql(['/']);
  });

  it('may ask for a rest', async () => {
    const server = await serveRoutes(t, { '/': [302, '/new', { 'retry-after': 90 }] });
    const { id, texts } = t.poll(server.url);
    await eventually(() => texts.length);
    expect(t.xb.inspect(id).heldMs).to.be.above(60_000);
  });

  describe('to another origin', () => {
    for (const status of [301, 302, 303, 307, 308]) {
      it(`takes only harmless headers there with a ${status}, at any poll`, async () => {
        const other = await serveRoutes(t);
        const server = await serveRoutes(t, {
          '/': [status, '/near'],
          '/near': [status, other.url],
        });
        const headers = { ...SECRETS, accept: 'text/xml', 'user-agent': 'reader' };
        const { texts } = t.poll(withCredentials(server.url), { request: { headers } });
        await other.more(5);
        expect([texts, other.requests[3].status]).to.eql([['/'], 304]);
        expect(server.requests.every(hasSecrets)).to.equal(true);
        expect(other.requests.filter(hasSecrets)).to.eql([]);
        expect(other.requests[3].headers).to.include({
          accept: 'text/xml',
          'user-agent': 'reader',
        });
      });
    }

    it('takes no referrer there', async () => {
      const other = await serveRoutes(t);
      const server = await serveRoutes(t, { '/': [302, other.url] });
      const request = { referrer: `${server.url}/secret`, referrerPolicy: 'unsafe-url' };
      await t.fetchChange(server.url, { request });
      expect([...server.requests, ...other.requests].map(hasSecrets)).to.eql([true, false]);
    });

    it('does not get the headers back by leading home, at any poll', async () => {
      const server = await serveRoutes(t);
      const other = await serveRoutes(t, { '/': [301, `${server.url}/admin`] });
      server.routes['/'] = [301, other.url];
      t.poll(server.url, { request: { headers: SECRETS } });
      await server.more(6);
      expect(server.requests.filter(({ url }) => url === '/admin').filter(hasSecrets)).to.eql([]);
    });

    it('takes no body there, and is not remembered for one', async () => {
      const other = await serveRoutes(t);
      const server = await serveRoutes(t);
      for (const [status, method, expected] of [
        [307, 'POST', 'would send the body to another origin'],
        [308, 'POST', 'would send the body to another origin'],
        [301, 'PUT', 'would send the body to another origin'],
        [301, 'POST', 'moved to undefined'],
        [303, 'PUT', 'moved to undefined'],
      ]) {
        server.routes['/'] = [status, other.url];
        const options = { movedTo: other.url, request: { method, body: 'secret' } };
        const poll = t.fetchChange(server.url, options);
        expect(await poll.then(({ movedTo }) => `moved to ${movedTo}`, String)).to.include(
          expected,
        );
      }
      expect(other.requests.map(({ method, body }) => method + body)).to.eql(['GET', 'GET']);
    });

    for (const redirect of [undefined, 'follow']) {
      it(`is named in the error, and cannot hold the group, if ${redirect ? 'fetch' : 'xb'} follows`, async () => {
        const other = await serveRoutes(t);
        const server = await serveRoutes(t, { '/': [302, `${other.url}/secret`] });
        for (const [headers, leastMs] of [
          [{ 'retry-after': 90 }, 60_000],
          [{}, 1],
        ]) {
          other.routes['/secret'] = [429, undefined, headers];
          const [error, { heldMs, groupHeldMs }] = await new Promise((resolve) => {
            const onError = (each, { id, kill }) => kill(resolve([each, t.xb.inspect(id)]));
            t.poll(server.url, { id: 'feed', group: 'host', request: { redirect }, onError });
          });
          expect(error.message).to.equal(`xb: ${other.url} (poller feed) answered 429`);
          expect([heldMs >= leastMs, groupHeldMs]).to.eql([true, 0]);
        }
      });
    }

    for (const [headers, leastMs] of [
      [{ 'retry-after': 90 }, 60_000],
      [{}, 1],
    ]) {
      it(`holds the group that is named after it, at a 429 with ${JSON.stringify(headers)}`, async () => {
        const other = await serveRoutes(t, { '/': [429, undefined, headers] });
        const server = await serveRoutes(t, { '/': [302, other.url] });
        const neighbour = t.xb.do(() => {}, { group: other.url, min: '1h' });
        const [own, theirs] = await new Promise((resolve) => {
          const onError = (_, { id, kill }) => kill(resolve([id, neighbour].map(t.xb.inspect)));
          t.poll(server.url, { group: server.url, onError });
        });
        expect([own.groupHeldMs, theirs.groupHeldMs >= leastMs]).to.eql([0, true]);
      });
    }

    it('is named if it fails or hangs', async () => {
      const other = await serveRoutes(t);
      const server = await serveRoutes(t, { '/': [302, other.url] });
      for (const answer of [(response) => response.destroy(), () => {}]) {
        other.routes['/'] = answer;
        const error = await failure(t.fetchChange(server.url, { timeout: '1s' }));
        expect(error.message).to.include(`xb: ${other.url} `);
      }
    });
  });

  describe('that is permanent', () => {
    for (const [first, second, isMove] of [
      [301, 308, true],
      [301, 302, false],
      [307, 301, false],
      [303, 308, false],
    ]) {
      it(`${isMove ? 'gives' : 'gives no'} movedTo after a ${first} and a ${second}`, async () => {
        const server = await serveRoutes(t, { '/': [first, '/a'], '/a': [second, '/secret'] });
        const { movedTo, seen } = await t.fetchChange(server.url);
        expect(movedTo).to.equal(isMove ? `${server.url}/secret` : undefined);
        expect(JSON.stringify(seen)).not.to.match(/secret|127\.0/);
      });
    }

    it('is forgotten by a fetchChange that is given another URL', async () => {
      const server = await serveRoutes(t, { '/': [301, '/moved'] });
      const { seen, movedTo } = await t.fetchChange(server.url);
      const found = await t.fetchChange(`${server.url}/edited`, { seen, movedTo });
      expect([await found.response.text(), found.movedTo]).to.eql(['/edited', undefined]);
    });

    it('is not followed again by a fetchChange that is handed movedTo', async () => {
      const other = await serveRoutes(t);
      const server = await serveRoutes(t, { '/': [301, `${other.url}/new`] });
      const log = [];
      for (let stored = '{ "movedTo": null }'; log.length < 3;) {
        const options = { ...JSON.parse(stored), request: { headers: SECRETS } };
        const { seen, movedTo, changed, response } = await t.fetchChange(
          withCredentials(server.url),
          options,
        );
        log.push([changed, response.status, response.url, response.redirected]);
        stored = JSON.stringify({ seen, movedTo });
      }
      const at = [`${other.url}/new`, true];
      expect(log).to.eql([
        [true, 200, ...at],
        [false, 200, ...at],
        [false, 304, ...at],
      ]);
      expect([paths(server), other.requests.filter(hasSecrets)]).to.eql([['/'], []]);
    });

    it('is followed once by a pollUrl, which keeps its headers on the same origin', async () => {
      const server = await serveRoutes(t, { '/': [301, '/new'] });
      const { texts } = t.poll(server.url, { request: { headers: SECRETS } });
      await server.more(4);
      server.routes['/new'] = [308, '/newer'];
      await server.more(8);
      expect(paths(server).join(' ')).to.match(/^\/( \/new(er)?)+( \/newer){3}$/);
      expect([texts, server.requests.every(hasSecrets)]).to.eql([['/new', '/newer'], true]);
    });

    it('is followed each time where a function gives the URL', async () => {
      const server = await serveRoutes(t, { '/': [301, '/new'] });
      t.poll(() => server.url);
      await server.more(4);
      expect(paths(server).slice(0, 4)).to.eql(['/', '/new', '/', '/new']);
    });

    for (const [fault, answer, expected] of [
      ['answers 410', [410], []],
      ['answers 500', [500], []],
      ['is out of service', [503, undefined, { 'retry-after-ms': 5 }], ['HttpError']],
      ['drops the connection', (response) => response.destroy(), []],
      ['hangs', () => {}, ['TimeoutError']],
    ]) {
      it(`is forgotten if the new address ${fault}`, async () => {
        const other = await serveRoutes(t);
        const server = await serveRoutes(t, { '/': [301, `${other.url}/new`] });
        const { texts, errors } = t.poll(server.url, {
          timeout: '1.5s',
          request: { headers: SECRETS },
        });
        await other.more(3);
        other.routes['/new'] = answer;
        delete server.routes['/'];
        await server.more(3);
        expect([texts, errors.map(({ name }) => name)]).to.eql([['/new', '/'], expected]);
        expect(server.requests.every(hasSecrets)).to.equal(true);
      });
    }

    for (const status of [301, 302]) {
      it(`is forgotten if the new address leads back with a ${status}, with no false change`, async () => {
        const other = await serveRoutes(t);
        const server = await serveRoutes(t, { '/': [301, `${other.url}/new`] });
        const { texts, errors } = t.poll(server.url, { request: { headers: SECRETS } });
        await other.more(3);
        other.routes['/new'] = [status, server.url];
        server.routes['/'] = (response) =>
          response.end(hasSecrets(response.req) ? 'mine' : 'public');
        await server.more(4);
        expect([texts, errors]).to.eql([['/new', 'mine'], []]);
      });
    }

    it('is kept through a rest that the new address asks for', async () => {
      const server = await serveRoutes(t, { '/': [301, '/new'] });
      const { errors } = t.poll(server.url);
      await server.more(3);
      server.routes['/new'] = [429, undefined, { 'retry-after-ms': 5 }];
      await eventually(() => errors.length > 2);
      expect(paths(server).lastIndexOf('/')).to.equal(0);
    });

    it('is no way around a rest that the new address asks for', async () => {
      const server = await serveRoutes(t, { '/new': [429] });
      const error = await failure(t.fetchChange(server.url, { movedTo: `${server.url}/new` }));
      expect([error.status, paths(server)]).to.eql([429, ['/new']]);
    });
  });
});

describe('A redirect from one scheme to another', () => {
  for (const [from, to, keeps] of [
    ['http://a', 'https://a', true],
    ['http://a:8080', 'https://a:8080', true],
    ['http://a:8080', 'https://a:8443', false],
    ['http://a', 'https://www.a', false],
    ['https://a', 'http://a', false],
  ]) {
    it(`${keeps ? 'keeps' : 'drops'} the headers from ${from} to ${to}, also once remembered`, async () => {
      const sent = [];
      async function fetch(url, init) {
        if (url === `${from}/`) return Response.redirect(to, 301);
        sent.push(hasSecrets(init));
        return new Response();
      }
      const options = { fetch, request: { headers: SECRETS } };
      const { movedTo } = await fetchChange(from, options);
      await fetchChange(from, { ...options, movedTo });
      expect([movedTo, sent]).to.eql([`${to}/`, [keeps, keeps]]);
    });
  }
});

onBothTimers("A redirect's request", (t) => {
  /** `/to/HOST` redirects to that host. Gives the times of the requests to each host. */
  function start(urls, { status = 302, groupOf = ({ host }) => host, ...options } = {}) {
    const log = { a: [], b: [], c: [], d: [], errors: [] };
    async function fetch(url) {
      const { host, pathname } = new URL(url);
      log[host].push(t.clock.now);
      const [, to, target] = pathname.split('/');
      return to ? Response.redirect(`http://${target}/`, status) : new Response(null);
    }
    const onError = ({ message }) => log.errors.push(message);
    for (const url of urls) {
      const group = groupOf(new URL(url));
      pollUrl(url, () => {}, { xb: t.xb, fetch, group, min: '1h', jitter: 0, onError, ...options });
    }
    return log;
  }
  const leastGap = (times) => Math.min(...times.slice(1).map((time, i) => time - times[i]));

  for (const [kind, settings, groupOf] of [
    ['its group', { groups: { rate: 4, concurrency: 1 } }],
    ['a group whose calls overlap', { groups: { rate: 4 } }],
    ['the registry, without a group', { rate: 4 }, () => undefined],
  ]) {
    it(`keeps to the rate of ${kind}`, async () => {
      t.xb.init(settings);
      const { a, errors } = start(Array(10).fill('http://a/to/a'), { groupOf });
      await t.tick(5000);
      expect([a.length, leastGap(a), errors]).to.eql([20, 250, []]);
    });
  }

  for (const part of ['host', 'hostname', 'origin']) {
    it(`keeps to the rate of another host's group, where groups are named by ${part}`, async () => {
      t.xb.init({ groups: { rate: 4 } });
      const urls = [...Array(5).fill('http://a/to/b'), ...Array(5).fill('http://b/')];
      const { a, b } = start(urls, {
        status: 301,
        min: '3s',
        factor: 1,
        groupOf: (url) => url[part],
      });
      await t.tick(20_000);
      expect([a.length, leastGap(b)]).to.eql([5, 250]);
      expect(b.length).to.be.above(50);
      t.xb.killAll();
      await t.tick(5000);
    });
  }

  for (const [hosts, concurrency] of [
    ['a', 1],
    ['acd', 1],
    ['a', Infinity],
  ]) {
    it(`leaves every other turn to another host's pollers, from ${hosts} at a concurrency of ${concurrency}`, async () => {
      t.xb.init({ groups: { rate: 4, concurrency } });
      const options = { min: '1s', factor: 1 };
      const urls = [...hosts.repeat(10)].map((host) => `http://${host}/to/b`);
      const moved = start(urls, { ...options, status: 301 });
      const own = start(Array(10).fill('http://b/'), options);
      await t.tick(30_000);
      const all = [...moved.b, ...own.b].sort((x, y) => x - y);
      expect(leastGap(all)).to.equal(250);
      if (concurrency === 1) expect(moved.errors).to.eql([]);
      for (const { b } of [moved, own]) expect(b.length).to.be.within(59, 62);
      t.xb.killAll();
      await t.tick(5000);
    });
  }

  it("takes a turn that the other host's poller has no slot of the registry for", async () => {
    t.xb.init({ concurrency: 1, groups: { rate: 4 } });
    const { b, errors } = start(['http://a/to/b', 'http://c/to/b']);
    await t.tick(0);
    const own = start(['http://b/']);
    await t.tick(2000);
    expect([b.length, own.b.length, errors]).to.eql([2, 1, []]);
  });

  it('counts in a group of any other name, wherever it goes', async () => {
    t.xb.init({ groups: { rate: 4 } });
    const { a, b } = start(['http://a/to/b'], { groupOf: () => 'key' });
    await t.tick(1000);
    expect(b[0] - a[0]).to.equal(250);
  });

  it("waits out another host's ban as a hold, with no request to either host", async () => {
    t.xb.do(({ holdGroupMs, kill }) => kill(holdGroupMs(60_000)), { group: 'b', start: 'now' });
    const { a, b, errors } = start(['http://a/to/b'], { id: 'feed', min: '1s', factor: 1 });
    await t.tick(60_500);
    expect([a, b]).to.eql([[0, 60_000], [60_000]]);
    expect(errors).to.eql([
      'xb: http://b (poller feed) was not asked: its group has no turn for 60000 ms',
    ]);
  });

  for (const [rate, timeout] of [[0.02], [1, '500ms']]) {
    it(`does not time out for a turn at a rate of ${rate}`, async () => {
      t.xb.init({ groups: { rate } });
      const { a, errors } = start(['http://a/to/a'], { timeout });
      await t.tick(60_000);
      expect([a, errors]).to.eql([[0, 0], []]);
    });
  }

  it('is not sent after a kill', async () => {
    t.xb.init({ groups: { rate: 1 } });
    const { a, errors } = start(['http://a/to/a']);
    await t.tick(500);
    t.xb.killAll();
    await t.tick(5000);
    expect([a, errors]).to.eql([[0], []]);
  });
});
