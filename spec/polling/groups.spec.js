import { expect } from 'chai';
import sinon from 'sinon';
import { gaps, hang, onBothTimers } from '../support/clocks.js';

onBothTimers('Limits', (t) => {
  let calls;
  beforeEach(() => (calls = []));

  /** Starts pollers that are due at once and make one call. An id's first letter is its group, or `_` for none. */
  function start(ids, takesMs = 0, act) {
    for (const id of ids.split(' ')) {
      const callback = (backoff) => {
        calls.push(`${id}@${t.clock.now}`);
        act?.(backoff);
        return takesMs ? t.sleep(takesMs).then(backoff.kill) : backoff.kill();
      };
      t.xb.do(callback, { id, group: id[0] === '_' ? undefined : id[0], start: 'now' });
    }
  }
  async function callsBy(ms) {
    await t.tick(ms - t.clock.now);
    return calls.splice(0).join(' ');
  }

  describe('rate', () => {
    it('spaces starts evenly, whatever the unit, with no burst after a quiet time', async () => {
      t.xb.init({ rate: '0.2', unit: 's' });
      start('_1 _2 _3');
      expect(await callsBy(60_000)).to.equal('_1@0 _2@5000 _3@10000');
      start('_4 _5');
      expect(await callsBy(70_000)).to.equal('_4@60000 _5@65000');
    });

    for (const rate of [30, 700, 5000]) {
      it(`of ${rate} is reached and never passed, though timers are coarser`, async () => {
        t.xb.init({ rate, min: 1, max: 1 });
        const polls = Array.from({ length: 30 }, () => t.poll());
        await t.tick(2500);
        const times = polls.flatMap((each) => each.times).toSorted((a, b) => a - b);
        expect(times.length).to.be.above(0.99 * 2.5 * rate);
        const seconds = times.slice(rate).map((time, index) => time - times[index]);
        expect(Math.min(...seconds)).to.be.at.least(1000);
        expect(Math.max(...gaps(times))).to.be.at.most(1000 / rate + 3);
      });
    }

    it('follows init at once', async () => {
      t.xb.init({ rate: 0.001 });
      start('_1 _2 _3 _4');
      await t.tick(50);
      t.xb.init({ rate: 10 });
      await t.tick(70);
      t.xb.init({ rate: Infinity });
      expect(await callsBy(120)).to.equal('_1@0 _2@100 _3@120 _4@120');
    });

    it('lets a wake go ahead, but not past it', async () => {
      t.xb.init({ rate: 10 });
      start('_1 _2 _3');
      await t.tick(10);
      t.xb.wake('_3');
      expect(await callsBy(200)).to.equal('_1@0 _3@100 _2@200');
    });
  });

  describe('of groups', () => {
    it('apply to each for itself, and to no poller without one', async () => {
      t.xb.init({ groups: { concurrency: 2, rate: 20 } });
      start('a1 a2 a3 b1 _1 _2 _3', 200);
      expect(await callsBy(400)).to.equal('a1@0 b1@0 _1@0 _2@0 _3@0 a2@50 a3@200');
    });

    it('come from a function of the name, and follow init', async () => {
      t.xb.init({ groups: (name) => (name === 'a' ? { concurrency: '1' } : undefined) });
      start('a1 a2 a3 b1 b2', 100);
      await t.tick(50);
      t.xb.init({ groups: {} });
      expect(await callsBy(150)).to.equal('a1@0 b1@0 b2@0 a2@50 a3@50');
    });

    it('take no slot of the registry from another group, and groups take turns', async () => {
      t.xb.init({ concurrency: 2, groups: (name) => ({ concurrency: name === 's' ? 1 : 9 }) });
      start('s1 s2 s3', 1000);
      start('a1 a2 a3 b1 b2 _1', 100);
      expect(await callsBy(600)).to.equal('s1@0 a1@0 a2@100 b1@200 _1@300 a3@400 b2@500');
      expect(await callsBy(3000)).to.equal('s2@1000 s3@2000');
    });

    it("let a wake go ahead in the group's line and in the registry's", async () => {
      t.xb.init({ concurrency: 1 });
      start('_1 _2 a1 a2', 100);
      await t.tick(10);
      t.xb.wake('a2');
      expect(await callsBy(400)).to.equal('_1@0 a2@100 _2@200 a1@300');
    });

    it('are asked for once, by a function that may start a poller in that very group', async () => {
      t.xb.init({ groups: () => (start('a1', 100), { concurrency: 1 }) });
      start('a2', 100);
      expect(await callsBy(200)).to.equal('a1@0 a2@100');
    });

    it('forget a group whose first poller is refused', () => {
      t.poll(undefined, { id: 'a1' });
      expect(() => start('a1')).to.throw('unique');
      t.xb.init({ groups: (name) => expect.fail(name) });
    });

    it('keep their spacing and their running calls after the last poller has gone', async () => {
      t.xb.init({ groups: (name) => (name === 'a' ? { rate: 10 } : { concurrency: 1 }) });
      start('a1');
      start('b1', 50, ({ kill }) => kill());
      await t.tick(10);
      start('a2 b2');
      expect(await callsBy(200)).to.equal('a1@0 b1@0 b2@50 a2@100');
    });

    it('are refused if bad, and then nothing changes', async () => {
      t.xb.init({ groups: (name) => ({ concurrency: name === 'x' ? 0 : 1 }) });
      start('a1 a2', 100);
      expect(() => start('x1')).to.throw(RangeError, 'concurrency must be');
      for (const groups of [
        5,
        { rate: 0 },
        { min: 5 },
        async () => ({}),
        () => ({ rate: 'fast' }),
      ]) {
        expect(() => t.xb.init({ concurrency: 9, groups })).to.throw('xb: ');
      }
      for (const group of ['', 5])
        expect(() => t.xb.do(hang, { group })).to.throw(TypeError, 'group');
      expect(t.xb.list().map(({ id, group }) => `${id} in ${group}`)).to.eql([
        'a1 in a',
        'a2 in a',
      ]);
      expect(await callsBy(200)).to.equal('a1@0 a2@100');
    });
  });

  describe('holdGroupMs', () => {
    it('holds the waiting, the queued, the woken and newcomers, and no other group', async () => {
      t.xb.init({ groups: { concurrency: 1 } });
      const waiting = t.poll(({ kill }) => kill(), { group: 'a', min: 200 });
      start('a1', 10, ({ holdGroupMs }) => t.sleep(5).then(() => holdGroupMs(' 995 ')));
      start('a2');
      await t.tick(100);
      start('a3 b1 _1');
      t.xb.wake('a3');
      expect([waiting.id, 'a2'].map((id) => t.xb.inspect(id).dueInMs)).to.eql([900, 900]);
      expect((await callsBy(1001)).replaceAll('1001', '1000').split(' ').toSorted()).to.eql(
        '_1@100 a1@0 a2@1000 a3@1000 b1@100'.split(' '),
      );
      expect(waiting.times).to.eql([1000]);
    });

    it('spreads the calls that it put off, and is part of the wait that is reported', async () => {
      const options = { group: 'a', min: 1000, max: 8000, jitter: 0.5 };
      const crowd = Array.from({ length: 200 }, () => t.poll(({ kill }) => kill(), options));
      let waitMs;
      const onCall = (report) => (waitMs ??= report.waitMs);
      const holder = t.poll(
        ({ holdGroupMs, kill }, call) => (call > 1 ? kill() : holdGroupMs(10_000)),
        {
          ...options,
          start: 'now',
          onCall,
        },
      );
      await t.tick(11_000);
      const times = crowd.map((each) => each.times[0]);
      expect(Math.min(...times)).to.be.within(10_000, 10_050);
      expect(Math.max(...times)).to.be.within(10_450, 10_500);
      expect(holder.times).to.eql([0, waitMs]);
    });

    it('starves nobody, though it is renewed at every call', async () => {
      const renew = ({ holdGroupMs }) => holdGroupMs(1000);
      t.poll(renew, { group: 'a', min: 10, max: 10 });
      const patient = t.poll(renew, { group: 'a', min: 500, max: 1e5, jitter: 1 });
      await t.tick(3010);
      t.xb.killAll();
      await t.tick(1000);
      expect(patient.times).to.have.length(1);
    });

    it('outlasts its pollers, and works from a killed one', async () => {
      let hold;
      start('a1', 0, ({ holdGroupMs }) => (hold = holdGroupMs));
      await t.tick(10);
      hold(500);
      hold(100);
      expect(() => hold('soon')).to.throw(TypeError, 'holdGroupMs');
      await t.tick(200);
      start('a2');
      expect(await callsBy(600)).to.equal('a1@0 a2@510');
    });

    it('is holdMs without a group', async () => {
      const [held, other] = [t.poll(({ holdGroupMs }) => holdGroupMs(50)), t.poll()];
      await t.tick(52);
      expect([held.times, other.times]).to.eql([
        [2, 52],
        [2, 6, 14, 30],
      ]);
    });
  });

  describe('update', () => {
    it('moves a waiting or queued poller to another group, or out of any', async () => {
      t.xb.init({ groups: { concurrency: 1 } });
      start('a1 a2 a3 a4 b1', 100);
      t.xb.update('a2', { group: 'b' });
      await t.tick(10);
      t.xb.update('a4', { group: null });
      expect(t.xb.list().map(({ group }) => group)).to.eql(['a', 'b', 'a', undefined, 'b']);
      expect(await callsBy(200)).to.equal('a1@0 b1@0 a4@10 a3@100 a2@100');
    });

    it('lets a running call keep its slot and hold its old group, and overlaps nothing', async () => {
      t.xb.init({ groups: { concurrency: 1 } });
      const groups = [];
      const { id, times } = t.poll(
        ({ holdGroupMs, kill }, call) =>
          call > 1 ? kill() : t.sleep(100).then(() => holdGroupMs(50)),
        { group: 'a', start: 'now', min: 10, onCall: ({ group }) => groups.push(group) },
      );
      start('a1');
      await t.tick(10);
      t.xb.update(id, { group: 'b' });
      start('b1');
      expect([await callsBy(200), times, groups]).to.eql(['b1@10 a1@150', [0, 110], ['a', 'b']]);
    });

    for (const [from, to] of [
      ['a', 'b'],
      ['a', null],
      [null, 'b'],
    ]) {
      it(`lets a call in ${from} hold only that, though it has ended and the poller is in ${to}`, async () => {
        const { id } = t.poll(({ holdGroupMs }) => t.sleep(100).then(() => holdGroupMs(5000)), {
          group: from,
          start: 'now',
          min: 1000,
          timeout: 50,
          onError() {},
        });
        const [a, b] = ['a', 'b'].map((group) => t.poll(undefined, { group, min: 1000 }).id);
        await t.tick(10);
        t.xb.update(id, { group: to });
        await t.tick(90);
        const held = [
          t.xb.inspect(a).groupHeldMs,
          t.xb.inspect(b).groupHeldMs,
          t.xb.inspect(id).heldMs,
        ];
        expect(held).to.eql(from ? [5000, 0, 0] : [0, 0, 5000]);
        await t.xb.close();
      });
    }

    it("frees a poller from its old group's hold, keeps its own, and puts it in the new one's", async () => {
      const once = (group) => t.poll(({ kill }) => kill(), { group, min: 100 });
      const [plain, woken, joining] = [once('a'), once('a'), once('b')];
      const own = t.poll(({ holdMs, kill }, call) => (call > 1 ? kill() : holdMs(300)), {
        group: 'a',
        start: 'now',
      });
      start('a1', 0, ({ holdGroupMs }) => holdGroupMs(1000));
      await t.tick(200);
      t.xb.wake(woken.id);
      for (const { id } of [plain, woken, own]) t.xb.update(id, { group: 'b' });
      const late = once('b');
      t.xb.update(late.id, { group: 'a' });
      await t.tick(800);
      const times = [plain, woken, own, joining, late].map((each) => each.times.join());
      expect(times).to.eql(['200', '200', '0,300', '100', '1000']);
    });

    it('gives a poller that leaves a held group the very time that it had', async () => {
      const starts = ['now', 'spread', 'wait', { delayMs: 1000, dueInMs: 9000 }];
      const add = (start, group) => t.poll(undefined, { start, group, min: 1000, jitter: 0.5 }).id;
      start('a1', 0, ({ holdGroupMs }) => holdGroupMs(5000));
      await t.tick(0);
      sinon.stub(Math, 'random').returns(0.5);
      const [moved, free] = ['a', 'b'].map((group) => starts.map((each) => add(each, group)));
      for (const id of moved) t.xb.update(id, { group: 'b' });
      const dueIn = (ids) => ids.map((id) => t.xb.inspect(id).dueInMs);
      expect(dueIn(moved)).to.eql(dueIn(free)).and.eql([0, 500, 1250, 9000]);
      await t.xb.close();
    });

    it("changes nothing if the new group's limits are bad", async () => {
      t.xb.init({ groups: (name) => ({ rate: name === 'x' ? 0 : 1 }) });
      const { id } = t.poll(undefined, { group: 'a' });
      const before = t.xb.inspect(id);
      expect(() => t.xb.update(id, { group: 'x', min: 500 })).to.throw('rate must be');
      expect(t.xb.inspect(id)).to.eql(before);
    });
  });
});
