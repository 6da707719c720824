/** What each option and each method for a whole registry costs. */
import { setTimeout as sleep } from 'node:timers/promises';
import Xb, { type Backoff, type Options } from 'xb';
import { cpuPerCount, cpuPerOperation, grouped, heapBytes, times, type Work } from '../measure.js';

let polls = 0;
const check = async (_signal?: AbortSignal): Promise<boolean> => ++polls % 5 === 0;
const poll = async (backoff: Backoff): Promise<unknown> => (await check()) && backoff.reset();

/** A hand-written async loop from `min` to 16 times that. */
function loop(ask: () => Promise<boolean>, min = 4): void {
  let delay = min;
  async function tick(): Promise<void> {
    delay = (await ask()) ? min : Math.min(delay * 2, min * 16);
    setTimeout(tick, delay);
  }
  setTimeout(tick, delay);
}

function feature(
  name: string,
  xb: (index: number) => unknown,
  byHand: (index: number) => void,
): Work {
  const measure = (start: (index: number) => unknown) => async () => {
    Xb.init({ min: 4, max: 64, concurrency: name.startsWith('concurrency') ? 20 : Infinity });
    const before = heapBytes();
    for (let i = 0; i < 100_000; i++) start(i);
    const perPoll = await cpuPerCount(() => polls, 1500, 2500);
    return { 'ns/poll': perPoll, 'B/poller': (heapBytes() - before) / 100_000 };
  };
  return { name: `option: ${name}`, sides: { xb: measure(xb), 'hand-written': measure(byHand) } };
}

function checkWithTimeout(): Promise<boolean> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(reject, 5000);
    check().then((news) => resolve((clearTimeout(timer), news)), reject);
  });
}

/** Each takes a turn of the event loop, so nearly all pollers are queued at any time. */
const slowCheck = (): Promise<boolean> =>
  new Promise((resolve) => setImmediate(() => resolve(check())));
const slowPoll = async (backoff: Backoff): Promise<unknown> =>
  (await slowCheck()) && backoff.reset();
const line = new Map<number, () => void>();
let [free, joined, served] = [20, 0, 0];
async function checkInTurn(): Promise<boolean> {
  if (free) free--;
  else await new Promise<void>((resolve) => line.set(joined++, resolve));
  const news = await slowCheck();
  if (served === joined) free++;
  else line.get(served)!();
  if (line.delete(served)) served++;
  return news;
}

const pollWithSignal = async ({ signal, reset }: Backoff): Promise<unknown> =>
  (await check(signal)) && reset();
const ownTiming = (index: number): Options => ({
  min: 4 + (index % 7),
  max: 16 * (4 + (index % 7)),
});

/** The same at three sizes, which shows that none is quadratic. */
function scaling(name: string, prepare: (size: number) => () => unknown): Work {
  async function xb(): Promise<Record<string, number>> {
    const figures: Record<string, number> = {};
    Xb.init({ min: 600_000 });
    for (const size of [10_000, 100_000, 1_000_000]) {
      figures[`ns/poller at ${grouped(size)}`] = await cpuPerOperation(
        size,
        prepare(size),
        1e6 / size,
      );
      Xb.killAll();
      await sleep(10);
    }
    return figures;
  }
  return { name: `scale: ${name}`, sides: { xb } };
}

function amid(act: () => unknown): (size: number) => () => unknown {
  return (size) => {
    times(size, () => Xb.do(poll));
    return act;
  };
}

/** The worst case of V8's Map, which keeps a deleted key in its chain until the table is rebuilt. */
const restarts: Work = {
  name: 'scale: one id restarted 20,000 times among 100,000',
  sides: {
    async xb() {
      Xb.init({ min: 600_000 });
      times(100_000, () => Xb.do(poll));
      const round = (): unknown => times(10_000, () => Xb.kill(Xb.do(poll, { id: 'again' })));
      return { 'ns/pair': await cpuPerOperation(10_000, round, 1) };
    },
  },
};

export const OPTIONS: Work[] = [
  feature(
    'timeout',
    () => Xb.do(poll, { timeout: 5000 }),
    () => loop(checkWithTimeout),
  ),
  feature(
    'backoff.signal read in each call',
    () => Xb.do(pollWithSignal),
    () => loop(() => check(new AbortController().signal)),
  ),
  feature(
    'concurrency 20',
    () => Xb.do(slowPoll),
    () => loop(checkInTurn),
  ),
  feature(
    'timing unlike the last poller',
    (index) => Xb.do(poll, ownTiming(index)),
    (index) => loop(check, 4 + (index % 7)),
  ),
  scaling('do with an id and a signal, then abort', (size) => () => {
    const controller = new AbortController();
    for (let i = 0; i < size; i++) Xb.do(poll, { id: `device:${i}`, signal: controller.signal });
    controller.abort();
  }),
  scaling(
    'pauseAll and resumeAll',
    amid(() => (Xb.pauseAll(), Xb.resumeAll())),
  ),
  scaling('list', amid(Xb.list)),
  restarts,
];
