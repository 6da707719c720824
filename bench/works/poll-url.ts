import { setTimeout as sleep } from 'node:timers/promises';
import { pollUrl } from 'xb/http';
import { checkByHand, digest, startServer, unchanged, wholeBody, type Keep } from '../http.js';
import { heapBytes, sidesOf, type Sides, type Work } from '../measure.js';
import { nextDelay, type Timing } from '../pollers.js';

type UrlPoller = (url: string, onNews: () => void, timing: Timing) => unknown;

/** The response is not passed on, since a promise that resolved with it would keep it alive. */
const xb: UrlPoller = (url, onNews, timing) =>
  pollUrl(url, () => onNews(), { ...timing, onError: fail });

function fail(error: unknown): never {
  console.error(error);
  process.exit(1);
}

function fetchLoop(keep: Keep): UrlPoller {
  return (url, onNews, timing) => {
    const check = checkByHand(url, keep);
    let delay = timing.min;
    async function tick(): Promise<void> {
      const news = await check();
      if (news) onNews();
      setTimeout(tick, (delay = nextDelay(delay, news, timing)));
    }
    return tick();
  };
}

const PAIR = { xb, 'loop that keeps the body': fetchLoop(wholeBody) };
const ALL = { ...PAIR, 'loop that keeps a digest': fetchLoop(digest) };

function cpu(path: string, pollers: Record<string, UrlPoller>): Sides {
  const timing = { min: 1, max: 1, jitter: 0 };
  return sidesOf(pollers, (start) => unchanged(path, (url, onNews) => start(url, onNews, timing)));
}

const heap = sidesOf(ALL, async (start) => {
  const { url } = await startServer('100000/etag');
  const timing = { min: 3_600_000, max: 3_600_000, jitter: 0 };
  // One at a time, so that they share a connection.
  async function heapAfter(size: number): Promise<number> {
    for (let i = 0; i < size; i++) await new Promise<void>((done) => start(url, done, timing));
    // What `fetch` leaves behind is freed by finalizers, which run after a collection.
    heapBytes();
    await sleep(100);
    return heapBytes();
  }
  const before = await heapAfter(500);
  return { 'B/poller': ((await heapAfter(500)) - before) / 500 };
});

export const pollingUrls: Work = {
  name: 'pollUrl',
  rows: {
    '304': cpu('100000/etag', PAIR),
    'unchanged 1 kB': cpu('1000', PAIR),
    'unchanged 2 MB': cpu('2000000', ALL),
    'heap, with a body of 100 kB': heap,
  },
};
