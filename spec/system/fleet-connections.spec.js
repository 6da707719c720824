import { expect } from 'chai';
import { Cluster, Redis } from 'ioredis';
import sinon from 'sinon';
import { CallBackoff } from '../../lib/call/arguments.js';
import { exampleUnder } from '../support/docs.js';
import { eventually } from '../support/server.js';
import { startCluster } from './support/daemon.js';
import { idsOf, listAll, makeGate, QUICK_TAKEOVER, rested, useFleets } from './support/fleets.js';

describe("A fleet's connection and worker options", () => {
  const t = useFleets();
  const urlWith = (query) => `redis://127.0.0.1:${t.redis.port}?${query}`;

  async function expectPolling(fleet, options) {
    let calls = 0;
    fleet.work(() => calls++, options);
    expect(await fleet.do('a')).to.equal(true);
    await eventually(() => calls >= 3);
    expect(await fleet.update('a', { group: 'host' })).to.equal(true);
    await eventually(() => calls >= 6);
    expect((await listAll(fleet)).map(({ id, group }) => [id, group])).to.eql([['a', 'host']]);
    for (const command of [fleet.reset, fleet.wake, fleet.kill])
      expect(await command('a')).to.equal(true);
    await fleet.close();
    expect(t.errors).to.eql([]);
  }

  /** Both a fleet and a worker take a connection. */
  function expectRefused(connection, message) {
    expect(() => t.fleet({ connection })).to.throw(TypeError, message);
    expect(() => t.fleet().work(() => {}, { worker: { connection } })).to.throw(TypeError, message);
  }

  it('work on a Cluster, where a name without braces is refused', async () => {
    const cluster = await startCluster(3);
    const connection = new Cluster(cluster.addresses);
    try {
      for (const name of ['feeds', '{}feeds', 'feeds{'])
        expect(() => t.fleet({ connection }, name)).to.throw(RangeError, 'write "{feeds}"');
      expect(() => t.fleet().work(() => {}, { worker: { connection } })).to.throw('"{test}"');
      // Each of these lives on another node.
      for (const name of ['{a}', '{b}', 'my-{c}'])
        await expectPolling(t.fleet({ connection, min: 5, max: 5, groups: { rate: 50 } }, name));
    } finally {
      connection.disconnect();
      await cluster.stop();
    }
  });

  it("read from the primary, though a Cluster's client scales reads to a replica that lags", async () => {
    const cluster = await startCluster(1, 1);
    const [primary, replica] = cluster.nodes.map(({ client }) => client);
    // Clients are told of a replica only once it has copied something.
    await eventually(async () => {
      await primary.incr('count');
      return (await primary.cluster('SLOTS'))[0].length === 4;
    });
    const connection = new Cluster(cluster.addresses, { scaleReads: 'slave' });
    try {
      await replica.client('PAUSE', 60_000, 'WRITE');
      const fleet = t.fleet({ connection, min: '1h', start: 'now' }, '{test}');
      fleet.work(({ holdGroupMs }) => holdGroupMs(60_000));
      await fleet.do('a', 1, { group: 'g' });
      expect((await rested(fleet, 'a', 1)).groupHeldMs).to.be.above(0);
      expect(await connection.exists('bull:{test}:xb-a'), 'on the replica').to.equal(0);
      expect(await fleet.update('a', { data: 2 })).to.equal(true);
      for (const command of [fleet.reset, fleet.wake, fleet.kill])
        expect(await command('a')).to.equal(true);
      expect(await primary.exists('bull:{test}:xb-a')).to.equal(0);

      await primary.acl('SETUSER', 'default', '-info');
      expect(await listAll(fleet).catch(String)).to.include('the right to INFO');
      await fleet.close();
    } finally {
      connection.disconnect();
      await cluster.stop();
    }
  });

  for (const [key, value] of Object.entries({ keyPrefix: 'a', stringNumbers: true })) {
    it(`refuse ${key}, wherever it is given`, () => {
      const options = { ...t.connection, [key]: value, lazyConnect: true };
      const url = urlWith(`${key}=${value}`);
      const cluster = new Cluster([t.connection], { lazyConnect: true, redisOptions: options });
      for (const connection of [options, url, { url }, t.client.duplicate(options), cluster])
        expectRefused(connection, key);
    });
  }

  it('refuse what BullMQ would mistake for options', () => {
    // Each has the address of this spec's Redis, so that a failure dials nothing else.
    const standIn = (object) => Object.assign(object, t.connection);
    expectRefused(standIn({ connect() {}, duplicate() {}, send() {} }), 'createBunRedisClient');
    expectRefused(standIn({ close() {}, customCommand() {} }), 'createValkeyGlideClient');
    for (const other of [Promise.resolve(), [t.connection], new Map()])
      expectRefused(standIn(other), 'must be an object');
  });

  it('take a URL object among the options, and a scheme in capitals', async () => {
    for (const url of [new URL(urlWith('db=1')), urlWith('db=2').replace('redis', 'REDIS')])
      await expectPolling(t.fleet({ connection: { ...t.connection, url }, min: 5, max: 5 }));
    expect(await t.client.info('keyspace')).to.match(/db1:.*db2:/s);
  });

  it('take undefined for the default, and numbers in strings', async () => {
    const connection = { ...t.connection, retryStrategy: undefined };
    const unset = { lockDuration: undefined, autorun: undefined, drainDelay: undefined };
    for (const worker of [
      unset,
      { lockDuration: '30000', stalledInterval: '1.5 s', concurrency: ' 2 ' },
    ])
      await expectPolling(t.fleet({ connection, min: 5, max: 5 }), { worker });
  });

  it('let no wait for jobs last so long that its connection would pass for silent', async () => {
    const waits = sinon.spy(Redis.prototype, 'bzpopmin');
    t.fleet().work(() => {}, { worker: { drainDelay: '60' } });
    await eventually(() => waits.called);
    expect(waits.firstCall.args[1]).to.equal(10);
  });

  it('read getters, and refuse a promise or a Map as worker options', async () => {
    class Settings {
      host = t.connection.host;
      port = t.connection.port;
      get db() {
        return 3;
      }
      get autorun() {
        return false;
      }
    }
    const fleet = t.fleet({ connection: new Settings(), min: 5, max: 5 });
    expect(() => fleet.work(() => {}, { worker: new Settings() })).to.throw('worker.autorun');
    for (const worker of [Promise.resolve({}), new Map()])
      expect(() => fleet.work(() => {}, { worker })).to.throw('must be an object');
    await expectPolling(fleet);
    expect(await t.client.info('keyspace')).to.include('db3:');
  });

  it('refuse a worker that could not work', () => {
    const { work } = t.fleet();
    const all = [{ autorun: false }, ...[0, 0.5, null].map((lockDuration) => ({ lockDuration }))];
    for (const worker of all)
      expect(() => work(() => {}, { worker })).to.throw(`worker.${Object.keys(worker)[0]}`);
  });
});

