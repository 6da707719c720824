import { getEventListeners } from 'node:events';
import { inspect } from 'node:util';
import { expect } from 'chai';
import sinon from 'sinon';
import { pollUrl } from '../../lib/http/index.js';
import Xb from '../../lib/index.js';
import { hang, onBothTimers } from '../support/clocks.js';
import { onBothFetches } from '../support/polling.js';
import { eventually } from '../support/server.js';

const UNUSED = 'http://127.0.0.1:1/';

onBothTimers("pollUrl's timing", (t) => {
  /** Its polls end before any request is sent, so fake time can drive them. */
  function start(options, request = () => Promise.reject('no token')) {
    const times = [];
    const note = () => (times.push(t.clock.now), request());
    return {
      id: pollUrl(UNUSED, hang, { xb: t.xb, request: note, onError() {}, ...options }),
      times,
    };
  }

  it('starts now, and backs off from 1 s to 60 s with jitter', async () => {
    const polls = Array.from({ length: 20 }, () => start());
    await t.tick(300_000);
    for (const { id, times } of polls) {
      expect([times[0], t.xb.inspect(id).delayMs]).to.eql([0, 60_000]);
      expect(times[1]).to.be.within(1000, 1500);
    }
    expect(new Set(polls.map(({ times }) => times[1])).size).to.be.above(3);
  });

  it('times out after 30 s', async () => {
    const timedOut = [];
    start({ onError: ({ name }, { kill }) => kill(timedOut.push(name, t.clock.now)) }, hang);
    await t.tick(30_000);
    expect(timedOut).to.eql(['TimeoutError', 30_000]);
  });

  it('names a URL function that times out', async () => {
    const errors = [];
    pollUrl(hang, hang, { xb: t.xb, id: 'feed', onError: ({ message }) => errors.push(message) });
    await t.tick(30_000);
    expect(errors).to.eql(['xb: the url function (poller feed) timed out after 30000 ms']);
  });

  it('calls no handler after a kill, however late in the poll that comes', async () => {
    const wereLive = [];
    for (let turns = 0; turns < 30; turns++) {
      const killLater = (left) =>
        left ? queueMicrotask(() => killLater(left - 1)) : t.xb.killAll();
      const fetch = async () => (killLater(turns), new Response());
      pollUrl(UNUSED, (_, { id }) => wereLive.push(!!t.xb.inspect(id)), { xb: t.xb, fetch });
      await t.tick(1);
    }
    expect(wereLive).to.have.length.within(1, 29).and.not.to.include(false);
  });

  describe('with a fetch that fake time can drive', () => {
    afterEach(() => sinon.restore());

    for (const [kind, fetchMs, handlerMs, options, settings, expected] of [
      ['lets a handler take 35 s', 1000, 35_000, {}, {}, 'handled 36000'],
      ['gives a request 30 s', 35_000, 1000, {}, {}, 'TimeoutError 30000'],
      [
        "covers the handler with the poller's timeout",
        1000,
        35_000,
        { timeout: 5000 },
        {},
        'TimeoutError 5000',
      ],
      [
        "covers the handler with the registry's timeout",
        1000,
        35_000,
        {},
        { timeout: 30_000 },
        'TimeoutError 30000',
      ],
      ...[50_000, Infinity].flatMap((timeout) => [
        [
          `gives a request the poller's ${timeout} ms`,
          40_000,
          1000,
          { timeout },
          {},
          'handled 41000',
        ],
        [
          `gives a request the registry's ${timeout} ms`,
          40_000,
          1000,
          {},
          { timeout },
          'handled 41000',
        ],
      ]),
    ]) {
      it(kind, async () => {
        const events = [];
        const note = (what, backoff) => backoff.kill(events.push(`${what} ${t.clock.now}`));
        sinon
          .stub(globalThis, 'fetch')
          .callsFake(() => t.sleep(fetchMs).then(() => new Response()));
        pollUrl(UNUSED, (_, backoff) => t.sleep(handlerMs).then(() => note('handled', backoff)), {
          xb: t.xb,
          onError: ({ name }, backoff) => note(name, backoff),
          ...options,
        });
        t.xb.init(settings);
        await t.tick(60_000);
        expect([events[0], fetch.callCount]).to.eql([expected, 1]);
        expect(fetch.firstCall.args[1].signal.aborted).to.equal(
          expected === 'TimeoutError 30000' && fetchMs > 30_000,
        );
      });
    }
  });

  it('takes what the user gave the registry, then or later, and keeps its other defaults', async () => {
    t.xb.init({ unit: 'seconds', jitter: 0 });
    const { times } = start();
    await t.tick(4000);
    t.xb.init({ min: 50 });
    await t.tick(120_000);
    expect(times).to.eql([0, 1000, 3000, 7000, 57_000, 117_000]);
  });
});

