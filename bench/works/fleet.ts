/** Needs `redis-server` on the PATH. So many pollers are due that the worker never rests. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer, type AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { sidesOf, times, waitFor, watch, type Work } from '../measure.js';
import { nextDelay } from '../pollers.js';

const SIZE = 20_000;
const TIMING = { min: 50, max: 800, jitter: 0 };
const WORKER = { concurrency: 50 };

interface Connection {
  host: string;
  port: number;
}

interface Feed {
  url: string;
}

interface Store {
  add(id: string, feed: Feed): Promise<unknown>;
  work(check: (feed: Feed) => boolean): unknown;
}

async function startRedis(): Promise<Connection> {
  const host = '127.0.0.1';
  const probe = createServer();
  await once(probe.listen(0, host), 'listening');
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), 'close');
  const args = [
    '--port',
    `${port}`,
    '--bind',
    host,
    '--save',
    '',
    '--dbfilename',
    `xb-${port}.rdb`,
  ];
  const redis = spawn('redis-server', args, { cwd: tmpdir() });
  process.on('exit', () => redis.kill('SIGKILL'));
  await new Promise<void>((resolve, reject) => {
    redis.stdout.on('data', (line) => String(line).includes('Ready') && resolve());
    redis.on('error', reject).on('exit', () => reject(new Error('redis-server did not start')));
  });
  return { host, port };
}

// Each side loads BullMQ itself, so that other works run without it in their heap.
const STORES: Record<string, (connection: Connection) => Promise<Store>> = {
  async xb(connection) {
    const { createFleet } = await import('xb/bullmq');
    const fleet = createFleet<Feed>('bench', { connection, ...TIMING });
    return {
      add: (id, feed) => fleet.do(id, feed),
      work: (check) => fleet.work((backoff, feed) => check(feed) && backoff.reset(), WORKER),
    };
  },
  async 'bare job'(connection) {
    const { DelayedError, Queue, Worker } = await import('bullmq');
    const queue = new Queue('bench', { connection });
    const delay = TIMING.min;
    return {
      add: (jobId, feed) => queue.add('poll', { ...feed, delay }, { jobId, delay }),
      work: (check) =>
        new Worker<Feed & { delay: number }>(
          'bench',
          async (job, token) => {
            const delay = nextDelay(job.data.delay, check(job.data), TIMING);
            await job.updateData({ ...job.data, delay });
            await job.moveToDelayed(Date.now() + delay, token);
            throw new DelayedError();
          },
          { connection, ...WORKER },
        ),
    };
  },
};

export const fleet: Work = {
  name: 'fleet',
  moreIsBetter: true,
  rows: {
    '20,000 pollers, one worker': sidesOf(STORES, async (open) => {
      const store = await open(await startRedis());
      for (let done = 0; done < SIZE; done += 500) {
        const ids = times(500, (index) => `feed-${done + index}`);
        await Promise.all(ids.map((id) => store.add(id, { url: `https://example.com/${id}` })));
      }
      let polls = 0;
      const polled = new Set<string>();
      store.work(({ url }) => (polled.add(url), ++polls % 5 === 0));
      await waitFor('a call for each poller', () => polled.size === SIZE);

      polled.clear();
      const { ns, stepsPerSecond } = await watch(() => polls, 2000);
      await waitFor('another call for each poller', () => polled.size === SIZE);
      return { 'polls/s': stepsPerSecond, "worker's µs/poll": ns / 1000 };
    }),
  },
};
