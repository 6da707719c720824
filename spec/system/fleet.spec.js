import { setTimeout as sleep } from 'node:timers/promises';
import { Queue } from 'bullmq';
import { expect } from 'chai';
import { createFleet } from '../../lib/bullmq/index.js';
import { hang } from '../support/clocks.js';
import { runExample } from '../support/process.js';
import { eventually } from '../support/server.js';
import { makeGate, rested, useFleets } from './support/fleets.js';

const HOUR = 3_600_000;

describe('A fleet', () => {
  const t = useFleets();

  it('doubles and resets its delays as one process does, and is never early', async () => {
    const fleet = t.fleet({ min: 20, max: 160, jitter: 0, start: 'wait' });
    const calls = [];
    let last = Date.now();
    fleet.work(async ({ id, attempt, reset, kill }) => {
      const waited = Date.now() - last;
      const { delayMs } = await fleet.inspect(id);
      if (calls.push(`${attempt}:${delayMs}:${waited >= delayMs}`) === 5) reset();
      if (calls.length === 7) kill();
      last = Date.now();
    });
    await fleet.do('a');
    await eventually(async () => !(await t.jobKeys()).length);
    expect(calls.join(' ').replaceAll(':true', '')).to.equal(
      '1:20 2:40 3:80 4:160 5:160 1:20 2:40',
    );
  });

  it('by default spreads first calls over a second, and then waits 1 s with jitter', async () => {
    const fleet = t.fleet();
    const waits = [];
    for (let i = 0; i < 100; i++) {
      await fleet.do(`${i}`);
      const { due, since } = await t.entry(i);
      waits.push(due - since[0]);
    }
    expect(Math.min(...waits)).to.be.below(400);
    expect(Math.max(...waits)).to.be.within(600, 1000);
    fleet.work(() => {});
    expect((await rested(fleet, '0', 1)).delayMs).to.equal(1000);
  });

  it('takes any string for an id, and hands each call its own copy of the data', async () => {
    const ids = [
      '42',
      'feed:42',
      'feed%003a42',
      '0:1',
      'wait',
      'a',
      'a:lock',
      ' ',
      '猫',
      '\ud800',
      '\ud801',
    ];
    const fleet = t.fleet({ start: 'now', min: HOUR });
    const seen = [];
    fleet.work(({ id }, data) => seen.push([id, data.list.pop(), data.nothing]));
    for (const id of ids)
      expect(await fleet.do(id, { list: [id], nothing: null, gone: undefined })).to.equal(true);
    for (const id of ids) expect(await fleet.do(id, { list: [] })).to.equal(false);
    for (const id of ids) await rested(fleet, id, 1).then(() => fleet.wake(id));
    for (const id of ids) await rested(fleet, id, 2);
    expect(seen).to.have.deep.members([...ids, ...ids].map((id) => [id, id, null]));
  });

  it('tells whether an id was live', async () => {
    const { do: start, reset, wake, kill, inspect } = t.fleet({ min: HOUR });
    await start('a');
    for (const command of [reset, wake]) expect(await command('a')).to.equal(true);
    expect(await inspect('a')).to.include({ id: 'a', state: 'queued', dueInMs: 0, calls: 0 });
    expect((await Promise.all([kill('a'), kill('a')])).sort((a, b) => a - b)).to.eql([false, true]);
    for (const id of ['a', 'b', '', 42, undefined]) {
      const answers = await Promise.all([reset, wake, kill, inspect].map((command) => command(id)));
      expect(answers).to.eql([false, false, false, undefined]);
    }
    expect(await t.jobKeys()).to.eql([]);
  });

  it('finds an id of digits by its number', async () => {
    const fleet = t.fleet({ min: HOUR });
    await fleet.do('42');
    expect(await fleet.update(42, { data: 1 })).to.equal(true);
    expect(await fleet.inspect(42)).to.include({ id: '42', data: 1 });
    expect([await fleet.kill(42), await fleet.inspect('42')]).to.eql([true, undefined]);
  });

  it('backs off and goes on after a throw or a timeout', async () => {
    const fleet = t.fleet({ min: 10, max: HOUR, factor: 10, jitter: 0, start: 'now', timeout: 50 });
    const endings = [() => Promise.reject('text'), () => JSON.parse('{'), hang, () => {}];
    fleet.work(({ attempt }) => endings[attempt - 1]());
    await fleet.do('a');
    const failing = await rested(fleet, 'a', 3);
    expect([failing.failures, failing.delayMs, failing.lastError.name]).to.eql([
      3,
      1000,
      'TimeoutError',
    ]);
    expect(await rested(fleet, 'a', 4)).to.include({ failures: 0, delayMs: 10_000 });
    expect(t.errors.map((error) => error.name ?? error)).to.eql([
      'text',
      'SyntaxError',
      'TimeoutError',
    ]);
  });

  it('obeys a hold over a wake and a reset, and a backoff that is used after its call', async () => {
    const fleet = t.fleet({ min: 60_000, max: HOUR, jitter: 0, start: 'now' });
    const kept = {};
    fleet.work((backoff) => {
      kept[backoff.id] = backoff;
      if (backoff.id === 'held') backoff.holdMs(2 * HOUR);
    });
    for (const id of ['held', 'late']) await fleet.do(id).then(() => rested(fleet, id, 1));
    await Promise.all([fleet.wake('held'), fleet.reset('held')]);
    expect((await fleet.inspect('held')).dueInMs).to.be.above(HOUR);

    kept.late.holdMs(2 * HOUR);
    kept.late.reset();
    await eventually(async () => (await fleet.inspect('late')).dueInMs > HOUR);
    kept.late.kill();
    await eventually(async () => await fleet.do('late'));
    kept.late.kill();
    await rested(fleet, 'late', 1);
  });

  it("aborts a call's signal at a kill from elsewhere, and reports nothing", async () => {
    const gate = makeGate();
    const fleet = t.fleet({ start: 'now' });
    fleet.work(({ signal }) => (gate.pass(), sleep(HOUR, undefined, { signal })));
    await fleet.do('a');
    await gate.reached;
    await sleep(150);
    expect(await fleet.inspect('a')).to.include({ state: 'running', calls: 1 });
    await t.fleet().kill('a');
    await eventually(async () => !(await t.jobKeys()).length);
    expect(t.errors).to.eql([]);
  });

  it('keeps to its concurrency, and on close lets calls end and leaves the pollers', async () => {
    const gate = makeGate();
    const fleet = t.fleet({ start: 'now', min: HOUR });
    let calls = 0;
    for (const id of 'abcde') await fleet.do(id);
    fleet.work(() => (calls++, gate.pass()), { concurrency: '2', worker: { name: 'mine' } });
    await eventually(() => calls === 2);
    const lastCommand = fleet.do('f');
    const closing = fleet.close();
    expect(await Promise.race([closing, sleep(100, 'waiting')])).to.equal('waiting');
    gate.open();
    await Promise.all([closing, fleet.close()]);
    expect([calls, await lastCommand, (await t.jobKeys()).length]).to.eql([2, true, 6]);
    expect(await t.client.hget('bull:test:xb-a', 'pb')).to.equal('mine');
    expect(await t.fleet().inspect('a')).to.include({ state: 'waiting', calls: 1 });
    expect(await fleet.wake('a').catch(String)).to.include('closed');
    expect(() => fleet.work(hang)).to.throw('closed');
  });

  it('does not grow with its polls, and keeps nothing of killed pollers', async () => {
    const fleet = t.fleet({ min: 1, max: 1 });
    const ids = Array.from({ length: 20 }, (_, index) => `${index}`);
    let polls = 0;
    fleet.work(() => polls++);
    await Promise.all(ids.map((id) => fleet.do(id)));
    async function bytesAfter(count) {
      await eventually(() => polls > count);
      const sizes = (await t.client.keys('*')).map((key) =>
        t.client.memory('USAGE', key, 'SAMPLES', 0),
      );
      return (await Promise.all(sizes)).reduce((sum, size) => sum + size);
    }
    const before = await bytesAfter(1000);
    expect(await bytesAfter(6000)).to.be.below(before + 20_000);
    await Promise.all(ids.map(fleet.kill));
    await fleet.close();
    const kept = (await t.client.keys('*')).map((key) => key.replace('bull:test:', ''));
    expect(['events', 'id', 'marker', 'meta', 'stalled-check']).to.include.members(kept);
  });

  it('goes on from format 1 as it was first stored, and leaves a newer format alone', async () => {
    const stored = JSON.parse(
      '{"version":1,"id":"old","data":{"url":"u"},"life":"l","stamp":"s","delay":8000,"due":1,"heldUntil":0,' +
        '"attempt":3,"calls":7,"failures":1,"lastError":{"name":"Error","message":"m"},"resets":2,"wakes":1}',
    );
    const newer = { ...stored, version: 2, id: 'new' };
    const queue = new Queue('test', { connection: t.connection });
    for (const data of [stored, newer]) await queue.add('poll', data, { jobId: `xb-${data.id}` });
    const fleet = t.fleet();
    const seen = [];
    fleet.work(({ id, attempt }, data) => seen.push(id, attempt, data));
    expect(await rested(fleet, 'old', 8)).to.include({ delayMs: 16_000 });
    expect(seen).to.eql(['old', 4, { url: 'u' }]);
    expect((await eventually(() => t.errors[0])).message).to.include('format 2');
    expect(await fleet.kill('new').catch(String)).to.include('format 2');
    expect([(await queue.getJob('xb-new')).data, await queue.getFailedCount()]).to.eql([newer, 0]);
    await queue.close();
  });

  it('refuses data that would not come back as it went in', async () => {
    const fleet = t.fleet();
    const cycle = {};
    cycle.self = cycle;
    const all = [
      cycle,
      1n,
      () => {},
      NaN,
      [undefined],
      new Date(),
      { at: new Map() },
      Symbol('s'),
      'x'.repeat(2 ** 20),
    ];
    for (const data of all)
      expect(await fleet.do('a', data).catch(String)).to.match(/Error: xb: data/);
    for (const id of ['', 42])
      expect(await fleet.do(id).catch(String)).to.include('TypeError: xb: id');
    expect(await t.jobKeys()).to.eql([]);
  });

  it('refuses bad options at the call', () => {
    const { connection } = t;
    expect(() => createFleet('a:b', { connection })).to.throw(RangeError, 'name');
    expect(() => createFleet('a')).to.throw(TypeError, 'connection');
    const url = `redis://:secret#1@127.0.0.1:${connection.port}`;
    for (const bad of [url, { ...connection, url }]) {
      expect(() => createFleet('a', { connection: bad })).to.throw(TypeError, /^(?!.*secret).*URL/);
    }
    for (const bad of [
      { ...connection, keyPrefix: 'a' },
      t.client.duplicate({ keyPrefix: 'a', lazyConnect: true }),
    ]) {
      expect(() => createFleet('a', { connection: bad })).to.throw(TypeError, 'keyPrefix');
    }
    expect(() => createFleet('a', { connection, min: 0 })).to.throw(RangeError, 'min');
    const { work } = t.fleet();
    expect(() => work(hang, { worker: 1 })).to.throw(TypeError, 'worker');
    expect(() => work()).to.throw(TypeError, 'callback');
    expect(() => work(hang, { concurrency: Infinity })).to.throw(RangeError, 'concurrency');
    expect(() => work(hang, { worker: { prefix: 'other' } })).to.throw('worker.prefix');
  });

  it('connects by a URL, or by a client that it leaves open', async () => {
    const url = `redis://127.0.0.1:${t.redis.port}`;
    const client = t.client.duplicate({ maxRetriesPerRequest: null });
    for (const [index, connection] of [` ${url} `, new URL(url), { url }, client].entries()) {
      const fleet = t.fleet({ connection, start: 'now', min: HOUR });
      fleet.work(() => {});
      await fleet.do(`${index}`);
      await rested(fleet, `${index}`, 1);
      await fleet.close();
    }
    expect(await client.quit()).to.equal('OK');
  });

  it('runs its example', async () => {
    const command = `fleet.ts ${t.redis.port} 2`;
    expect(await runExample(command)).to.match(/feed:quiet started.*feed:quiet, attempt 2/s);
    expect(await runExample(command.replace(/2$/, '0.5')))
      .to.include('quiet is polled already')
      .and.not.include('quiet, attempt 1');
  });
});
