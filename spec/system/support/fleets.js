import { fork } from 'node:child_process';
import { once } from 'node:events';
import { expect } from 'chai';
import { Redis } from 'ioredis';
import sinon from 'sinon';
import { createFleet } from '../../../lib/bullmq/index.js';
import { eventually } from '../../support/server.js';
import { startRedis } from './daemon.js';

/** Takeover in under a second, not a minute. */
export const QUICK_TAKEOVER = { lockDuration: 600, stalledInterval: 100, runRetryDelay: 100 };

/** Call in a `describe`. Each spec gets a Redis of its own, and fleets and workers that end with it. */
export function useFleets() {
  let fleets, children;
  const t = {
    /** Each has its own connections, as another process would. */
    fleet(options, name = 'test') {
      const onError = (error) => t.errors.push(error);
      fleets.push(createFleet(name, { connection: t.connection, onError, ...options }));
      return fleets.at(-1);
    },
    /** Starts a worker process, whose calls go to `t.events`. Its clock is `skewMs` ahead. */
    async spawn(options, { skewMs, worker = QUICK_TAKEOVER } = {}) {
      const setup = {
        name: 'test',
        options: { connection: t.connection, ...options },
        worker,
        skewMs,
      };
      const child = fork(
        new URL('../../support/fleet-worker.js', import.meta.url),
        [JSON.stringify(setup)],
        { execArgv: [] },
      );
      children.push(child);
      const [first] = await Promise.race([once(child, 'message'), once(child, 'exit')]);
      expect(first, "the worker's first message").to.eql({ event: 'ready' });
      return child.on('message', (message) => t.events.push({ ...message, pid: child.pid }));
    },
    async stop(child, signal) {
      if (child.kill(signal)) await once(child, 'exit');
    },
    starts: (id) => t.events.filter((each) => each.event === 'start' && each.id === id),
    /** The poller as it is stored. */
    entry: async (id) => JSON.parse(await t.client.hget(`bull:test:xb-${id}`, 'data')),
    /** How many scripts Redis has run. */
    async scriptCount() {
      const counts = await t.commandCounts();
      return (counts.eval ?? 0) + (counts.evalsha ?? 0);
    },
    /** How often Redis has run each command, those inside scripts included. */
    async commandCounts() {
      const lines = (await t.client.info('commandstats')).matchAll(/cmdstat_(.+?):calls=(\d+)/g);
      return Object.fromEntries([...lines].map(([, command, calls]) => [command, Number(calls)]));
    },
    commandCount: async () => Object.values(await t.commandCounts()).reduce((sum, n) => sum + n),
    jobKeys: async () =>
      (await t.client.keys('bull:test:xb-*')).filter((key) => !key.endsWith(':lock')),
  };
  beforeEach(async () => {
    [fleets, children, t.errors, t.events] = [[], [], [], []];
    t.redis = await startRedis('--appendonly', 'yes');
    t.connection = { host: '127.0.0.1', port: t.redis.port };
    t.client = new Redis({ ...t.connection, connectionName: 'spec' }).on('error', () => {});
  });
  afterEach(async () => {
    sinon.restore();
    await Promise.all(children.map((child) => t.stop(child, 'SIGKILL')));
    await Promise.all(fleets.map((fleet) => fleet.close()));
    t.client.disconnect();
    await t.redis.stop('SIGKILL');
  });
  return t;
}

/** Resolves with a poller's snapshot once it is waiting after that many calls. */
export function rested(fleet, id, calls) {
  return eventually(async () => {
    const snapshot = await fleet.inspect(id);
    return snapshot.state === 'waiting' && snapshot.calls === calls && snapshot;
  });
}

/** Asserts that a wait of `ms`, which began after the time `from`, has what it should have left. */
export function expectLeft(leftMs, ms, from) {
  expect(leftMs).to.be.within(ms - (Date.now() - from) - 2, ms + 2);
}

export async function listAll(fleet) {
  const all = [];
  for await (const snapshot of fleet.list()) all.push(snapshot);
  return all;
}

export const idsOf = (count) => Array.from({ length: count }, (_, index) => `${index}`);

/** Has this process's requests that `matches` picks by their script's arguments go through `intercept`. */
export function interceptScripts(matches, intercept) {
  const stub = sinon.stub(Redis.prototype, 'sendCommand').callsFake(function (command, ...rest) {
    const send = () => stub.wrappedMethod.call(this, command, ...rest);
    // Before them come the script, the number of keys, and one key.
    const isMatch =
      this.options.connectionName !== 'spec' && matches(command.args.slice(3).map(String));
    return isMatch ? intercept(send, command.args) : send();
  });
}

/** A worker's result is the write that comes with the token of its lock. */
export function interceptResults(intercept) {
  interceptScripts(([id, , , , token]) => id?.startsWith('xb-') && /:\d+$/.test(token), intercept);
}

/** A point at which something waits until the spec lets it pass. */
export function makeGate() {
  const gate = {};
  const opened = new Promise((resolve) => (gate.open = resolve));
  gate.reached = new Promise((resolve) => (gate.pass = () => (resolve(), opened)));
  return gate;
}
