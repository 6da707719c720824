/** Each feature through its public interface, small and large. */
import assert from 'node:assert/strict';
import Xb, { type CallReport } from 'xb';
import { nsPerOperation, sidesOf, times, waitFor, watch } from '../measure.js';
import type { Sides, Work } from '../measure.js';
import { callbackOf, FAST } from '../pollers.js';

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

export const features: Work = {
  name: 'features',
  rows: {
    'onCall, 1,000 pollers': reporting(1000),
    'onCall, 100,000 pollers': reporting(100_000),
    'update, 100 pollers': updating(100),
    'update, 100,000 pollers': updating(100_000),
  },
};
