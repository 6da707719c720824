import { getEventListeners } from 'node:events';
import { expect } from 'chai';
import fc from 'fast-check';
import sinon from 'sinon';
import { createXb } from '../../lib/index.js';
import { hang, TIMERS } from '../support/clocks.js';
import { Model } from '../support/model.js';

/** For each kind of timer. `XB_OPERATIONS=1000000` makes the long run, and `XB_SEED` another one. */
const OPERATIONS = Number(process.env.XB_OPERATIONS ?? 20_000);
const SEED = Number(process.env.XB_SEED ?? 2011);
const LENGTH = 50;

const of = fc.constantFrom;
const upTo = (max) => fc.integer({ min: 1, max });
const id = of('a', 'b', 'c', 'd', 'e');
const weighted = (...pairs) =>
  fc.oneof(...pairs.map(([weight, arbitrary]) => ({ weight, arbitrary })));

const steering = weighted(
  [12, fc.tuple(of('reset', 'wake'), id)],
  [5, fc.tuple(of('pause', 'resume', 'resume', 'kill'), id)],
  [
    3,
    fc.tuple(of('backoff.reset', 'backoff.holdMs', 'backoff.holdMs', 'backoff.kill'), id, upTo(40)),
  ],
  [
    2,
    fc.tuple(
      of('pauseAll', 'resumeAll', 'resumeAll', 'resumeAll', 'idle', 'idle', 'killAll', 'abort'),
    ),
  ],
  [2, fc.tuple(of('limit'), of(1, 1, 2, 3, Infinity))],
);
const timing = fc.record({
  min: upTo(10),
  max: of(10, 25, 80),
  factor: of(1, 1.5, 2),
  jitter: of(0, 0, 0.5, 1),
  start: of('wait', 'now', 'spread'),
  timeout: of(undefined, 8, 30),
  signal: fc.boolean(),
});
const scriptOf = (inside) =>
  fc.array(
    fc.record({
      ending: of(
        'return',
        'return',
        'throw',
        'resolve',
        'reject',
        'late',
        'late',
        'fail late',
        'hang',
      ),
      after: upTo(20),
      inside: fc.array(inside, { maxLength: 2 }),
    }),
    { minLength: 1, maxLength: 3 },
  );
const startOf = (inside) => fc.tuple(of('do'), id, timing, scriptOf(inside));
const operation = weighted(
  [2, startOf(weighted([9, steering], [1, startOf(steering)]))],
  [4, steering],
  [4, fc.tuple(of('tick'), upTo(30))],
);

/** Applies operations to a registry and to the model alike. */
class World {
  xb = createXb();
  controller = new AbortController();
  backoffs = new Map();
  /** What went wrong inside a callback, where xb would catch a throw. */
  violations = [];
  unreported = new Set();
  idlers = 0;

  constructor(clock) {
    this.clock = clock;
    this.model = new Model(clock);
  }

  apply([name, ...args]) {
    const { xb, model } = this;
    const poller = model.pollers.get(args[0]);
    if (name in this) return this[name](...args);
    if (name.startsWith('backoff.')) return this.useBackoff(name.slice(8), ...args);
    if (!args.length || poller) model[name](poller);
    return expect(xb[name](...args)).to.equal(args.length ? !!poller : undefined);
  }

  useBackoff(method, key, ms) {
    const [poller, backoff] = this.backoffs.get(key) ?? [];
    if (!poller) return;
    this.model[method.replace('Ms', '')](poller, ms);
    backoff[method](ms);
  }

  limit(concurrency) {
    this.model.setLimit(concurrency);
    this.xb.init({ concurrency });
  }

  abort() {
    for (const poller of this.model.pollers.values()) if (poller.signal) this.model.kill(poller);
    this.controller.abort();
    this.controller = new AbortController();
  }

  idle() {
    this.idlers++;
    void this.xb.idle().then(() => this.idlers--);
  }

  do(key, options, script) {
    const { xb, model } = this;
    if (model.pollers.has(key)) return expect(() => xb.do(hang, { id: key })).to.throw(RangeError);
    const poller = model.do(key, options);
    const onError = (error) =>
      this.guard(() => {
        if (error.name !== 'TimeoutError')
          return expect(this.unreported.delete(error)).to.equal(true);
        expect([poller.killed, poller.call.timesOutAt]).to.eql([undefined, model.now]);
        return model.ended(poller.call);
      });
    const signal = options.signal ? this.controller.signal : undefined;
    const callback = (backoff) => this.call(poller, backoff, script[poller.count % script.length]);
    return xb.do(callback, { ...options, id: key, signal, onError });
  }

  call(poller, backoff, { ending, after, inside }) {
    const { model, clock } = this;
    let call;
    this.guard(() => {
      call = model.started(poller, backoff.attempt);
      this.backoffs.set(poller.id, [poller, backoff]);
      for (const each of inside) this.apply(each);
    });
    const error = /throw|reject|fail/.test(ending) && new Error('scripted');
    const end = () => {
      if (error && model.now < call.timesOutAt) this.unreported.add(error);
      if (model.now < call.timesOutAt) model.ended(call);
    };
    if (ending === 'hang') return hang();
    if (ending === 'return' || ending === 'throw') {
      end();
      if (error) throw error;
      return undefined;
    }
    const promise = new Promise((resolve, reject) => {
      const settle = () => (error ? reject(error) : resolve());
      // On a tie with the timeout either may come first, so there is none.
      if (ending.endsWith('late')) clock.setTimeout(settle, after === poller.timeout ? 1 : after);
      else settle();
    });
    // This reaction runs just before xb's own.
    promise.then(end, end);
    return promise;
  }

  guard(action) {
    try {
      action();
    } catch (error) {
      this.violations.push(error);
    }
  }

  async tick(ms) {
    const { xb, model } = this;
    await this.clock.tickAsync(ms);
    if (this.violations.length) throw this.violations[0];
    model.check();
    expect([...this.unreported], 'unreported errors').to.eql([]);
    if (!model.calls.size) expect(this.idlers, 'idle() still pending').to.equal(0);
    const stateOf = ({ call, paused }) =>
      call ? 'running' : paused || model.pausedAll ? 'paused' : 'waiting';
    expect(
      xb.list().map((each) => [each.id, each.calls, each.state.replace('queued', 'waiting')]),
    ).to.eql([...model.pollers.values()].map((each) => [each.id, each.count, stateOf(each)]));
  }
}

for (const [name, install] of Object.entries(TIMERS)) {
  describe(`Random operations, on ${name}`, () => {
    afterEach(() => sinon.restore());

    // Mocha fails a spec on any unhandled rejection.
    it('keep to the model, and leave no timer or listener', async () => {
      let seed;
      let calls = 0;
      sinon.replace(Math, 'random', () => (seed = (seed * 48_271) % 0x7fff_ffff) / 0x7fff_ffff);
      const operations = fc.array(operation, { minLength: LENGTH, maxLength: LENGTH });
      const property = fc.asyncProperty(operations, upTo(2 ** 30), async (all, jitterSeed) => {
        seed = jitterSeed;
        const { clock, restore } = install();
        const world = new World(clock);
        try {
          for (const each of all) await world.apply(each);
          await world.tick(100);
          for (const { count } of world.model.pollers.values()) calls += count;
          world.apply(['killAll']);
          // Late answers and the timeouts of killed calls are over by then.
          await world.tick(31);
          expect(clock.countTimers()).to.equal(0);
          expect(getEventListeners(world.controller.signal, 'abort')).to.eql([]);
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
