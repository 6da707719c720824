import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { runModule } from '../support/process.js';
import { eventually } from '../support/server.js';
import { useFleets } from './support/fleets.js';

/** `XB_CRASHES=100` makes the long run. */
const CRASHES = Number(process.env.XB_CRASHES ?? 6);
const IDS = Array.from({ length: 20 }, (_, index) => `feed:${index}`);

describe('A fleet of processes', () => {
  const t = useFleets();

  /** Every poller is stored once, is still called, and never ran in two live processes at once. */
  async function expectWhole(diedAt = new Map()) {
    const since = Date.now();
    await eventually(() =>
      IDS.every((id) => t.starts(id).filter(({ at }) => at > since).length > 1),
    );
    expect(await t.jobKeys()).to.have.length(IDS.length);
    for (const id of IDS) {
      const events = t.events.filter((each) => each.id === id).sort((a, b) => a.at - b.at);
      const overlaps = events.filter((event, index) => {
        const before = events[index - 1];
        return (
          event.event === 'start' &&
          before?.event === 'start' &&
          !(diedAt.get(before.pid) <= event.at)
        );
      });
      expect(overlaps).to.eql([]);
    }
  }

  it('makes one poller of an id that several start at once', async () => {
    const children = await Promise.all([1, 2, 3].map(() => t.spawn({ min: 20, max: 20 })));
    for (const id of IDS) for (const child of children) child.send(id);
    const answers = () => t.events.filter(({ event }) => event === 'did');
    await eventually(() => answers().length === 3 * IDS.length);
    expect(answers().flatMap(({ id, added }) => (added ? [id] : []))).to.have.members(IDS);
    t.events = t.events.filter(({ event }) => event !== 'did');
    await expectWhole();
  });

  it('keeps its delays when every worker restarts', async () => {
    const timing = { min: 100, max: 60_000, jitter: 0, start: 'now' };
    const children = await Promise.all([1, 2].map(() => t.spawn(timing)));
    await t.fleet(timing).do('a');
    await eventually(() => t.starts('a').length >= 4);
    await Promise.all(children.map((child) => t.stop(child, 'SIGTERM')));
    expect(children.map(({ exitCode }) => exitCode)).to.eql([0, 0]);
    const count = t.starts('a').length + 1;
    await t.spawn(timing);
    await eventually(() => t.starts('a').length >= count);
    const [before, after] = t.starts('a').slice(count - 2);
    expect(after.attempt).to.equal(count);
    expect(after.at - before.at).to.be.at.least(100 * 2 ** (count - 2));
  });

  it(`loses and doubles no poller through ${CRASHES} crashes`, async () => {
    const timing = { min: 5, max: 20, groups: { rate: 50 } };
    const fleet = t.fleet(timing);
    const groups = [undefined, 'one', 'two'];
    await Promise.all(IDS.map((id, index) => fleet.do(id, 30, { group: groups[index % 3] })));
    const updates = {};
    await t.spawn(timing);
    const diedAt = new Map();
    for (let crash = 0; crash < CRASHES; crash++) {
      const child = await t.spawn(timing);
      await eventually(() => t.events.some(({ pid }) => pid === child.pid));
      const id = IDS[crash % IDS.length];
      updates[id] = { data: 31 + crash / 100, group: groups[(crash + 1) % 3] ?? null };
      await fleet.update(id, { ...updates[id], max: 10 + (crash % 20) });
      await sleep((crash * 7) % 50);
      diedAt.set(child.pid, Date.now());
      await t.stop(child, 'SIGKILL');
    }
    await expectWhole(diedAt);
    for (const id of IDS) {
      const starts = t.starts(id).sort((a, b) => a.at - b.at);
      const attempts = starts.map(({ attempt }) => attempt);
      expect(attempts).to.eql(attempts.toSorted((a, b) => a - b));
      // Each call saves a count, so one that was lost or stored twice would show.
      expect(starts.map(({ saved }) => saved + 1)).to.eql(attempts);
      if (!updates[id]) continue;
      const { group = null } = await fleet.inspect(id);
      expect({ data: starts.at(-1).data, group }).to.eql(updates[id]);
    }
  }).timeout(60_000 + CRASHES * 5000);

  it('takes over one poller from crash after crash, with its delay', async () => {
    const fleet = t.fleet({ start: 'wait', min: 70, max: 70 });
    await fleet.do('a', 60_000);
    for (let crashes = 1; crashes <= 4; crashes++) {
      const child = await t.spawn();
      await eventually(() => t.starts('a').length === crashes);
      await t.stop(child, 'SIGKILL');
    }
    expect((await fleet.inspect('a')).delayMs).to.equal(70);
  });

  for (const signal of ['SIGTERM', 'SIGKILL']) {
    it(`goes on after Redis is restarted by ${signal}, and completes a command made meanwhile`, async () => {
      const timing = { min: 20, max: 50 };
      const fleet = t.fleet(timing);
      await Promise.all(IDS.slice(1).map((id) => fleet.do(id, 10)));
      await Promise.all([1, 2].map(() => t.spawn(timing)));
      await eventually(() => t.events.length > 100);
      await t.redis.stop(signal);
      expect((await eventually(() => t.errors[0])).message).to.match(/ECONN/);
      const meanwhile = fleet.do(IDS[0], 10);
      await t.redis.start();
      expect(await meanwhile).to.equal(true);
      await expectWhole();
    });
  }

  it('fails a command clearly when Redis stays away', async () => {
    const connection = t.client.duplicate();
    const closed = t.fleet({ connection });
    await closed.do('a');
    await connection.quit();
    await t.redis.stop();
    const answers = await Promise.all(
      [t.fleet(), closed].map((fleet) => fleet.do('a').catch(String)),
    );
    expect(answers[0]).to.match(/no connection to Redis.*ECONNREFUSED/);
    expect(answers[1]).to.match(/no connection to Redis for 10 s$/);
    expect(t.errors[0].code).to.equal('ECONNREFUSED');
  });

  it('works again soon after Redis was away for 20 s', async () => {
    const fleet = t.fleet({ start: 'now' });
    const called = [];
    fleet.work(({ id }) => called.push(id));
    await fleet.inspect('a');
    await t.redis.stop();
    await sleep(20_000);
    await t.redis.start();
    // A command gives up after 10 s, and BullMQ by itself would reconnect after 18.
    expect(await fleet.do('a')).to.equal(true);
    await eventually(() => called.length, 10_000);
  });

  it('does not blame Redis for a blocked event loop', async () => {
    const connected = t.fleet();
    await connected.do('a');
    const answers = Promise.all([connected.wake('a'), t.fleet().wake('a')]);
    await new Promise(setImmediate);
    const more = connected.reset('a');
    await Promise.resolve();
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10_500);
    expect([await answers, await more]).to.eql([[true, true], true]);
  });

  it('fails a command clearly, and closes, when Redis is frozen', async () => {
    const fleet = t.fleet();
    fleet.work(() => {});
    await fleet.do('a');
    t.redis.signal('SIGSTOP');
    const [answer] = await Promise.all([fleet.wake('a').catch(String), fleet.close()]);
    t.redis.signal('SIGCONT');
    expect(answer).to.include('no answer from Redis');
  });

  for (const when of ['from the start', 'during a call']) {
    it(`closes and lets the process end when Redis is away ${when}`, async () => {
      if (when === 'from the start') await t.redis.stop();
      const printed = runModule(`
        import { setTimeout as sleep } from 'node:timers/promises';
        import { createFleet } from 'xb/bullmq';
        let lost;
        const loss = new Promise((resolve) => (lost = resolve));
        const fleet = createFleet('test', { connection: ${JSON.stringify(t.connection)}, onError: lost });
        fleet.work(() => loss.then(() => sleep(300)).then(() => console.log('ended')));
        await loss;
        await fleet.close();
        console.log('closed');`);
      if (when === 'during a call') {
        const fleet = t.fleet({ start: 'now' });
        await fleet.do('a');
        await eventually(async () => (await fleet.inspect('a')).state === 'running');
        await t.redis.stop();
      }
      expect(await printed).to.equal(when === 'during a call' ? 'ended\nclosed' : 'closed');
    });
  }
});
