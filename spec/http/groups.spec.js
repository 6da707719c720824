import { expect } from 'chai';
import { pollUrl } from '../../lib/http/index.js';
import { onBothTimers } from '../support/clocks.js';
import { onBothFetches } from '../support/polling.js';
import { eventually } from '../support/server.js';

onBothFetches('pollUrl, in a group', (t) => {
  const QUOTA = { 'x-ratelimit-remaining': 0, 'x-ratelimit-reset': 90 };

  /** For how many seconds one answer holds its poller, and another that waits for 100 ms. */
  async function holds(status, headers, group) {
    const server = await t.serve((_, response) => response.writeHead(status, headers).end());
    const seconds = (id) => Math.ceil((t.xb.inspect(id).dueInMs - 110) / 1000) + 0;
    return new Promise((resolve) => {
      const onCall = ({ id }) => resolve([id, t.xb.do(() => {}, { group, min: 100 })].map(seconds));
      t.poll(server.url, { group, onCall });
    });
  }

  for (const [kind, status, headers, own, shared] of [
    ['a 429', 429, { 'retry-after': 90 }, 90, 90],
    ['a 429 that names no time', 429, {}, 1, 1],
    [
      'a 429 with a longer poll interval',
      429,
      { 'retry-after': 30, 'x-poll-interval': 90 },
      90,
      30,
    ],
    ['a 503 with Retry-After', 503, { 'retry-after': 90 }, 90, 0],
    ['a 403 with Retry-After', 403, { 'retry-after': 60 }, 60, 60],
    ['a 403 alone', 403, {}, 0, 0],
    ['a 429 with only a reset', 429, { 'x-ratelimit-reset': 90 }, 90, 90],
    ['a 429 with Retry-After: 0', 429, { 'retry-after': 0 }, 1, 1],
    ['Retry-After: 0 beside a used-up quota', 429, { ...QUOTA, 'retry-after': 0 }, 90, 90],
    ["a cached response with another client's quota", 200, { ...QUOTA, age: 5 }, 0, 0],
    ['a 503 with only a poll interval', 503, { 'x-poll-interval': 90 }, 90, 0],
    ['a 503 alone', 503, {}, 0, 0],
    ['a success that used up the quota', 200, QUOTA, 90, 90],
    ['a 403 with no quota left', 403, { ...QUOTA, 'retry-after': 30 }, 30, 30],
    ['a success with Retry-After', 202, { 'retry-after': 90 }, 90, 0],
    ['X-Poll-Interval', 200, { 'x-poll-interval': 90 }, 90, 0],
    ['a 429 that asks for a year', 429, { 'retry-after': 365 * 86_400 }, 86_400, 86_400],
  ]) {
    it(`holds itself for ${own} s and the others for ${shared} s after ${kind}`, async () => {
      expect(await holds(status, headers, 'host')).to.eql([own, shared]);
    });
  }

  it('sends no request into the ban of a 403, however many pollers are due', async () => {
    const server = await t.serve((_, response) =>
      response.writeHead(403, { 'retry-after': 60 }).end(),
    );
    t.xb.init({ groups: { concurrency: 1 } });
    const polls = Array.from({ length: 50 }, () => t.poll(server.url, { group: 'host' }));
    await eventually(() => polls.some(({ errors }) => errors.length));
    await t.xb.idle();
    expect(server.requests).to.have.length(1);
    expect(Math.min(...t.xb.list().map(({ dueInMs }) => dueInMs))).to.be.above(50_000);
  });

  it('shares nothing without one', async () => {
    expect(await holds(429, { 'retry-after': 90 })).to.eql([90, 0]);
    expect(await holds(429, {})).to.eql([1, 0]);
  });

  it('tells onCall of a recovery with unchanged content', async () => {
    const server = await t.serve((_, response, count) =>
      response.writeHead(count === 2 ? 500 : 200).end('one'),
    );
    const reports = [];
    const onCall = ({ group, failed }) => reports.push(`${group} ${failed}`);
    const { texts } = t.poll(server.url, { group: 'host', onCall });
    await server.more(4);
    expect(reports.slice(0, 3)).to.eql(['host false', 'host true', 'host false']);
    expect(texts).to.eql(['one']);
  });
});

onBothTimers('A group that gets a 429 with no time', (t) => {
  it('is held from 1 s to a minute, and starts over after a success', async () => {
    const times = [];
    const fetch = async () =>
      new Response(null, { status: times.push(t.clock.now) === 9 ? 200 : 429 });
    t.xb.init({ groups: { concurrency: 1 }, min: 1, max: 1, jitter: 0, onError() {} });
    for (let i = 0; i < 5; i++) pollUrl('http://a', () => {}, { xb: t.xb, group: 'a', fetch });
    await t.tick(187_000);
    const gaps = times.slice(1).map((time, index) => Math.round((time - times[index]) / 1000));
    expect(gaps).to.eql([1, 2, 4, 8, 16, 32, 60, 60, 0, 1, 2]);
    await t.xb.close();
  });

  it('does not take a redirect for a success', async () => {
    const times = [];
    async function fetch(url) {
      if (url === 'http://a/') return Response.redirect('http://a/new');
      times.push(Math.round(t.clock.now / 1000));
      return new Response(null, { status: 429 });
    }
    pollUrl('http://a', () => {}, { xb: t.xb, group: 'a', fetch, min: 1, max: 1, onError() {} });
    await t.tick(10_000);
    expect(times).to.eql([0, 1, 3, 7]);
    await t.xb.close();
  });
});
