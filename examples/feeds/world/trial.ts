// Takes the feed service through a first reading, some news and a restart.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { publish, startHosts, type Feed, type Host } from './hosts.js';
import { startService, type Output, type Service } from './service.js';

const ROUND_LIMIT_MS = 180_000;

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

export async function runTrial(trial: Trial): Promise<{ hosts: Host[]; runs: [Run, Run] }> {
  const { program, store, folder, copies = 1, feedsPerHost = 100, onStep } = trial;
  const hosts = await startHosts(feedsPerHost);
  const feeds = hosts.flatMap((host) => host.feeds);
  const live = feeds.filter(({ kind }) => typeof kind === 'string');
  const feedsFile = join(folder, 'feeds.json');
  writeFileSync(feedsFile, JSON.stringify(feeds.map(({ url }) => url)));

  /** Changes every seventh feed, which takes in each kind, and gives the lines that are due. */
  function publishSome(offset: number): string[] {
    const changed = live.filter((_, index) => index % 7 === offset);
    changed.forEach(publish);
    return changed.map(lineOf);
  }

  /** Resolves once every live feed has been asked for again. */
  async function round(service: Service): Promise<void> {
    const since = performance.now();
    while (live.some(({ askedAt }) => askedAt < since)) {
      service.check();
      if (performance.now() - since > ROUND_LIMIT_MS) throw new Error('some feeds were not polled');
      await sleep(100);
    }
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

  const first = await run(async (service) => {
    onStep?.(`reading ${feeds.length} feeds on ${hosts.length} hosts`);
    const contents = live.map(lineOf);
    await round(service);
    const news = publishSome(0);
    onStep?.(`${news.length} feeds have news`);
    await round(service);
    return [...contents, ...news];
  });
  const missed = publishSome(1);
  const second = await run(async (service) => {
    onStep?.(`restarting; ${missed.length} feeds changed while the service was down`);
    await round(service);
    return missed;
  });
  return { hosts, runs: [first, second] };
}

function lineOf({ url, items }: Feed): string {
  return JSON.stringify({ url, items });
}
