import { expect } from 'chai';
import { usePolling } from '../support/polling.js';

describe('pollUrl, in a group', () => {
  const t = usePolling();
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
    ['a 503 with Retry-After', 503, { 'retry-after': 90 }, 90, 90],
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

  it('shares nothing without one', async () => {
    expect(await holds(429, { 'retry-after': 90 })).to.eql([90, 0]);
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
