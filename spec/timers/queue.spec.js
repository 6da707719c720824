import { nextTick } from 'node:process';
import { setImmediate as turn } from 'node:timers/promises';
import { expect } from 'chai';
import fc from 'fast-check';
import { createXb } from '../../lib/index.js';
import { useQueues } from '../../lib/timers/runtime.js';

/** A host that is stepped by hand, with a clock that callbacks can move. */
describe('The shared queue', () => {
  let now, timers, immediates, xb, restore;

  beforeEach(() => {
    [now, timers, immediates, xb] = [0, new Set(), [], createXb()];
    const clock = {
      now: () => now,
      setTimeout(callback, ms) {
        const timer = { callback, ms, held: true };
        timers.add(timer);
        return Object.assign(timer, {
          ref: () => (timer.held = true),
          unref: () => (timer.held = false),
        });
      },
      clearTimeout: (timer) => timers.delete(timer),
      setImmediate: (callback) => immediates.push(callback),
      nextTick,
    };
    restore = useQueues(clock, setTimeout);
  });
  afterEach(() => restore());

  async function fireAt(time) {
    now = time;
    const [timer] = timers;
    timers.delete(timer);
    timer.callback();
    await turn();
  }
  const armed = () => [...timers].map(({ ms, held }) => `${ms} ms, ${held ? 'held' : 'unheld'}`);

  it('keeps one host timer, for the earliest poller', () => {
    for (const min of [500, 30, 900, 30]) xb.do(() => {}, { min });
    expect(armed()).to.eql(['30 ms, held']);
  });

  it('clears the host timer at the last kill', () => {
    xb.kill(xb.do(() => {}));
    expect(armed()).to.eql([]);
  });

  it('never holds the process for unref pollers', () => {
    xb.kill(xb.do(() => {}, { unref: true }));
    xb.do(() => {}, { unref: true });
    expect(armed()).to.eql(['2 ms, unheld']);
  });

  it('fires nothing early, though the host timer is', async () => {
    const calls = [];
    for (now of [0.2, 0.7]) xb.do(() => calls.push(now), { min: 1000 });
    await fireAt(1000.5);
    expect([calls, armed()]).to.eql([[], ['1 ms, held']]);
    await fireAt(1001.5);
    expect(calls).to.eql([1001.5, 1001.5]);
  });

  it('fires every live poller within a millisecond of its time, whatever is killed around it', async () => {
    const step = fc.record({
      sixteenths: fc.nat(24),
      min: fc.constantFrom(1, 2, 3, 249, 250, 251),
      victim: fc.nat(6),
    });
    const property = fc.asyncProperty(fc.array(step, { size: 'medium' }), async (steps) => {
      const live = new Map();
      const early = [];
      for (const { sixteenths, min, victim } of [...steps, ...steps]) {
        const due = now + min;
        const id = xb.do(() => (now < due && early.push(id), xb.kill(id), live.delete(id)), {
          min,
        });
        live.set(id, due + 1);
        const killed = [...live.keys()].at(-victim - 1);
        if (victim < 3 && xb.kill(killed)) live.delete(killed);
        expect(armed().filter((timer) => timer.endsWith(' held'))).to.have.length(+!!live.size);
        if (!live.size) continue;
        await fireAt(now + (sixteenths > 22 ? 248 : sixteenths / 16));
        expect(Math.min(...live.values())).to.be.above(now);
      }
      xb.killAll();
      await turn();
      expect([early, armed()]).to.eql([[], []]);
    });
    await fc.assert(property, { seed: 1 });
  });

  it('holds the process for the longest hold there is', async () => {
    let holdMs;
    xb.do((backoff) => void ({ holdMs } = backoff));
    await fireAt(2);
    xb.pauseAll();
    await turn();
    holdMs(Number.MAX_VALUE);
    await turn();
    xb.resumeAll();
    expect(armed()).to.eql([`${2 ** 31 - 1} ms, held`]);
  });

  it('starts each wait when its own call ends, however slow the others in its batch are', async () => {
    const ids = [1, 2].map(() => xb.do(() => (now += 1), { min: 10 }));
    await fireAt(10);
    expect(ids.map((id) => xb.inspect(id).dueInMs)).to.eql([19, 20]);
  });

  it('goes on with overdue unref pollers without holding the process', async () => {
    let calls = 0;
    for (let i = 0; i < 8; i++) xb.do(() => ((now += 1), calls++), { min: 100, unref: true });
    await fireAt(100);
    expect([calls, immediates, armed()]).to.eql([5, [], ['0 ms, unheld']]);
    await fireAt(now + 1);
    expect(calls).to.equal(8);
  });

  it('serves a long line of unref pollers without holding the process', async () => {
    xb.init({ min: 100, concurrency: 1, unref: true });
    xb.do(() => Promise.resolve());
    for (let i = 0; i < 20; i++) xb.do(() => (now += 1));
    await fireAt(100);
    expect(xb.list().map(({ state }) => state)).to.include('queued');
    expect(armed()).to.eql(['0 ms, unheld']);
  });

  async function afterAwaits(count) {
    while (count--) await Promise.resolve();
  }

  for (const [kind, callback, most, concurrency] of [
    ['calls', (work) => work, 5],
    ['async calls', (work) => async () => work(), 8],
    ['the reactions of async calls', (work) => () => Promise.resolve().then(work), 8],
    ['work that follows many awaits', (work) => () => afterAwaits(20).then(work), 8],
    ['calls that wait for a slot', (work) => async () => work(), 8, 1],
  ]) {
    it(`yields to the event loop every few milliseconds of ${kind}`, async () => {
      let calls = 0;
      xb.init({ min: 10, max: 1e6, factor: 1e5, concurrency });
      for (let i = 0; i < 200; i++) xb.do(callback(() => ((now += 1), calls++)));
      const slices = [];
      for (let before = 0; before < 200; before = calls) {
        if (!immediates.length) await fireAt(Math.max(now + 1, 10));
        else immediates.shift()();
        await turn();
        slices.push(calls - before);
      }
      expect(Math.max(...slices)).to.be.within(1, most);
    });
  }

  it('lets promise reactions run ever more seldom within a slice, while they take no time', async () => {
    const bursts = [];
    let unfinished = 0;
    const endBurst = () => unfinished && bursts.push(unfinished) && (unfinished = 0);
    for (let i = 0; i < 30; i++)
      xb.do(() => (unfinished++, Promise.resolve().then(endBurst)), { min: 10 });
    await fireAt(10);
    expect(bursts).to.eql([2, 4, 8, 16]);
  });

  it('wakes the process once for a batch on the grid, though the host timer is a millisecond early', async () => {
    let calls = 0;
    for (let i = 0; i < 300; i++) xb.do(() => {}, { min: 1e6 });
    xb.do(() => calls++, { min: 1000 });
    await fireAt([...timers][0].ms - 1);
    expect(calls).to.equal(1);
  });
});
