import { getEventListeners } from 'node:events';
import { expect } from 'chai';
import Xb, { GiveUpError, retry, until } from '../../lib/index.js';
import { gaps, hang, onBothTimers } from '../support/clocks.js';

onBothTimers('retry and until', (t) => {
  const fail = ({ attempt }) => Promise.reject(new Error(`failure ${attempt}`));

  /** Runs one to its end. */
  async function run(loop, act, options) {
    const start = t.clock.now;
    const times = [];
    const signals = [];
    const callback = (attempt) => {
      times.push(t.clock.now - start);
      signals.push(attempt.signal);
      return act(attempt);
    };
    const outcome = t.track(loop(callback, { jitter: 0, ...options }));
    await t.clock.runAllAsync();
    return { ...outcome, at: outcome.at - start, times, signals };
  }

  it('retry calls at once, and resolves with the first success, falsy or not', async () => {
    let called = false;
    const promise = retry(() => !(called = true));
    expect([called, await promise]).to.eql([true, false]);
    const outcome = await run(retry, (call) => (call.attempt < 3 ? fail(call) : 'sent'));
    expect(outcome).to.deep.include({ value: 'sent', times: [0, 100, 300] });
    expect(outcome.signals[2].aborted).to.equal(false);
  });

  it('retry gives up after 10 attempts with the last error, whatever Xb.init says', async () => {
    Xb.init({ factor: 5 });
    const { error, times, at } = await run(retry, fail);
    Xb.init({ factor: 2 });
    expect(gaps(times)).to.eql([0, 100, 200, 400, 800, 1600, 3200, 6400, 10_000, 10_000]);
    expect(error).to.be.instanceOf(GiveUpError).and.include({ reason: 'attempts', attempts: 10 });
    expect([error.cause.message, at]).to.eql(['failure 10', times[9]]);
  });

  it('jitter by half by default', async () => {
    const firsts = Array.from({ length: 50 }, () => t.track(until(({ attempt }) => attempt > 1)));
    await t.tick(150);
    for (const { at } of firsts) expect(at).to.be.within(100, 150);
    expect(new Set(firsts.map(({ at }) => at)).size).to.be.above(5);
  });

  it('until goes on without limit to the first truthy value', async () => {
    const { value, times } = await run(until, ({ attempt }) => attempt > 30 && { attempt });
    expect([value, times.length]).to.eql([{ attempt: 31 }, 31]);
  });

  it('until rejects on an error, unless retryIf accepts it', async () => {
    expect((await run(until, fail)).error.message).to.equal('failure 1');
    for (const [failing, cause] of [
      [1, undefined],
      [3, 'failure 3'],
    ]) {
      const act = (call) => call.attempt === failing && fail(call);
      const { error } = await run(until, act, { retryIf: () => true, attempts: 3 });
      expect([error.reason, error.attempts, error.cause?.message]).to.eql(['attempts', 3, cause]);
    }
    expect((await run(until, () => 0, { attempts: 1 })).error).not.to.have.property('cause');
  });

  it('rethrow what retryIf refuses or throws, at once or in a promise', async () => {
    const refuses = ({ message }) => message !== 'failure 2';
    const throws = () => {
      throw new Error('bad retryIf');
    };
    const messages = [];
    for (const retryIf of [
      refuses,
      async (error) => refuses(error),
      throws,
      async () => throws(),
    ]) {
      messages.push((await run(retry, fail, { retryIf, attempts: 2 })).error.message);
    }
    expect(messages).to.eql(['failure 2', 'failure 2', 'bad retryIf', 'bad retryIf']);
  });

  it('tell onError of each failure, and log only its own', async () => {
    const onError = (error, { attempt }) => Promise.reject(`${error.message} at ${attempt}`);
    await run(retry, fail, { attempts: 2, onError });
    expect(t.logged.splice(0)).to.eql(['failure 1 at 1', 'failure 2 at 2']);
  });

  it('time out a call and go on', async () => {
    const act = ({ attempt }) => (attempt === 1 ? hang() : 'sent');
    const { value, times, signals } = await run(retry, act, { timeout: 1, unit: 's' });
    expect([value, times]).to.eql(['sent', [0, 1100]]);
    expect(signals.map(({ reason }) => reason?.name)).to.eql(['TimeoutError', undefined]);
  });

  it('release the caller at the deadline, in a wait or a hanging call', async () => {
    const waiting = await run(retry, fail, { deadline: 300 });
    expect(waiting).to.deep.include({ at: 300, times: [0, 100, 285] });
    expect([waiting.error.reason, waiting.error.cause.message]).to.eql(['deadline', 'failure 3']);
    const hanging = await run(until, hang, { deadline: 1, timeout: 60, unit: 'seconds' });
    expect([hanging.at, t.clock.now, hanging.signals[0].reason]).to.eql([
      1000,
      1300,
      hanging.error,
    ]);
  });

  it('go on until a deadline, unless attempts are given too', async () => {
    const outage = (call) => (t.clock.now < 40_000 ? fail(call) : 'sent');
    expect((await run(retry, outage, { deadline: 60_000, max: 1000 })).value).to.equal('sent');
    const limited = await run(retry, fail, { deadline: 60_000, attempts: 3 });
    expect(limited.error).to.include({ reason: 'attempts', attempts: 3 });
    expect((await run(retry, fail, { deadline: Infinity })).error.attempts).to.equal(10);
  });

  for (const [readyAt, takesMs] of [
    [55_000, 0],
    [58_000, 0],
    [59_000, 200],
    [50_000, 4000],
  ]) {
    it(`look once more for what is ready at ${readyAt} of 60000 ms, with calls of ${takesMs} ms`, async () => {
      const check = async () => {
        const isReady = t.clock.now >= readyAt;
        if (takesMs) await t.sleep(takesMs);
        return isReady;
      };
      const send = async () => (await check()) || Promise.reject(new Error('down'));
      const outcomes = Array.from({ length: 50 }, () =>
        [until(check, { deadline: 60_000 }), retry(send, { deadline: 60_000 })].map(t.track),
      );
      await t.tick(60_000);
      expect(outcomes.flat().map(({ value }) => value)).to.eql(Array(100).fill(true));
    });
  }

  it('leave the last call half as long again as the one before took', async () => {
    const check = ({ attempt }) => t.sleep(attempt < 3 ? 2000 : 3000).then(() => attempt === 3);
    const { value, times } = await run(until, check, {
      min: 100,
      max: 1e6,
      factor: 1e4,
      deadline: 20_000,
    });
    expect([value, times]).to.eql([true, [0, 2100, 16_750]]);
  });

  it('wait before the first call if told to', async () => {
    for (const loop of [retry, until]) {
      const { times } = await run(loop, (call) => call.attempt > 1 || fail(call), {
        start: 'wait',
        min: '5s',
        retryIf: () => true,
      });
      expect(times).to.eql([5000, 15_000]);
    }
    const late = await run(until, () => true, { start: 'wait', min: '5s', deadline: '1s' });
    expect([late.at, late.times, late.error.attempts]).to.eql([1000, [], 0]);
  });

  it('cut the last wait neither below min nor into a hold', async () => {
    const atMin = await run(until, () => false, { min: 490, deadline: 1000, factor: 3 });
    expect([atMin.times, atMin.at]).to.eql([[0, 490, 980], 1000]);
    const held = ({ attempt, holdMs }) => attempt === 1 && holdMs(990);
    expect((await run(until, held, { deadline: 1000 })).times).to.eql([0, 990]);
  });

  it('give up at once when a hold outlasts the deadline', async () => {
    const during = ({ holdMs }) => t.sleep(30).then(() => holdMs(120_000));
    const after = ({ holdMs }) => void t.clock.setTimeout(() => holdMs(120_000), 30);
    for (const act of [during, after]) {
      const { at, error } = await run(until, act, { deadline: 10_000 });
      expect([at, error.reason]).to.eql([30, 'deadline']);
    }
  });

  it('spread the calls that one hold put off', async () => {
    const held = ({ attempt, holdMs }) => attempt > 1 || holdMs(5000);
    const outcomes = Array.from({ length: 200 }, () => t.track(until(held, { min: 1000 })));
    await t.tick(6000);
    const times = outcomes.map(({ at }) => at);
    expect(Math.min(...times)).to.be.within(5000, 5050);
    expect(Math.max(...times)).to.be.within(5450, 5500);
  });

  it('take any thenable for a promise, from the callback, retryIf and onError', async () => {
    // oxlint-disable-next-line no-thenable
    const thenable = (promise) => ({ then: (...handlers) => promise.then(...handlers) });
    const { times, error } = await run(retry, (call) => thenable(fail(call)), {
      retryIf: () => thenable(Promise.resolve(false)),
      onError: () => thenable(Promise.reject('bad onError')),
    });
    expect([times, error.message, t.logged.splice(0)]).to.eql([[0], 'failure 1', ['bad onError']]);
  });

  it('start no call after the deadline when the event loop was blocked across it', async () => {
    let calls = 0;
    const outcome = t.track(until(() => ++calls < 0, { deadline: 500 }));
    t.clock.jump(600);
    await t.tick(1);
    expect([calls, outcome.error.reason]).to.eql([1, 'deadline']);
  });

  it('release the caller at an abort, whatever the call does later, and leave no listener', async () => {
    for (const act of [hang, fail, (call) => t.sleep(80).then(() => fail(call))]) {
      const controller = new AbortController();
      t.clock.setTimeout(() => controller.abort('stop'), 50);
      const outcome = await run(retry, act, { signal: controller.signal, deadline: 500 });
      expect(outcome).to.deep.include({ error: 'stop', at: 50, times: [0] });
      expect(outcome.signals[0].reason).to.equal('stop');
      expect(getEventListeners(controller.signal, 'abort')).to.eql([]);
    }
  });

  it('make no further call when aborted beforehand or from onError', async () => {
    const before = await run(retry, fail, { signal: AbortSignal.abort('stop') });
    expect(before).to.deep.include({ error: 'stop', times: [] });
    const controller = new AbortController();
    const options = { signal: controller.signal, onError: () => controller.abort('stop') };
    expect(await run(retry, fail, options)).to.deep.include({ error: 'stop', times: [0] });
  });

  it('reject for an abort in the same turn as the call, even if that has succeeded', async () => {
    let kept;
    for (const act of [hang, async () => 'sent', ({ signal }) => (kept = signal) && hang()]) {
      const controller = new AbortController();
      const outcome = retry(act, { signal: controller.signal }).catch((error) => error);
      controller.abort('stop');
      expect([kept?.aborted ?? true, await outcome]).to.eql([true, 'stop']);
    }
  });

  it('obey a hold that is asked for during a call or after it', async () => {
    const act = ({ attempt, holdMs }) => {
      if (attempt === 1) holdMs(20_000);
      if (attempt === 2) t.clock.setTimeout(() => holdMs(1000), 10);
      return attempt === 4;
    };
    expect(gaps((await run(until, act)).times)).to.eql([0, 20_000, 1010, 400]);
  });

  it('reject bad options without a call', async () => {
    for (const options of [
      { attempts: 0 },
      { deadline: '1 month' },
      { min: 9, max: 8 },
      { retries: 3 },
    ]) {
      const { error, times } = await run(retry, fail, options);
      expect(error.message).to.include(Object.keys(options)[0]);
      expect(times).to.eql([]);
    }
    expect(await until('job').catch(String)).to.include('TypeError: xb: callback');
    expect(await retry(fail, null).catch(String)).to.include('TypeError: xb: options');
  });
});