describe("A fleet's Redis user", () => {
  const t = useFleets();

  /** Makes a user, and gives its connection. */
  async function userWith(rights) {
    await t.client.acl('SETUSER', 'fleet', 'on', '>secret', '~*', ...rights.split(' '));
    const withoutInfo = { skipVersionCheck: true, enableReadyCheck: false };
    return { ...t.connection, username: 'fleet', password: 'secret', ...withoutInfo };
  }

  it('needs no more rights than the docs give', async () => {
    const command = exampleUnder('docs/fleet.md', 'Redis').trim().split(/\s+/);
    await t.client.call(...command);
    const connection = { ...t.connection, username: command[2], password: command[4].slice(1) };
    const fleet = t.fleet({ connection, min: 5, max: 5, groups: { rate: 100 } }, 'feeds');
    const [gate, calls] = [makeGate(), []];
    const callback = async (backoff) => {
      const owner = CallBackoff.ownerOf(backoff);
      if (calls.push(backoff.id) === 1) return gate.pass();
      [backoff.holdMs, backoff.holdGroupMs].forEach((hold) => hold(1));
      if (calls.length === 2)
        await owner.bookTurn('g', 1000).then(() => owner.backOffGroup(owner.groupName));
      if (calls.length > 2) owner.resetGroup();
    };
    for (const id of idsOf(4)) await fleet.do(id, 1, { group: id < 2 ? 'g' : null, start: 'now' });
    const options = { concurrency: 1, worker: QUICK_TAKEOVER };
    fleet.work(callback, options);
    await gate.reached;
    // The call's lock is renewed, and then lost, so that it is taken over.
    await eventually(async () => (await t.commandCounts()).set > 5);
    await Promise.all(['2', '3'].map(fleet.kill));
    await t.client.del(`bull:feeds:xb-${calls[0]}:lock`);
    gate.open();
    await fleet.do('other', 1, { group: 'g' });
    await eventually(() => calls.length > 10 && calls.lastIndexOf('0') > 0);
    await Promise.all([fleet.wake('0'), fleet.reset('1'), fleet.update('1', { group: null })]);
    expect(await listAll(fleet)).to.have.length(3);
    await fleet.close();
    expect(await t.client.acl('LOG')).to.eql([]);
    const used = await t.commandCounts();
    const granted = command.flatMap((word) => word.match(/(?<=^\+)\w+/) ?? []);
    expect(
      granted.filter((name) => !used[name]),
      'not needed',
    ).to.eql([]);
  });

  for (const right of ['time', 'hset', 'scan']) {
    it(`is told that it lacks the right to ${right}`, async () => {
      const time = right === 'time' ? '' : ` +time -${right}`;
      const connection = await userWith(`+@read +@write +@scripting +@connection${time}`);
      const fleet = t.fleet({ connection });
      const named = `Redis refused the command ${right.toUpperCase()}`;
      const answer = fleet.do('a').then(() => listAll(fleet));
      expect(await answer.catch(String)).to.include(named);
      if (right !== 'time') return;
      fleet.work(() => {});
      expect((await eventually(() => t.errors[0])).message).to.include(named);
    });
  }

  for (const rights of ['+@all', '+@all -info']) {
    it(`lists every poller, with ${rights}, though Redis restarts meanwhile`, async () => {
      sinon.stub(console, 'warn');
      const fleet = t.fleet({
        connection: { ...(await userWith(rights)), enableReadyCheck: true },
      });
      await Promise.all(idsOf(2000).map((id) => fleet.do(id)));
      const seen = new Set();
      let count = 0;
      for await (const { id } of fleet.list()) {
        seen.add(id);
        if (++count !== 1000) continue;
        await t.redis.stop().then(t.redis.start);
        await eventually(() => t.client.dbsize().catch(() => 0));
        await userWith(rights);
      }
      expect(seen.size).to.equal(2000);
    });
  }
});
