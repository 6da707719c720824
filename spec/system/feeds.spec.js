import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { busiestSecond, duringBan, statuses } from '../../examples/feeds/world/counts.js';
import { BAN_MS } from '../../examples/feeds/world/hosts.js';
import { runTrial } from '../../examples/feeds/world/trial.js';
import { createFleet } from '../../lib/bullmq/index.js';
import { makeFolder } from '../support/installed.js';
import { exampleArgs, run } from '../support/process.js';
import { startRedis } from './support/daemon.js';
import { listAll } from './support/fleets.js';

const LIMIT = 5;

async function runSingle() {
  const folder = makeFolder('feeds-single');
  const store = join(folder, 'state.json');
  const trial = await runTrial({ program: 'single.ts', store, folder });
  return { ...trial, pollers: JSON.parse(readFileSync(store, 'utf8')) };
}

async function runFleet() {
  const redis = await startRedis();
  const store = `redis://127.0.0.1:${redis.port}`;
  const fleet = createFleet('feed-service', { connection: store });
  try {
    const trial = await runTrial({ program: 'fleet.ts', store, folder: redis.folder, copies: 3 });
    return { ...trial, pollers: await listAll(fleet) };
  } finally {
    await fleet.close();
    await redis.stop();
  }
}

/** `graceMs` is how far into the ban a request may come that began before the 429 was known. */
const WAYS = {
  'in one process': { start: runSingle, copies: 1, graceMs: 0 },
  'as a fleet of three': { start: runFleet, copies: 3, graceMs: 2000 },
};

describe('The feed service', function () {
  this.timeout(600_000);
  const trials = {};

  // A trial mostly waits for the hosts' limits, so the two run side by side.
  before(async () => {
    for (const [way, { start }] of Object.entries(WAYS)) trials[way] = start();
    await Promise.allSettled(Object.values(trials));
  });

  for (const [way, { copies, graceMs }] of Object.entries(WAYS)) {
    describe(way, () => {
      let hosts, kept, added, removed, first, second, pollers;
      before(async () => {
        const trial = await trials[way];
        ({ hosts, kept, added, removed } = trial);
        [first, second] = trial.runs;
        pollers = new Map(trial.pollers.map((each) => [each.id, each]));
      });
      const ofKind = (...kinds) => kept.filter(({ kind }) => kinds.includes(kind));
      const quietFeeds = () =>
        kept.filter(({ kind, items }) => typeof kind === 'string' && items.length === 1);

      it('gives no host more than its limit in any second', () => {
        expect([...kept, ...removed]).to.have.length(2000);
        expect(busiestSecond(hosts)).to.be.within(2, LIMIT);
      });

      it('sends the banning host no new request during its ban, though it restarts in it', () => {
        const resumedAt = hosts[1].requests.find(({ at }) => at > second.startedAt).at;
        expect(resumedAt).to.be.below(hosts[0].bannedAt + BAN_MS);
        expect(statuses(hosts)[429]).to.be.at.least(1);
        expect(duringBan(hosts)[0].filter((ms) => ms > graceMs)).to.eql([]);
      });

      it('goes on polling the other hosts during the ban', () => {
        // A machine with CPU to spare sends each dozens. A hold that spread would allow none.
        for (const times of duringBan(hosts).slice(1)) {
          expect(times.filter((ms) => ms > graceMs).length).to.be.at.least(4);
        }
      });

      it('delivers the first content and every real change, and nothing else', () => {
        expect(first.expected).to.have.length(1800 + 60 + 245);
        expect(first.deliveries.toSorted()).to.eql(first.expected.toSorted());
      });

      it('delivers only what it has missed after a restart', () => {
        expect(second.expected).to.have.length(245);
        expect(second.deliveries.toSorted()).to.eql(second.expected.toSorted());
      });

      it('makes no burst after a restart', () => {
        expect(busiestSecond(hosts, second.startedAt)).to.be.within(2, LIMIT);
      });

      it('keeps its validators across a restart', () => {
        const unchanged = quietFeeds().filter(({ kind }) => kind === 'etag' || kind === 'dated');
        expect(statuses(hosts, second.startedAt)[304]).to.be.at.least(unchanged.length);
      });

      it('keeps its backoff across a restart', () => {
        // Two polls before the restart reach 10 s. The one after it doubles that, or starts at 5 s.
        const delays = quietFeeds().map(({ url }) => pollers.get(url).delayMs);
        expect(Math.min(...delays)).to.be.at.least(20_000);
      });

      it('follows a permanent redirect once, restart included, and a temporary one each time', () => {
        // A poll that meets the ban forgets its move.
        const again = ofKind('moved', 'emigrated').filter(({ redirects }) => redirects !== 1);
        expect(again.length).to.be.at.most(statuses(hosts)[429]);
        expect(Math.min(...ofKind('detoured').map(({ redirects }) => redirects))).to.be.at.least(3);
      });

      it("takes a day's max-age for a hold within max, across the restart too", () => {
        const gaps = ofKind('fresh').flatMap(({ answeredAt }) =>
          answeredAt.slice(1).map((at, index) => at - answeredAt[index]),
        );
        expect(gaps.length).to.be.at.least(2 * ofKind('fresh').length);
        expect(Math.min(...gaps)).to.be.at.least(15_000);
        const waits = ofKind('fresh').map(({ url }) => pollers.get(url).heldMs);
        expect(Math.max(...waits)).to.be.at.most(30_000);
      });

      it('polls the feeds that are in the list now, and no other', () => {
        const listed = [...kept, ...added].map(({ url }) => url);
        expect([...pollers.keys()]).to.have.members(listed);
        expect(removed.filter(({ answeredAt }) => answeredAt.at(-1) > second.startedAt)).to.eql([]);
      });

      it('asks only once for a feed that answers 410', () => {
        expect(new Set(ofKind(410).map(({ answeredAt }) => answeredAt.length))).to.eql(
          new Set([1]),
        );
      });

      it('reports only what the hosts refused, and ends well at SIGTERM', () => {
        for (const { errors, exitCodes } of [first, second]) {
          expect(errors.filter((line) => !/answered (404|410|429)$/.test(line))).to.eql([]);
          expect(exitCodes).to.eql(Array(copies).fill(0));
        }
      });
    });
  }

  it('has a demo that ends by itself', async () => {
    const output = await run(process.execPath, exampleArgs('feeds/demo.ts 5'), { timeout: 0 });
    expect(output)
      .to.match(/in a second: [1-5]\nduring the ban: 0 to that host/)
      .and.to.match(/before the restart: (\d{3}) of \1 changes delivered, and 0 other lines/)
      .and.to.match(/after the restart: ([1-9]) of \1 changes delivered, and 0 other lines/);
  });
});
