// Takes the feed service through a first reading, news, a changed list, and a restart inside a ban.
import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { addFeeds, publish, startHosts, type Feed, type Host } from './hosts.js';
import { startService, type Output, type Service } from './service.js';

const WAIT_LIMIT_MS = 180_000;
/** How long the service runs on in the ban before it is restarted. */
const INTO_BAN_MS = 4000;

export interface Trial {
  program: 'single.ts' | 'fleet.ts';
  /** The state file, or the URL of a Redis. */
  store: string;
  /** Where to put the list of feeds. */
  folder: string;
  copies?: number;
  feedsPerHost?: number;
  /** Told when a step begins. */
  onStep?: (step: string) => void;
}

/** One life of the service, from its start to a SIGTERM. */
export interface Run extends Output {
  startedAt: number;
  /** The lines that a faultless service prints. */
  expected: string[];
  exitCodes: (number | null)[];
}

export interface Outcome {
  hosts: Host[];
  /** The feeds that stayed in the list, that joined it and that left it. */
  kept: Feed[];
  added: Feed[];
  removed: Feed[];
  runs: [Run, Run];
}

export async function runTrial(trial: Trial): Promise<Outcome> {
  const { program, store, folder, copies = 1, feedsPerHost = 100, onStep } = trial;
  const hosts = await startHosts();
  const first = addFeeds(hosts, feedsPerHost);
  const added = addFeeds(hosts, 5);
  const removed = first.filter((_, index) => index % 21 === 0);
  const kept = first.filter((feed) => !removed.includes(feed));
  const feedsFile = join(folder, 'feeds.json');

  function list(feeds: Feed[]): void {
    writeFileSync(`${feedsFile}.new`, JSON.stringify(feeds.map(({ url }) => url)));
    renameSync(`${feedsFile}.new`, feedsFile);
  }

  /** Changes every seventh feed, which takes in each kind, and gives the lines that are due. */
  function publishSome(offset: number): string[] {
    const changed = live(kept).filter((_, index) => index % 7 === offset);
    changed.forEach(publish);
    return changed.map(lineOf);
  }

  async function run(steps: (service: Service) => Promise<string[]>): Promise<Run> {
    const startedAt = performance.now();
    const service = startService(program, [feedsFile, store], copies);
    try {
      const expected = await steps(service);
      const { deliveries, errors } = service;
      return { startedAt, expected, deliveries, errors, exitCodes: await service.stop('SIGTERM') };
    } finally {
      await service.stop('SIGKILL');
    }
  }

  list(first);
  const before = await run(async (service) => {
    onStep?.(`reading ${first.length} feeds on ${hosts.length} hosts`);
    const contents = live([...first, ...added]).map(lineOf);
    await round(service, first);

    const news = publishSome(0);
    onStep?.(`${news.length} feeds have news; ${added.length} join and ${removed.length} leave`);
    list([...kept, ...added]);
    await round(service, [...kept, ...added]);

    onStep?.('one host bans the service');
    hosts[0]!.bans = true;
    await waitFor(service, () => performance.now() - hosts[0]!.bannedAt! > INTO_BAN_MS);
    return [...contents, ...news];
  });
  const missed = publishSome(1);
  const after = await run(async (service) => {
    onStep?.(`restarting in the ban; ${missed.length} feeds changed while the service was down`);
    await round(service, [...kept, ...added]);
    return missed;
  });
  return { hosts, kept, added, removed, runs: [before, after] };
}

/** Resolves once each of these feeds that is not gone has been asked for again. */
function round(service: Service, feeds: Feed[]): Promise<void> {
  const since = performance.now();
  return waitFor(service, () => live(feeds).every(({ answeredAt }) => answeredAt.at(-1)! > since));
}

async function waitFor(service: Service, isDone: () => boolean): Promise<void> {
  const deadline = performance.now() + WAIT_LIMIT_MS;
  while (!isDone()) {
    service.check();
    if (performance.now() > deadline) throw new Error('some feeds were not polled');
    await sleep(100);
  }
}

function live(feeds: Feed[]): Feed[] {
  return feeds.filter(({ kind }) => typeof kind === 'string');
}

function lineOf({ url, items }: Feed): string {
  return JSON.stringify({ url, items });
}
