import { expect } from 'chai';
import { Cluster } from 'ioredis';
import { eventually } from '../support/server.js';
import { startCluster } from './support/daemon.js';
import { listAll, useFleets } from './support/fleets.js';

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
    const cluster = await startCluster();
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
    for (const worker of [unset, { lockDuration: '30000', concurrency: ' 2 ' }])
      await expectPolling(t.fleet({ connection, min: 5, max: 5 }), { worker });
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
