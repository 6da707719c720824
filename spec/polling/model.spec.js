import { getEventListeners } from 'node:events';
import { expect } from 'chai';
import fc from 'fast-check';
import sinon from 'sinon';
import { TURNS_MS } from '../support/model.js';
import { MOVING_TIMERS } from '../support/moving-clock.js';
import { World } from '../support/world.js';

/** For each kind of timer. `XB_OPERATIONS=1000000` makes the long run, and `XB_SEED` another one. */
const OPERATIONS = Number(process.env.XB_OPERATIONS ?? 10_000);
const SEED = Number(process.env.XB_SEED ?? 2011);
const LENGTH = 50;
/** No hold, spacing, timeout or late answer lasts longer. */
const LONGEST_MS = 60;

const of = fc.constantFrom;
const upTo = (max) => fc.integer({ min: 1, max });
const id = of('a', 'b', 'c', 'd', 'e');
const weighted = (...pairs) =>
  fc.oneof(...pairs.map(([weight, arbitrary]) => ({ weight, arbitrary })));

const timing = {
  min: upTo(20),
  max: of(20, 50, 160),
  factor: of(1, 1.5, 2),
  jitter: of(0, 0, 0.5, 1),
  timeout: of(Infinity, 8, 30),
};
const limits = fc.record({
  concurrency: of(1, 1, 2, 3, Infinity),
  rate: of(20, 60, 400, Infinity, Infinity),
});
const backoffMethod = of('reset', 'wake', 'holdMs', 'holdGroupMs', 'holdGroupMs', 'kill');
const steering = weighted(
  [24, fc.tuple(of('reset', 'wake'), id)],
  [10, fc.tuple(of('pause', 'resume', 'resume', 'kill'), id)],
  [4, fc.tuple(of('pauseAndResume'), id, upTo(8))],
  [8, fc.tuple(of('update'), id, fc.record(timing, { requiredKeys: [] }))],
  [4, fc.tuple(of('update'), id, fc.record({ group: of(null, 'g', 'h') }))],
  [
    12,
    fc.tuple(
      backoffMethod.map((name) => `backoff.${name}`),
      id,
      upTo(LONGEST_MS),
    ),
  ],
  [
    4,
    fc.tuple(
      of('pauseAll', 'resumeAll', 'resumeAll', 'resumeAll', 'idle', 'idle', 'killAll', 'abort'),
    ),
  ],
  [4, fc.tuple(of('limit'), limits)],
  [4, fc.tuple(of('limitGroups'), fc.record({ g: limits, h: limits }))],
  [1, fc.tuple(of('close'), of(undefined, 0, 10, 25))],
);
const options = fc.record({
  ...timing,
  start: weighted(
    [3, of('wait', 'now', 'spread')],
    [1, fc.record({ delayMs: upTo(200), dueInMs: fc.nat(40) })],
  ),
  group: of(undefined, 'g', 'g', 'h'),
  signal: fc.boolean(),
});
const ending = of(
  'return',
  'return',
  'throw',
  'resolve',
  'reject',
  'late',
  'late',
  'fail late',
  'hang',
);
const scriptOf = (inside) =>
  fc.array(fc.record({ ending, after: upTo(20), inside: fc.array(inside, { maxLength: 2 }) }), {
    minLength: 1,
    maxLength: 3,
  });
const startOf = (inside) => fc.tuple(of('do'), id, options, scriptOf(inside));
/** The script of a poller that always wants another call at once. */
const hogging = (key) => [{ ending: 'late', after: 2, inside: [['wake', key]] }];
const operation = weighted(
  [1, fc.tuple(of('do'), id, options).map((start) => [...start, hogging(start[1])])],
  [2, startOf(weighted([9, steering], [1, startOf(steering)]))],
  [4, steering],
  [
    4,
    fc.tuple(
      of('tick'),
      upTo(400).map((tenths) => tenths / 10),
    ),
  ],
);

async function expectNothingLeft(world) {
  world.close(0);
  await world.tick(LONGEST_MS + 10 + TURNS_MS);
  // A function for `groups` is asked about every group that is kept.
  const kept = [];
  world.xb.init({ groups: (name) => void kept.push(name) });
  const listeners = getEventListeners(world.controller.signal, 'abort');
  expect([world.clock.timers.size, kept, listeners]).to.eql([0, [], []]);
}

for (const [name, install] of Object.entries(MOVING_TIMERS)) {
  describe(`Random operations, on ${name}`, () => {
    afterEach(() => sinon.restore());

    // Mocha fails a spec on any unhandled rejection.
    it('keep to the model, and leave no timer, group or listener', async () => {
      let seed;
      let calls = 0;
      sinon.replace(Math, 'random', () => (seed = (seed * 48_271) % 0x7fff_ffff) / 0x7fff_ffff);
      const operations = fc.array(operation, { minLength: LENGTH, maxLength: LENGTH });
      const property = fc.asyncProperty(operations, upTo(2 ** 30), async (all, randomSeed) => {
        seed = randomSeed;
        const { clock, restore } = install();
        const world = new World(clock);
        try {
          for (const each of [...all, ['tick', 100]]) {
            // Operations between two ticks happen in one turn of the event loop.
            if (each[0] === 'tick') await world.tick(each[1]);
            else world.apply(each);
          }
          await expectNothingLeft(world);
          calls += world.counts.calls;
        } finally {
          restore();
        }
      });
      await fc.assert(property, {
        seed: SEED,
        numRuns: OPERATIONS / LENGTH,
        includeErrorInReport: true,
      });
      expect(calls).to.be.above(OPERATIONS / 10);
    }).timeout(0);
  });
}
