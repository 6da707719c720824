import assert from 'node:assert/strict';
import { setImmediate as turn } from 'node:timers/promises';
import Bottleneck from 'bottleneck';
import PQueue from 'p-queue';
import Xb from 'xb';
import { sidesOf, times, waitFor, watch, type Sides, type Work } from '../measure.js';
import { callbackOf, FAST, nextDelay, type Timing } from '../pollers.js';

let calls = 0;

/** Counts what it is asked, so that each side can be held to the limits. */
class Host {
  calls = 0;
  running = 0;
  mostAtOnce = 0;

  constructor(readonly name: string) {}

  /** An answer takes a turn of the event loop, so that calls overlap. */
  readonly check = async (): Promise<boolean> => {
    this.calls++;
    this.mostAtOnce = Math.max(this.mostAtOnce, ++this.running);
    await turn();
    this.running--;
    return ++calls % 5 === 0;
  };
}

interface Load {
  concurrency: number;
  rate?: number;
  timing: Timing;
}

/** Gives the function that starts a poller of one host. */
type Limiter = (load: Load) => (host: Host) => () => unknown;

function loop(timing: Timing, check: () => Promise<boolean>): void {
  let delay = timing.min;
  async function tick(): Promise<void> {
    delay = nextDelay(delay, await check(), timing);
    setTimeout(tick, delay);
  }
  setTimeout(tick, delay);
}

const xb: Limiter = ({ concurrency, rate, timing }) => {
  Xb.init({ ...timing, groups: { concurrency, rate } });
  return (host) => {
    const callback = callbackOf(host.check);
    return () => Xb.do(callback, { group: host.name });
  };
};

const bottleneck: Limiter = ({ concurrency, rate = Infinity, timing }) => {
  const group = new Bottleneck.Group({ maxConcurrent: concurrency, minTime: 1000 / rate });
  return (host) => {
    const check = (): Promise<boolean> => group.key(host.name).schedule(host.check);
    return () => loop(timing, check);
  };
};

/** Its fixed window allows a burst that xb and Bottleneck do not, but is its cheapest limit. */
const pQueue: Limiter =
  ({ concurrency, rate, timing }) =>
  (host) => {
    const queue = new PQueue({ concurrency, ...(rate && { intervalCap: rate, interval: 1000 }) });
    const check = (): Promise<boolean> => queue.add(host.check);
    return () => loop(timing, check);
  };

function limited(load: Load, limiters: Record<string, Limiter>): Sides {
  return sidesOf(limiters, async (limiter) => {
    const hosts = times(1000, (index) => new Host(`host-${index}`));
    const prepare = limiter(load);
    for (const host of hosts) times(100, prepare(host));
    // By then every side has taken in the first rush of pollers.
    const warmUp = load.rate ? 10 : 200;
    await waitFor('the first calls', () => hosts.every((host) => host.calls >= warmUp));

    for (const host of hosts) host.calls = 0;
    const began = performance.now();
    const { ns, stepsPerSecond } = await watch(() => calls, 2000);
    const allowed = (load.rate ?? Infinity) * (Math.ceil((performance.now() - began) / 1000) + 1);
    for (const host of hosts) {
      assert(host.calls > 0, 'a host was starved');
      assert(host.calls <= allowed && host.mostAtOnce <= load.concurrency, 'a limit was broken');
    }
    return { 'µs/call': ns / 1000, 'calls/s': stepsPerSecond };
  });
}

export const groups: Work = {
  name: 'groups',
  rows: {
    'rate 5 and concurrency 2, 1–8 s': limited(
      { concurrency: 2, rate: 5, timing: { min: 1000, max: 8000, jitter: 0 } },
      { xb, 'p-queue': pQueue, bottleneck },
    ),
    'concurrency 2, 4–64 ms': limited({ concurrency: 2, timing: FAST }, { xb, 'p-queue': pQueue }),
  },
};
