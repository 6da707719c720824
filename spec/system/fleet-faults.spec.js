import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { Redis } from 'ioredis';
import sinon from 'sinon';
import { runModule } from '../support/process.js';
import { eventually, freePort } from '../support/server.js';
import { startProxy, startRedis } from './support/daemon.js';
import {
  expectLeft,
  idsOf,
  makeGate,
  QUICK_TAKEOVER,
  rested,
  useFleets,
} from './support/fleets.js';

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
      const events = t.events
        .filter((each) => each.id === id && each.at)
        .sort((a, b) => a.at - b.at);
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
      // A takeover that counts as a failure is an attempt that saves nothing.
      const failures = t.events.filter((each) => each.event === 'error' && each.id === id).length;
      const unsaved = starts.map(({ attempt, saved }) => attempt - 1 - saved);
      expect(unsaved).to.eql(unsaved.toSorted((a, b) => a - b));
      expect([unsaved[0] >= 0, unsaved.at(-1) <= failures]).to.eql([true, true]);
      if (!updates[id]) continue;
      const { group = null } = await fleet.inspect(id);
      expect({ data: starts.at(-1).data, group }).to.eql(updates[id]);
    }
  }).timeout(60_000 + CRASHES * 5000);

  it('repeats a call after one takeover, and counts each further one in a row as a failure', async () => {
    const timing = { start: 'now', min: 70, max: 70 };
    const fleet = t.fleet(timing);
    async function crash() {
      const [calls, child] = [t.starts('a').length, await t.spawn(timing)];
      await eventually(() => t.starts('a').length > calls);
      await t.stop(child, 'SIGKILL');
      return t.starts('a').at(-1).attempt;
    }
    await fleet.do('a', 60_000);
    expect([await crash(), await crash(), await crash(), await crash()]).to.eql([1, 1, 2, 3]);
    expect(await fleet.inspect('a')).to.include({ failures: 2, delayMs: 70 });
    const errors = () => t.events.filter(({ event }) => event === 'error');
    expect(
      errors()
        .map(({ id, text }) => id + text)
        .join(),
    ).to.match(/^(aError: xb: the worker died[^:]*){2}$/);

    // A call that ends breaks the row.
    const healthy = t.fleet({ ...timing, onError() {} });
    await new Promise((resolve) => healthy.work(resolve, { worker: QUICK_TAKEOVER }));
    await healthy.close();
    expect(await crash()).to.equal(await crash());
    expect([errors().length, (await fleet.inspect('a')).failures]).to.eql([2, 0]);
  });

  it('gets the other pollers through while one crashes every worker, even at a fixed interval', async () => {
    const timing = { start: 'now', min: 50, max: 50, jitter: 0 };
    const [fleet, healthy] = [t.fleet(timing), idsOf(5)];
    await fleet.do('poison', 'crash');
    for (const id of healthy) await fleet.do(id, 100);
    const hasEnded = (id) => t.events.some((each) => each.id === id && each.event === 'end');
    let child;
    await eventually(async () => {
      if (!child || child.signalCode) child = await t.spawn(timing);
      return healthy.every(hasEnded) && (await fleet.inspect('poison')).failures;
    }, 50_000);
    expect((await fleet.inspect('poison')).lastError.message).to.include('worker died');
  });

  it('scatters pollers that were taken over together, by a time that doubles up to a minute', async () => {
    const fleet = t.fleet({ start: 'now', min: '1h', jitter: 0 });
    const widths = { 0: 1000, 3: 8000, 30: 60_000 };
    const idsAfter = (failures) => idsOf(60).map((id) => `${failures}.${id}`);
    for (const failures of Object.keys(widths)) {
      for (const id of idsAfter(failures)) {
        await fleet.do(id);
        const data = JSON.stringify({ ...(await t.entry(id)), failures: +failures, stalls: 0 });
        await t.client.hset(`bull:test:xb-${id}`, { data, stc: 2 });
      }
    }
    fleet.work(() => {});
    await eventually(() => t.errors.length === 180).then(() => fleet.close());
    for (const [failures, width] of Object.entries(widths)) {
      const entries = await Promise.all(idsAfter(failures).map(t.entry));
      const extras = entries.map(({ due, since }) => (due - since[0] - 3_600_000) / width);
      expect(Math.min(...extras)).to.be.within(0, 0.3);
      expect(Math.max(...extras)).to.be.within(0.7, 1);
    }
  });

  it('stores a hold when it is asked for, so that it outlives its worker', async () => {
    const [fleet, began] = [t.fleet({ start: 'now' }), Date.now()];
    const child = await t.spawn();
    await fleet.do('a', 'hold');
    const running = await eventually(() => fleet.inspect('a').then((now) => now.heldMs && now));
    expect(running.state).to.equal('running');
    await t.stop(child, 'SIGKILL');
    await t.spawn();
    await eventually(() => t.client.zscore('bull:test:delayed', 'xb-a'));
    expectLeft((await fleet.inspect('a')).heldMs, 300_000, began);
    expect(t.starts('a')).to.have.length(1);
  });

  for (const kind of ['options', 'a URL', 'a client']) {
    it(`goes on after a failover that leaves connections on the old primary, given ${kind}`, async () => {
      const [replica, proxy] = [await startRedis(), await startProxy(t.redis.port)];
      const promoted = new Redis(replica.port, '127.0.0.1');
      const clients = [promoted];
      function connect() {
        if (kind === 'options') return proxy.connection;
        if (kind === 'a URL') return `redis://127.0.0.1:${proxy.connection.port}`;
        clients.push(new Redis({ ...proxy.connection, maxRetriesPerRequest: null }));
        return clients.at(-1);
      }
      const timing = { start: 'now', min: 20, max: 20 };
      const fleets = ['test', 'test', 'idle'].map((name) =>
        t.fleet({ ...timing, connection: connect() }, name),
      );
      const [busy, steering, idle] = fleets;
      try {
        await promoted.replicaof('127.0.0.1', t.redis.port);
        const [gate, calls] = [makeGate(), []];
        // With no takeover, a poller goes on only if its result reaches the new primary.
        const worker = { skipStalledCheck: true };
        busy.work(({ id }) => (calls.push(id), gate.pass()), { worker });
        idle.work(({ id }) => calls.push(id), { worker });
        for (const id of IDS) await steering.do(id);
        await eventually(() => calls.length === IDS.length);
        await idle.do('first', null, { min: '1h' }).then(() => rested(idle, 'first', 1));
        await t.client.set('last', 1);
        await eventually(() => promoted.get('last').catch(() => false));

        await promoted.replicaof('NO', 'ONE');
        // The old primary follows a server that is not there, so its data goes out of date.
        await t.client.replicaof('127.0.0.1', await freePort());
        gate.open();
        await eventually(() => /READONLY|UNBLOCKED/.test(t.errors.join()));
        proxy.target = replica.port;
        const direct = (name) =>
          t.fleet({ connection: { ...t.connection, port: replica.port } }, name);
        fleets.push(direct('test'), direct('idle'));
        await fleets[3].do('new', null, { start: 'wait', min: '1h' });
        await fleets[4].wake('first');
        expect(await steering.kill('new')).to.equal(true);
        await eventually(() => [...IDS, 'first'].every((id) => calls.lastIndexOf(id) > IDS.length));
      } finally {
        await Promise.all(fleets.map((fleet) => fleet.close({ deadline: '1s' })));
        for (const client of clients) client.disconnect();
        proxy.stop();
        await replica.stop('SIGKILL');
      }
    });
  }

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

  it('fails commands clearly while Redis stays away, and then keeps the holds asked for meanwhile', async () => {
    const sent = sinon.spy(Redis.prototype, 'sendCommand');
    const [proxy, gate, began] = [await startProxy(t.redis.port), makeGate(), Date.now()];
    const timing = { start: 'now', min: 20, max: 20 };
    const holder = t.fleet({ ...timing, connection: proxy.connection });
    holder.work((backoff) => gate.pass().then(() => backoff[backoff.id](300_000)), {
      concurrency: 2,
      worker: QUICK_TAKEOVER,
    });
    await holder.do('holdMs');
    await holder.do('holdGroupMs', null, { group: 'g' });
    await eventually(async () => (await t.client.llen('bull:test:active')) === 2);
    const [other, calls] = [t.fleet(timing), []];
    other.work(({ id }) => calls.push(id), { worker: QUICK_TAKEOVER });
    await Promise.all([other.do('member', null, { group: 'g' }), other.do('free')]);
    await eventually(() => calls.includes('member'));
    const { retryStrategy } = sent.thisValues.find(
      ({ options }) => options.port !== t.redis.port,
    ).options;
    expect(retryStrategy(1000), 'the pause before a try to reconnect').to.equal(1000);
    sent.restore();

    const connection = t.client.duplicate();
    const closed = t.fleet({ connection });
    await closed.inspect('a');
    await connection.quit();
    await t.redis.stop();
    proxy.target = undefined;
    await eventually(() => t.errors.length);
    gate.open();
    // The holds' first tries fail before these do.
    await new Promise(setImmediate);
    const answers = await Promise.all(
      [other, closed, holder].map((fleet) => fleet.do('a').catch(String)),
    );
    expect(answers[0]).to.match(/no connection to Redis.*ECONNREFUSED/);
    expect(answers[1]).to.match(/no connection to Redis for 10 s$/);

    calls.length = 0;
    await t.redis.start();
    // The worker that has the holds is the last to find Redis again.
    await other.inspect('free');
    proxy.target = t.redis.port;
    await eventually(() => calls.length > 10);
    expect(new Set(calls)).to.eql(new Set(['free']));
    expectLeft((await other.inspect('member')).groupHeldMs, 300_000, began);
    expectLeft((await other.inspect('holdMs')).heldMs, 300_000, began);
    await holder.close().then(proxy.stop);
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
    // Silence is counted by an interval, which this makes ten times as quick.
    const { setInterval } = globalThis;
    sinon.replace(globalThis, 'setInterval', (tick, ms) =>
      setInterval(() => idsOf(10).forEach(tick), ms),
    );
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

  for (const signal of ['SIGKILL', 'SIGSTOP']) {
    it(`lets the process end if it closes while an idle worker reconnects, after a ${signal}`, async () => {
      const stopped = join(t.redis.folder, 'stopped');
      const printed = runModule(`
        import { existsSync } from 'node:fs';
        import { setTimeout as sleep } from 'node:timers/promises';
        import { createFleet } from 'xb/bullmq';
        const fleet = createFleet('test', { connection: ${JSON.stringify(t.connection)}, onError() {} });
        fleet.work(() => {}, { worker: { drainDelay: 1 } });
        while (!existsSync(${JSON.stringify(stopped)})) await sleep(20);
        // BullMQ gives up on a wait for jobs a second after it should have ended, and reconnects.
        await sleep(2500);
        console.log(await fleet.close({ deadline: 0 }));`);
      await eventually(async () => (await t.client.client('LIST')).includes('cmd=bzpopmin'));
      await (signal === 'SIGKILL' ? t.redis.stop(signal) : t.redis.signal(signal));
      writeFileSync(stopped, '');
      expect(await printed.finally(() => t.redis.signal('SIGCONT'))).to.equal('0');
    });
  }

  it('stores the result of a call that ends in an outage, though it is closing', async () => {
    const [fleet, gate] = [t.fleet({ start: 'now', min: 1 }), makeGate()];
    fleet.work(({ save }) => gate.pass().then(() => save('cursor')));
    await fleet.do('a').then(() => gate.reached);
    await t.redis.stop();
    await eventually(() => t.errors.length);
    const closing = fleet.close({ deadline: '20s' });
    gate.open();
    await t.redis.start();
    expect(await closing).to.equal(0);
    expect(await t.entry('a')).to.include({ saved: 'cursor', calls: 1 });
    expect(await t.client.llen('bull:test:active'), 'jobs that it kept').to.equal(0);
  });

  it('goes on over new connections when the open ones fall silent', async () => {
    const proxy = await startProxy(t.redis.port);
    const fleet = t.fleet({ connection: proxy.connection, start: 'now', min: 20, max: 20 });
    const [gate, calls] = [makeGate(), []];
    fleet.work(({ id }) => calls.push(id) === 1 && gate.pass(), {
      worker: { skipStalledCheck: true },
    });
    await fleet.do('a').then(() => gate.reached);
    proxy.mute();
    const unanswered = fleet.inspect('a').catch(String);
    await t.fleet({ start: 'now' }).do('b');
    await eventually(() => calls.includes('b'), 45_000);
    expect(await unanswered).to.include('no answer from Redis');
    gate.open();
    expect(await eventually(() => fleet.kill('a').catch(() => false))).to.equal(true);
    expect(t.errors.join()).to.include('Socket timeout');
    await fleet.close().then(proxy.stop);
  });
});
