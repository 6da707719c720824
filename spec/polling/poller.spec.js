import { AsyncLocalStorage } from 'node:async_hooks';
import { expect } from 'chai';
import { gaps, onBothTimers } from '../support/clocks.js';

onBothTimers('A poller', (t) => {
  it('doubles its wait from 2 ms up to 1 s', async () => {
    const { times } = t.poll();
    expect(times).to.eql([]);
    await t.tick(4022);
    expect(gaps(times)).to.eql([2, 4, 8, 16, 32, 64, 128, 256, 512, 1000, 1000, 1000]);
  });

  it('has a delay of its own', async () => {
    const busy = t.poll((backoff) => backoff.reset());
    const quiet = t.poll();
    await t.tick(14);
    expect(busy.times).to.eql([2, 4, 6, 8, 10, 12, 14]);
    expect(quiet.times).to.eql([2, 6, 14]);
  });

  it('starts a wait when the returned promise or thenable settles', async () => {
    const promised = t.poll(() => t.sleep(100));
    // oxlint-disable-next-line no-thenable
    const thenable = t.poll(() => ({ then: (resolve) => t.clock.setTimeout(resolve, 100) }));
    await t.tick(314);
    expect(promised.times).to.eql([2, 106, 214]);
    expect(thenable.times).to.eql([2, 106, 214]);
  });

  it('does not catch up on missed time', async () => {
    const { times } = t.poll(undefined, { min: 10, max: 10 });
    t.clock.jump(1000);
    await t.tick(20);
    expect(times).to.eql([1000, 1010, 1020]);
  });

  it('waits past 2^31-1 ms', async () => {
    const { times } = t.poll(undefined, { min: 2 ** 31 + 5, max: Infinity });
    await t.tick(3 * (2 ** 31 + 5));
    expect(gaps(times)).to.eql([2 ** 31 + 5, 2 ** 32 + 10]);
  });

  it('counts attempts since the last reset', async () => {
    const attempts = [];
    const { id } = t.poll(({ attempt, reset }, call) => {
      attempts.push(attempt);
      if (call === 3) reset();
    });
    await t.tick(20);
    t.xb.reset(id);
    await t.tick(6);
    expect(attempts).to.eql([1, 2, 3, 1, 2, 1, 2]);
  });

  it('runs in the async context of its do, whoever resets, wakes or frees a slot for it', async () => {
    const storage = new AsyncLocalStorage();
    const seen = { a: [], b: [], none: [] };
    const note = (name) => seen[name].push(storage.getStore());
    const start = (name) =>
      t.xb.do(
        async () => {
          note(name);
          await t.sleep(5);
          throw new Error('failed');
        },
        { min: 100, onError: () => note(name) },
      );
    t.xb.init({ concurrency: 1 });
    const ids = [storage.run('a', start, 'a'), storage.run('b', start, 'b'), start('none')];
    storage.run('waker', () => ids.forEach(t.xb.wake));
    await t.tick(150);
    storage.run('resetter', () => ids.forEach(t.xb.reset));
    await t.tick(150);
    storage.disable();
    expect(seen).to.eql({ a: Array(6).fill('a'), b: Array(6).fill('b'), none: [...Array(6)] });
  });

  describe('reset', () => {
    it('during a call makes the next wait min', async () => {
      const own = t.poll((backoff, call) => call === 4 && backoff.reset());
      const byId = t.poll(({ id }, call) => call === 4 && t.xb.reset(id));
      const late = t.poll(({ reset }, call) => call === 4 && t.sleep(10).then(reset));
      await t.tick(46);
      expect(own.times).to.eql([2, 6, 14, 30, 32, 36, 44]);
      expect(byId.times).to.eql(own.times);
      expect(late.times).to.eql([2, 6, 14, 30, 42, 46]);
    });

    it('between calls cuts the wait to min, and doubling goes on from there', async () => {
      const { times } = t.poll(({ reset }, call) => {
        if (call === 4) t.clock.setTimeout(reset, 5);
      });
      await t.tick(49);
      expect(times).to.eql([2, 6, 14, 30, 37, 41, 49]);
    });

    it('leaves a call that is due sooner where it is', async () => {
      const { id, times } = t.poll(undefined, { min: 10 });
      await t.tick(67);
      t.xb.reset(id);
      await t.tick(23);
      expect(times).to.eql([10, 30, 70, 90]);
    });

    it('in a stream does not starve the poller', async () => {
      const { id, times } = t.poll(undefined, { min: 10 });
      for (let ms = 0; ms < 40; ms++) {
        t.xb.reset(id);
        await t.tick(1);
      }
      expect(times).to.eql([10, 20, 30, 40]);
    });
  });

  describe('kill', () => {
    it('works before the first call, and twice', async () => {
      const { id, times } = t.poll();
      expect([t.xb.kill(id), t.xb.kill(id)]).to.eql([true, false]);
      expect(await t.timersLeft()).to.equal(0);
      await t.tick(100);
      expect([times, t.xb.list()]).to.eql([[], []]);
    });

    it('works from inside the callback, and nothing revives the poller', async () => {
      let kept;
      const { times } = t.poll((backoff) => {
        kept = backoff;
        backoff.kill();
        backoff.kill();
        backoff.reset();
      });
      await t.tick(10);
      kept.reset();
      kept.holdMs(5);
      await t.tick(100);
      expect(times).to.eql([2]);
    });

    it('works mid-call', async () => {
      const { id, times } = t.poll(({ reset }) => t.sleep(10).then(reset));
      await t.tick(5);
      t.xb.kill(id);
      await t.tick(100);
      expect(times).to.eql([2]);
    });

    it('stops a poller that is due in the same millisecond', async () => {
      t.poll(() => t.xb.kill(victim.id));
      const victim = t.poll();
      const bystander = t.poll();
      await t.tick(6);
      expect([victim.times, bystander.times]).to.eql([[], [2, 6]]);
    });

    it('by an old backoff spares a new poller with the same id', async () => {
      let kill;
      t.poll((backoff) => ({ kill } = backoff), { id: 'a' });
      await t.tick(2);
      t.xb.kill('a');
      const { times } = t.poll(undefined, { id: 'a' });
      kill();
      await t.tick(2);
      expect(times).to.eql([4]);
    });
  });

  describe('that fails', () => {
    const error = new Error('failed');
    const fail = () => {
      throw error;
    };

    it('logs the error, backs off and goes on, as do the others', async () => {
      const polls = [t.poll(fail), t.poll(async () => fail()), t.poll()];
      await t.tick(14);
      for (const { times } of polls) expect(times).to.eql([2, 6, 14]);
      expect(t.logged.splice(0)).to.eql(Array(6).fill(error));
    });

    it('tells onError, whatever was thrown, which can steer it', async () => {
      const seen = [];
      const thrown = [undefined, 'text', error];
      const { id, times } = t.poll((_, call) => Promise.reject(thrown[call - 1]), {
        onError(failure, backoff) {
          seen.push([failure, backoff.id]);
          if (failure === error) backoff.kill();
          else backoff.reset();
        },
      });
      await t.tick(100);
      expect(times).to.eql([2, 4, 6]);
      expect(seen).to.eql(thrown.map((each) => [each, id]));
    });

    it('disturbs no other, whatever it throws after a kill, even if the console fails', async () => {
      console.error.throws(new Error('no console'));
      const { proxy, revoke } = Proxy.revocable({}, {});
      revoke();
      for (const thrown of [{ name: Object.create(null) }, { name: Symbol('name') }, proxy]) {
        const throwAfterKill = ({ signal, kill }) => {
          kill(signal);
          throw thrown;
        };
        t.poll(throwAfterKill);
        t.poll(async (backoff) => throwAfterKill(backoff));
      }
      const { times } = t.poll(fail, { onError: fail });
      await t.tick(14);
      expect([times, console.error.callCount]).to.eql([[2, 6, 14], 9]);
    });

    it('logs an onError that throws or rejects', async () => {
      const polls = [fail, async () => fail()].map((onError) =>
        t.poll(() => Promise.reject(new Error('first')), { onError }),
      );
      await t.tick(6);
      for (const { times } of polls) expect(times).to.eql([2, 6]);
      expect(t.logged.splice(0)).to.eql(Array(4).fill(error));
    });
  });

  describe('options', () => {
    it('factor sets the growth, and waits round up', async () => {
      const polls = [
        t.poll(undefined, { min: 100, factor: 1.1 }),
        t.poll(undefined, { min: 0.4, factor: 3 }),
        t.poll(undefined, { min: 150, factor: 1 }),
      ];
      await t.tick(465);
      expect(polls.map(({ times }) => gaps(times).slice(0, 4))).to.eql([
        [100, 110, 121, 134],
        [1, 2, 4, 11],
        [150, 150, 150],
      ]);
    });

    it('jitter spreads each wait over its window, at both bounds too', async () => {
      const options = { min: 100, max: 800, jitter: 0.5 };
      const polls = Array.from({ length: 240 }, async (_, index) => {
        await t.sleep(index % 50);
        const start = t.clock.now;
        const { times } = t.poll(undefined, options);
        await t.sleep(2400);
        return gaps(times.map((time) => time - start));
      });
      await t.tick(2450);
      const waits = await Promise.all(polls);
      const windows = [100, 150, 100, 200, 200, 400, 400, 800, 400, 800];
      for (let call = 0; call < 5; call++) {
        const [low, high] = windows.slice(2 * call);
        const parts = waits.map((each) => (each[call] - low) / (high - low));
        expect(Math.min(...parts)).to.be.within(0, 0.1);
        expect(Math.max(...parts)).to.be.within(0.9, 1);
        expect(parts.reduce((sum, part) => sum + part) / 240).to.be.within(0.4, 0.6);
      }
    });

    it("start 'now' calls on the next timer turn, and then waits min", async () => {
      const { id, times } = t.poll(undefined, { start: 'now', min: 10 });
      t.xb.reset(id);
      expect(times).to.eql([]);
      await t.tick(30);
      expect(times).to.eql([0, 10, 30]);
    });

    it("start 'spread' calls at a random point within min, and then waits min", async () => {
      const polls = Array.from({ length: 250 }, () =>
        t.poll(undefined, { start: 'spread', min: 1000 }),
      );
      await t.tick(2000);
      const tenths = new Set(polls.map(({ times }) => Math.min(Math.floor(times[0] / 100), 9)));
      expect(tenths.size).to.equal(10);
      for (const { times } of polls)
        expect([times[0] <= 1000, gaps(times)[1]]).to.eql([true, 1000]);
    });
  });

  describe('holdMs', () => {
    it('outranks max, reset, wake, resume and a shorter hold', async () => {
      const { id, times } = t.poll(({ holdMs, reset }, call) => {
        if (call > 1) return;
        holdMs(5000);
        holdMs(10);
        reset();
      });
      await t.tick(100);
      for (const method of ['reset', 'wake', 'pause', 'resume']) t.xb[method](id);
      await t.tick(4904);
      expect(times).to.eql([2, 5002, 5004]);
    });

    it('between calls moves the call later, and never earlier', async () => {
      const later = t.poll(({ holdMs }, call) => {
        if (call === 1) t.clock.setTimeout(() => holdMs(' 50 '), 1);
      });
      const same = t.poll(({ holdMs }) => void t.clock.setTimeout(() => holdMs(1), 1));
      await t.tick(55);
      expect([later.times, same.times]).to.eql([
        [2, 53],
        [2, 6, 14, 30],
      ]);
    });

    it('spreads the calls that it put off as widely as their waits would be', async () => {
      const untilOneMoment = (holdMs) => holdMs(10_000 - t.clock.now);
      const during = ({ holdMs }) => untilOneMoment(holdMs);
      const after = ({ holdMs }) => void t.clock.setTimeout(untilOneMoment, 1, holdMs);
      const crowds = [during, after].map((hold) =>
        Array.from({ length: 140 }, () =>
          t.poll((backoff, call) => call === 1 && hold(backoff), {
            min: 1000,
            max: 8000,
            jitter: 0.5,
          }),
        ),
      );
      await t.tick(11_000);
      for (const crowd of crowds) {
        const seconds = crowd.map(({ times }) => times[1]);
        expect(Math.min(...seconds)).to.be.within(10_000, 10_100);
        expect(Math.max(...seconds)).to.be.within(10_900, 11_000);
      }
    });

    it('takes 0, null and undefined for no hold, and refuses what is no duration', async () => {
      let hold;
      const { times } = t.poll(({ holdMs }) => (hold = holdMs));
      await t.tick(2);
      hold(0);
      hold(null);
      hold(undefined);
      for (const bad of [-1, NaN, Infinity, '1s', {}]) expect(() => hold(bad)).to.throw(/holdMs/);
      await t.tick(4);
      expect(times).to.eql([2, 6]);
    });
  });

  describe('wake', () => {
    it('calls on the next timer turn, and the wait after is min', async () => {
      const { id, times } = t.poll(undefined, { min: 100 });
      await t.tick(350);
      t.xb.wake(id);
      t.xb.wake(id);
      expect(times).to.eql([100, 300]);
      await t.tick(300);
      expect(times).to.eql([100, 300, 350, 450, 650]);
    });

    it('any number of times during a call gives one follow-up', async () => {
      const { id, times } = t.poll((_, call) => call === 1 && t.sleep(50), { min: 100 });
      await t.tick(120);
      for (let i = 0; i < 3; i++) t.xb.wake(id);
      await t.tick(200);
      // Like Node, the fake clock takes a timer of 0 ms that is set by another for 1 ms.
      expect(times).to.eql([100, 151, 251]);
    });

    it('from every call leaves the event loop its turns', async () => {
      const { times } = t.poll(({ id }) => t.xb.wake(id));
      await t.tick(5);
      expect(times).to.eql([2, 3, 4, 5]);
    });

    it('reaches a paused poller on resume', async () => {
      const { id, times } = t.poll(undefined, { min: 100 });
      t.xb.pause(id);
      t.xb.wake(id);
      await t.tick(30);
      t.xb.resume(id);
      await t.tick(100);
      expect(times).to.eql([30, 130]);
    });
  });

  describe('pause', () => {
    it('keeps no timer, and resume keeps the due time', async () => {
      const { id, times } = t.poll(undefined, { min: 100 });
      await t.tick(10);
      t.xb.pause(id);
      expect(await t.timersLeft()).to.equal(0);
      await t.tick(50);
      t.xb.resume(id);
      t.xb.resume(id);
      await t.tick(40);
      expect(times).to.eql([100]);
    });

    it('and resume, over and over, do not move the call', async () => {
      const { id, times } = t.poll(undefined, { min: 200 });
      for (let i = 0; i < 5000; i++) {
        t.xb.pause(id);
        t.xb.resume(id);
        if (i % 50 === 0) await t.tick(1);
      }
      await t.tick(100);
      expect(times).to.eql([200]);
    });

    it('gives one call when overdue', async () => {
      const { id, times } = t.poll(undefined, { min: 100 });
      t.xb.pause(id);
      await t.tick(5000);
      t.xb.resume(id);
      await t.tick(200);
      expect(times).to.eql([5000, 5200]);
    });

    it('lets a running call end, and remembers a reset', async () => {
      const { id, times } = t.poll(() => t.sleep(10), { min: 100 });
      await t.tick(105);
      t.xb.pause(id);
      await t.tick(15);
      t.xb.reset(id);
      await t.tick(30);
      t.xb.resume(id);
      await t.tick(100);
      expect(times).to.eql([100, 220]);
    });
  });
});
