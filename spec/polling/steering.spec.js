import { expect } from 'chai';
import { createXb, until } from '../../lib/index.js';
import { gaps, hang, onBothTimers } from '../support/clocks.js';

onBothTimers('Steering', (t) => {
  describe('update', () => {
    // Left alone, the poller is called at 100, 300, 700 and 1500.
    for (const [at, timing, expected] of [
      [800, { max: 200 }, [900, 1100, 1300, 1500]],
      [1200, { max: '0.2', unit: 's' }, [1200, 1400]],
      [350, { min: 600 }, [900]],
      [800, { min: 10 }, [1500]],
      [350, { factor: 1 }, [700, 1100, 1500]],
      [350, { max: 50 }, Array.from({ length: 24 }, (_, index) => 350 + 50 * index)],
      [350, {}, [700, 1500]],
    ]) {
      it(`at ${at} with ${JSON.stringify(timing)} retimes the wait from when it began`, async () => {
        const { id, times } = t.poll(undefined, { min: 100 });
        await t.tick(at);
        times.length = 0;
        expect(t.xb.update(id, timing)).to.equal(true);
        await t.tick(1500 - at);
        expect(times).to.eql(expected);
      });
    }

    it("reads the registry's unit, and touches no other poller", async () => {
      t.xb.init({ unit: 's', min: 1 });
      const polls = [{ min: 1 }, { min: 1 }, undefined, undefined].map((own) =>
        t.poll(undefined, own),
      );
      for (const { id } of [polls[0], polls[2]]) t.xb.update(id, { min: 2 });
      await t.tick(2000);
      expect(polls.map(({ times }) => times.join())).to.eql(['2000', '1000', '2000', '1000']);
    });

    it('keeps the options, the hold, the pause and the running call', async () => {
      const controller = new AbortController();
      const held = t.poll(({ holdMs }) => holdMs(500), { signal: controller.signal });
      const [paused, running] = [t.poll(), t.poll(() => t.sleep(400))];
      t.xb.pause(paused.id);
      await t.tick(10);
      for (const { id } of [held, paused, running]) t.xb.update(id, { max: 3, timeout: 500 });
      await t.tick(500);
      expect([held.times, paused.times, running.times]).to.eql([[2, 502], [], [2, 405]]);
      controller.abort();
      expect(t.xb.inspect(held.id)).to.equal(undefined);
      await t.tick(400);
      t.xb.killAll();
      await t.tick(400);
    });

    it('leaves a first call at once, a wake and a place in line as they are', async () => {
      t.xb.init({ concurrency: 1 });
      const polls = [0, 1, 2].map(() =>
        t.poll(({ kill }) => t.sleep(100).then(kill), { start: 'now' }),
      );
      t.xb.update(polls[0].id, { min: 5000 });
      await t.tick(50);
      t.xb.update(polls[1].id, { max: 1 });
      const woken = t.poll(({ kill }) => kill());
      await t.tick(200);
      t.xb.wake(woken.id);
      t.xb.update(woken.id, { min: 5000 });
      await t.tick(50);
      expect([...polls, woken].map(({ times }) => times.join())).to.eql(['0', '100', '200', '300']);
    });

    it('of the timeout alone lets the poller go on following init', async () => {
      const { id, times } = t.poll(hang, { onError() {} });
      t.xb.update(id, { timeout: 10 });
      t.xb.init({ min: 100 });
      await t.tick(112);
      t.xb.killAll();
      await t.tick(10);
      expect(times).to.eql([2, 112]);
    });

    it('derives the max of a lone min anew each time', async () => {
      const { id, times } = t.poll(undefined, { min: 100 });
      t.xb.update(id, { min: '2s', factor: 20 });
      await t.tick(22_000);
      t.xb.update(id, { min: 100 });
      await t.tick(2000);
      expect(gaps(times)).to.eql([2000, 20_000, 1000, 1000]);
    });

    it('refuses a bare number as ambiguous where do named another unit', async () => {
      const { id, times } = t.poll(undefined, { min: 10, max: 60, unit: 's' });
      for (const bare of [{ max: 30 }, { min: ' 5 ' }, { min: '1s', timeout: 30, group: 'a' }]) {
        expect(() => t.xb.update(id, bare)).to.throw(TypeError, 'ambiguous');
      }
      await t.tick(10_000);
      for (const clear of [
        { max: Infinity },
        { jitter: 0 },
        { max: 40, unit: 's' },
        { max: '15s' },
      ]) {
        t.xb.update(id, clear);
      }
      await t.tick(15_000);
      t.xb.init({ unit: 'seconds' });
      t.xb.update(id, { max: 12 });
      await t.tick(12_000);
      expect([gaps(times), t.xb.inspect(id).group]).to.eql([[10_000, 15_000, 12_000], undefined]);
    });

    it('with the values that a poller has changes nothing', async () => {
      const starts = [
        'wait',
        'spread',
        { delayMs: 200, dueInMs: 50_000 },
        { delayMs: 200, dueInMs: 0 },
      ];
      const rows = starts.flatMap((start) =>
        [
          { min: '1s', max: '8s', jitter: 1, group: 'a' },
          { min: 2, unit: 's', group: null },
        ].map((options) => ({ options, ...t.poll(undefined, { ...options, start }) })),
      );
      for (let i = 0; i < 30; i++) {
        t.xb.reset(rows[i % 4].id);
        const before = t.xb.list();
        for (const { id, options } of rows) t.xb.update(id, options);
        expect(t.xb.list()).to.eql(before);
        await t.tick(700);
      }
    });

    it('refuses bad options whole, and tells of an id that is not live', async () => {
      const { id, times } = t.poll();
      for (const bad of [{ max: 'soon' }, { max: 5 }, { start: 'now' }, { group: '' }]) {
        for (const each of [id, 'none'])
          expect(() => t.xb.update(each, { min: 9, ...bad })).to.throw('xb: ');
      }
      await t.tick(6);
      expect([times, t.xb.update('none', { min: 9 })]).to.eql([[2, 6], false]);
    });
  });

  it('backoff.wake goes again at once, and then waits min', async () => {
    const { times } = t.poll(({ wake }, call) => t.sleep(10).then(() => call < 3 && wake()), {
      min: 100,
    });
    await t.tick(250);
    expect(gaps(times).map((ms) => Math.floor(ms / 10))).to.eql([10, 1, 1, 11]);
  });

  describe('a wake in a call that fails', () => {
    const OPTIONS = { min: 1000, max: 60_000, start: 'now', onError() {} };
    const fail = () => expect.fail('down');
    for (const [how, act, timeout] of [
      ['throws', ({ wake }) => fail(wake())],
      ['rejects', async ({ wake }) => fail(wake())],
      ['times out', ({ wake }) => (wake(), t.sleep(20)), 10],
    ]) {
      it(`counts as a reset if the call ${how}`, async () => {
        const { times } = t.poll(act, { ...OPTIONS, timeout });
        await t.tick(59_900);
        expect(times).to.have.length(60);
      });
    }

    it("stands if it comes from outside, from onError or through an earlier call's backoff", async () => {
      let earlier;
      const failSecond = (act) => (backoff, call) =>
        call === 2 && t.sleep(10).then(() => fail(act?.(backoff)));
      const polls = [
        t.poll(
          failSecond(({ id }) => t.xb.wake(id)),
          OPTIONS,
        ),
        t.poll(failSecond(), { ...OPTIONS, onError: (_, { wake }) => wake() }),
        t.poll(
          (backoff, call) => ((earlier ??= backoff), failSecond(earlier.wake)(backoff, call)),
          OPTIONS,
        ),
      ];
      await t.tick(1020);
      for (const { times } of polls) expect(times[2]).to.be.within(1010, 1011);
    });
  });

  describe('reset in until', () => {
    async function timesOf(act, options) {
      const times = [];
      t.track(
        until((call) => void (times.push(t.clock.now), act(call)), { jitter: 0, ...options }),
      );
      await t.clock.runAllAsync();
      return times;
    }

    it('makes the next wait min, and gives no attempt back', async () => {
      const times = await timesOf(({ attempt, reset }) => attempt === 3 && reset(), {
        attempts: 5,
      });
      expect(gaps(times)).to.eql([0, 100, 200, 100, 200]);
    });

    it('cuts a wait that has begun', async () => {
      const act = ({ attempt, reset }) => attempt === 3 && t.clock.setTimeout(reset, 10);
      expect(gaps(await timesOf(act, { attempts: 4 }))).to.eql([0, 100, 200, 110]);
    });

    it("follows a server's interval with holdMs", async () => {
      const act = ({ reset, holdMs }) => reset(holdMs(150));
      expect(gaps(await timesOf(act, { attempts: 4 }))).to.eql([0, 150, 150, 150]);
    });
  });

  describe('a start from a snapshot', () => {
    it('goes on where the saved poller left off', async () => {
      const first = t.poll(undefined, { min: 100, max: 5000 });
      await t.tick(450);
      const start = JSON.parse(JSON.stringify(t.xb.inspect(first.id)));
      const second = t.poll(undefined, { min: 100, max: 5000, start });
      await t.tick(2650);
      expect([first.times.slice(2), second.times]).to.eql([
        [700, 1500, 3100],
        [700, 1500, 3100],
      ]);
    });

    it('is in milliseconds, and its delay is brought within the bounds', async () => {
      const start = { delayMs: '1', dueInMs: ' 50 ' };
      const { times } = t.poll(undefined, { unit: 's', min: 1, max: 60, start });
      await t.tick(2050);
      expect(times).to.eql([50, 2050]);
    });

    for (const hold of ['holdMs', 'holdGroupMs']) {
      it(`keeps what a running call has asked for with ${hold}`, async () => {
        t.poll((backoff) => (backoff[hold](5000), t.sleep(50)), { start: 'now', group: 'g' });
        await t.tick(20);
        const [start] = t.xb.list();
        expect(start).to.include({ state: 'running', dueInMs: 4980 });
        t.xb.killAll();
        const { times } = t.poll(undefined, { start });
        await t.tick(4980);
        expect(times).to.eql([5000]);
      });
    }

    for (const hold of ['holdMs', 'holdGroupMs']) {
      for (const steer of ['wake', 'reset', 'update', 'join']) {
        it(`restores ${hold} as a hold, which outranks ${steer}`, async () => {
          t.poll((backoff) => backoff[hold](3_600_000), { start: 'now', group: 'g' });
          await t.tick(1000);
          const [start] = JSON.parse(JSON.stringify(t.xb.list()));
          t.xb.killAll();
          const xb = createXb({ min: '1s', max: '1 min' });
          const times = [];
          const callback = ({ kill }) => kill(times.push(t.clock.now));
          const id = xb.do(callback, { start, group: 'g' });
          if (steer === 'join') xb.do(callback, { group: 'g' });
          else xb[steer](id, { max: '2s' });
          await t.tick(3_599_000);
          const newcomer = hold === 'holdMs' ? 2000 : 3_600_000;
          expect(times).to.eql(steer === 'join' ? [newcomer, 3_600_000] : [3_600_000]);
        });
      }
    }

    it("leaves a group's hold behind when it moves, and keeps its own", async () => {
      const saved = { delayMs: 400, dueInMs: 3_600_000, groupHeldMs: 3_600_000 };
      const polls = [0, 700].map((heldMs) =>
        t.poll(undefined, { start: { ...saved, heldMs }, group: 'g' }),
      );
      for (const { id } of polls) t.xb.update(id, { group: 'other' });
      await t.tick(700);
      expect(polls.map(({ times }) => times)).to.eql([[400], [700]]);
      await t.xb.close();
    });

    it("keeps a group's hold as its own if it has no group now", async () => {
      const { id, times } = t.poll(undefined, {
        start: { delayMs: 5, dueInMs: 500, groupHeldMs: '500' },
      });
      t.xb.wake(id);
      await t.tick(500);
      expect(times).to.eql([500]);
    });

    it('takes one that 2.0.0 saved', async () => {
      const start = JSON.parse(
        '{"id":"a","group":"g","state":"waiting","delayMs":400,"dueInMs":250,"runningMs":0,"calls":2,"failures":0}',
      );
      const { times } = t.poll(undefined, { start, group: start.group });
      await t.tick(1050);
      expect(times).to.eql([250, 1050]);
    });

    it('keeps its first wait through an update that gives no bound', async () => {
      const { id, times } = t.poll(undefined, { start: { delayMs: 200, dueInMs: 5000 } });
      t.xb.update(id, { timeout: 50, jitter: 0.5 });
      await t.tick(5000);
      expect(times).to.eql([5000]);
    });

    it('needs both numbers, and one poller', () => {
      expect(() => t.poll(undefined, { start: { delayMs: 5 } })).to.throw('start.dueInMs');
      expect(() => t.poll(undefined, { start: { delayMs: 0, dueInMs: 0 } })).to.throw(
        'start.delayMs',
      );
      expect(() => t.xb.init({ start: { delayMs: 5, dueInMs: 0 } })).to.throw('start must be');
    });
  });
});
