/** Each feature through its public interface, small and large. */
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import Xb, { pollValue, type CallReport } from 'xb';
import { fetchChange } from 'xb/http';
import { checkByHand, digest, unchanged } from '../http.js';
import { nsPerOperation, sidesOf, times, waitFor, watch } from '../measure.js';
import type { Sides, Work } from '../measure.js';
import { callbackOf, FAST, nextDelay } from '../pollers.js';

function reporting(size: number): Sides {
  let [polls, reports] = [0, 0];
  const count = ({ failed }: CallReport): unknown => failed || reports++;
  return sidesOf({ xb: count, 'without onCall': undefined }, async (onCall) => {
    Xb.init({ ...FAST, onCall });
    const callback = callbackOf(async () => ++polls % 5 === 0);
    times(size, () => Xb.do(callback));
    await waitFor('the first calls', () => polls >= Math.max(20_000, 2 * size));
    const { ns } = await watch(() => polls, 1000);
    assert.equal(reports, onCall ? polls : 0);
    return { 'ns/poll': ns };
  });
}

/** No two of these overlap, so each update has to move the wait in progress. */
const SHORT = { min: 60_000, max: 120_000 };
const LONG = { min: 600_000, max: 1_200_000 };

function updating(size: number): Sides {
  return {
    async xb() {
      const ids = times(size, () => Xb.do(() => {}, SHORT));
      const ns = await nsPerOperation(2 * size, () => {
        for (const id of ids) Xb.update(id, SHORT);
        for (const id of ids) Xb.update(id, LONG);
      });
      assert(Xb.list().every(({ dueInMs }) => dueInMs > 500_000));
      return { 'ns/update': ns };
    },
  };
}

/** As in a fleet, `seen` is stored as JSON between polls. */
function checkWithXb(url: string): () => Promise<boolean> {
  let stored: string | undefined;
  return async () => {
    const { changed, seen } = await fetchChange(url, { seen: stored && JSON.parse(stored) });
    stored = JSON.stringify(seen);
    return changed;
  };
}

function fetching(bytes: number): Sides {
  const checks = { xb: checkWithXb, 'hand-written': (url: string) => checkByHand(url, digest) };
  return sidesOf(checks, (checkOf) =>
    unchanged(`${bytes}`, async (url, onNews) => {
      const check = checkOf(url);
      for (;;) if (await check()) onNews();
    }),
  );
}

type Listener = (state: { value: unknown }) => void;

/** Makes a polled value, and gives the function that subscribes to it. */
type Store = (load: () => Promise<unknown>) => (listener: Listener) => unknown;

const STORES: Record<string, Store> = {
  xb: (load) => pollValue(load, FAST).subscribe,
  'hand-written'(load) {
    const listeners = new Set<Listener>();
    let state: { value: unknown } = { value: undefined };
    let delay = FAST.min;
    async function tick(): Promise<void> {
      const value = await load();
      const news = !isDeepStrictEqual(value, state.value);
      if (news) {
        state = { value };
        for (const listener of listeners) listener(state);
      }
      setTimeout(tick, (delay = nextDelay(delay, news, FAST)));
    }
    void tick();
    return (listener) => listeners.add(listener);
  },
};

interface Audience {
  values: number;
  subscribers: number;
}

/** Gives the CPU for a poll, and how many polls there were and how many values each subscriber got. */
async function subscribed(
  store: Store,
  { values, subscribers }: Audience,
  valueOf: (poll: number) => unknown,
): Promise<{ ns: number; polls: number; news: number }> {
  let [polls, deliveries] = [0, 0];
  times(values, () => {
    const subscribe = store(async () => valueOf(polls++));
    times(subscribers, () => {
      let last: unknown;
      subscribe(({ value }) => {
        if (value !== last) deliveries++;
        last = value;
      });
    });
  });
  await sleep(700);
  await waitFor('two polls of each value', () => polls >= 2 * values);
  const { ns } = await watch(() => polls, 1000);
  return { ns, polls, news: deliveries / subscribers };
}

function changingValue(audience: Audience): Sides {
  return sidesOf(STORES, async (store) => {
    const { ns, polls, news } = await subscribed(store, audience, (count) => ({ count }));
    assert.equal(news, polls);
    return { 'µs/poll': ns / 1000 };
  });
}

const largeValue = sidesOf(STORES, async (store) => {
  const json = JSON.stringify(
    times(10_000, (id) => ({ id, title: `${id}`.padEnd(48, '.'), done: false, tags: ['a', 'b'] })),
  );
  // Parsed ahead of time, so that only the comparison is timed.
  const [first, equal] = times(2, (): unknown => JSON.parse(json));
  const audience = { values: 10, subscribers: 1 };
  const valueOf = (poll: number): unknown => (poll < audience.values ? first : equal);
  const { ns, news } = await subscribed(store, audience, valueOf);
  assert.equal(news, audience.values);
  return { 'µs/poll': ns / 1000 };
});

export const features: Work = {
  name: 'features',
  rows: {
    'onCall, 1,000 pollers': reporting(1000),
    'onCall, 100,000 pollers': reporting(100_000),
    'update, 100 pollers': updating(100),
    'update, 100,000 pollers': updating(100_000),
    'fetchChange, unchanged 1 kB': fetching(1000),
    'fetchChange, unchanged 2 MB': fetching(2_000_000),
    'pollValue, 1 subscriber': changingValue({ values: 10_000, subscribers: 1 }),
    'pollValue, 10,000 subscribers': changingValue({ values: 10, subscribers: 10_000 }),
    'pollValue, unchanged 1 MB': largeValue,
  },
};
