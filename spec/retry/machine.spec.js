import { getEventListeners } from 'node:events';
import { expect } from 'chai';
import { GiveUpError, makeBackoffMachine } from '../../lib/index.js';
import { onBothTimers } from '../support/clocks.js';

onBothTimers('A backoff machine', (t) => {
  async function waits({ wait }, count) {
    const lengths = [];
    while (lengths.length < count) {
      const start = t.clock.now;
      const outcome = t.track(wait());
      await t.clock.runAllAsync();
      lengths.push(outcome.error ?? outcome.at - start);
    }
    return lengths;
  }

  it('doubles from 100 ms up to 10 s, whatever other machines do', async () => {
    await waits(makeBackoffMachine(), 3);
    const expected = [100, 200, 400, 800, 1600, 3200, 6400, 10_000, 10_000];
    expect(await waits(makeBackoffMachine(), 9)).to.eql(expected);
  });

  for (const [options, expected] of [
    [{ firstDuration: '10', durationCeiling: 30 }, [10, 20, 30]],
    [{ firstDuration: 20_000 }, [20_000, 40_000]],
    [{ durationCeiling: 50 }, [50, 50]],
    [{ maxCallsBeforeReject: null, maxTimeElapsedBeforeReject: null }, [100, 200]],
  ]) {
    it(`waits ${expected.join(', ')} with ${JSON.stringify(options)}`, async () => {
      expect(await waits(makeBackoffMachine(options), expected.length)).to.eql(expected);
    });
  }

  it('jitters within its bounds', async () => {
    const lengths = await waits(makeBackoffMachine({ durationCeiling: 200, jitter: 0.5 }), 60);
    for (const length of lengths) expect(length).to.be.within(100, 200);
    expect(new Set(lengths).size).to.be.above(5);
  });

  it('counts completed waits, and the time since the first began', async () => {
    const { wait, waitsCompleted, elapsedMs } = makeBackoffMachine();
    const seen = [];
    for (const [waiting, ms] of [
      [false, 500],
      [true, 60],
      [false, 70],
      [true, 200],
    ]) {
      if (waiting) void wait();
      await t.tick(ms);
      seen.push(`${waitsCompleted()} in ${elapsedMs()}`);
    }
    expect(seen).to.eql(['0 in 0', '0 in 60', '1 in 130', '2 in 330']);
  });

  for (const limit of [0, 2]) {
    it(`rejects every wait after ${limit}`, async () => {
      const lengths = await waits(makeBackoffMachine({ maxCallsBeforeReject: limit }), limit + 2);
      expect(lengths.splice(0, limit)).to.eql([100, 200].slice(0, limit));
      for (const error of lengths) {
        expect(error).to.be.instanceOf(GiveUpError);
        expect(error).to.include({ name: 'GiveUpError', reason: 'attempts', attempts: limit + 1 });
      }
    });
  }

  it('rejects at once a wait that begins at the time limit', async () => {
    const lengths = await waits(makeBackoffMachine({ maxTimeElapsedBeforeReject: 300 }), 3);
    expect([lengths[0], lengths[1], lengths[2].reason, t.clock.now]).to.eql([
      100,
      200,
      'deadline',
      300,
    ]);
  });

  it('rejects with the reason of an abort, and leaves no listener', async () => {
    const controller = new AbortController();
    const machine = makeBackoffMachine({ signal: controller.signal });
    await waits(machine, 1);
    expect(getEventListeners(controller.signal, 'abort')).to.eql([]);
    const pending = t.track(machine.wait());
    await t.tick(10);
    controller.abort('stop');
    const later = t.track(machine.wait());
    await t.tick(0);
    expect([pending, later]).to.eql(Array(2).fill({ at: 110, error: 'stop' }));
    expect(machine.waitsCompleted()).to.equal(1);
  });

  it('ends overlapping waits together, and counts each', async () => {
    const machine = makeBackoffMachine({ maxCallsBeforeReject: 2 });
    const pending = [1, 2, 3].map(() => t.track(machine.wait()));
    await t.tick(100);
    expect(pending.map(({ at, error }) => error?.reason ?? at)).to.eql([100, 100, 'attempts']);
    expect(machine.waitsCompleted()).to.equal(2);
  });

  it('is as new after a reset, which resolves a pending wait', async () => {
    const machine = makeBackoffMachine({ maxCallsBeforeReject: 2 });
    await waits(machine, 1);
    const pending = t.track(machine.wait());
    await t.tick(50);
    machine.reset();
    await t.tick(0);
    expect(pending.at).to.equal(150);
    expect([machine.waitsCompleted(), machine.elapsedMs()]).to.eql([0, 0]);
    expect(await waits(machine, 2)).to.eql([100, 200]);
  });

  it('refuses bad options by name', () => {
    for (const options of [
      { firstDuration: 0 },
      { firstDuration: 9, durationCeiling: 8 },
      { durationCeiling: 'soon' },
      { jitter: 2 },
      { signal: {} },
      { maxCallsBeforeReject: -1 },
      { maxCallsBeforeReject: 1.5 },
      { maxTimeElapsedBeforeReject: 0 },
      { min: 5 },
    ]) {
      expect(() => makeBackoffMachine(options)).to.throw(Object.keys(options)[0]);
    }
  });
});