onBothFetches("pollUrl's options", (t) => {
  it('make an ordinary poller of Xb', async () => {
    const server = await t.serve((_, response) => response.end('one'));
    const text = await new Promise((resolve) => {
      pollUrl(new URL(server.url), (response) => resolve(response.text()), { id: 'feed' });
    });
    expect([text, Xb.kill('feed')]).to.eql(['one', true]);
  });

  for (const [name, key] of [
    ['document', 'baseURI'],
    ['location', 'href'],
  ]) {
    it(`read a relative URL against ${name}.${key}, but not a blank one`, async () => {
      const server = await t.serve((request, response) => response.end(request.url));
      globalThis[name] = { [key]: `${server.url}/app/` };
      try {
        const { texts } = t.poll('data');
        expect(() => t.poll(' ')).to.throw('url must be');
        expect(await eventually(() => texts[0])).to.equal('/app/data');
      } finally {
        delete globalThis[name];
      }
    });
  }

  it('ask a request function for each poll', async () => {
    const server = await t.serve((_, response) => response.end());
    let token = 0;
    t.poll(server.url, {
      request: async () => ({ headers: [['authorization', `Bearer ${++token}`]] }),
    });
    await server.more(2);
    expect(server.requests.slice(0, 2).map(({ headers }) => headers.authorization)).to.eql([
      'Bearer 1',
      'Bearer 2',
    ]);
  });

  it("send a URL's credentials as Basic authorization, unless the request has its own", async () => {
    const server = await t.serve((request, response) =>
      response.end(request.headers.authorization),
    );
    const url = ` ${server.url.replace('http://', 'HTTP://zoë:p%40ss@')} `;
    const polls = [t.poll(url), t.poll(url, { request: { headers: { Authorization: 'Own' } } })];
    const sent = await Promise.all(polls.map(({ texts }) => eventually(() => texts[0])));
    expect(sent).to.eql([`Basic ${Buffer.from('zoë:p@ss').toString('base64')}`, 'Own']);
  });

  it("let a request's signal abort its poll, which is reported", async () => {
    const server = await t.serve(() => {});
    const controller = new AbortController();
    const { signal } = controller;
    const polls = [{ signal }, () => ({ signal })].map((request) =>
      t.poll(server.url, { request }),
    );
    await server.more(2);
    controller.abort('stop');
    await eventually(() => polls.every(({ errors }) => errors.length > 1));
    for (const { errors } of polls) expect(errors.slice(0, 2)).to.eql(['stop', 'stop']);
    expect(getEventListeners(signal, 'abort')).to.eql([]);
  });

  it('are refused at the call, as is a bad URL, with no secret in the error', () => {
    for (const [url, options, message] of [
      ['/feed?secret', {}, 'url must be'],
      ['ftp://user:secret@127.0.0.1/', {}, 'another protocol'],
      ['', {}, 'url must be'],
      [undefined, {}, 'got undefined'],
      [UNUSED, { maxBytes: '1MB' }, 'maxBytes'],
      [UNUSED, { min: 0 }, 'min'],
      [UNUSED, { headers: {} }, 'got "headers"'],
      [UNUSED, { xb: {} }, 'xb must be'],
      [UNUSED, { request: 'secret' }, 'request must be'],
      [UNUSED, { request: Promise.resolve({}) }, 'got Promise'],
      [UNUSED, { request: new Headers() }, 'got Headers'],
      [UNUSED, { request: { mode: 'no-cors' } }, 'request.mode'],
      [UNUSED, { request: null }, 'request must be'],
      [UNUSED, { request: { headers: { key: 'secret\nsecret' } } }, 'request.headers'],
      [UNUSED, { request: { referrer: 'http://[/secret' } }, 'valid RequestInit'],
      [UNUSED, { request: { body: 'secret' } }, 'cannot have body'],
      [UNUSED, { request: { method: 'POST', body: new ReadableStream() } }, 'request.body'],
      [UNUSED, { request: { signal: {} } }, 'request.signal'],
    ]) {
      expect(() => t.poll(url, options))
        .to.throw(message)
        .and.satisfy((error) => !inspect(error).includes('secret'));
    }
    expect(() => pollUrl(UNUSED, undefined, { xb: t.xb })).to.throw(TypeError, 'handler');
    expect(t.xb.list()).to.eql([]);
  });
});
