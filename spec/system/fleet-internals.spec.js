// What lib/bullmq/internals.ts assumes, tested on the installed BullMQ with no fleet in between.
import { readFileSync } from 'node:fs';
import { DelayedError, Queue, RedisQueueBackend, Worker } from 'bullmq';
import { expect } from 'chai';
import sinon from 'sinon';
import { eventually } from '../support/server.js';
import { useFleets } from './support/fleets.js';

const HOUR = 3_600_000;

describe('The installed BullMQ', () => {
  const t = useFleets();
  const key = (name) => `bull:test:${name}`;
  const range = (name) => t.client.lrange(key(name), 0, -1);
  const add = (jobId, delay) => queue.add('poll', { jobId }, { jobId, delay });
  let queue, workers;

  function startWorker(processor, options) {
    workers.push(new Worker('test', processor, { connection: t.connection, ...options }));
    return workers.at(-1).on('error', (error) => t.errors.push(error));
  }

  /** A spec whose queue and workers are closed before its Redis stops. */
  function assume(title, body) {
    it(title, async () => {
      [queue, workers] = [new Queue('test', { connection: t.connection }), []];
      await body().finally(() => Promise.all([queue, ...workers].map((each) => each.close(true))));
    });
  }

  it('is of the minor version that the peer range names', () => {
    const read = (path) => JSON.parse(readFileSync(new URL(`../../${path}`, import.meta.url)));
    const [major, minor] = read('node_modules/bullmq/package.json').version.split('.');
    expect(read('package.json').peerDependencies.bullmq).to.equal(`~${major}.${minor}.0`);
  });

  assume('scores a delayed job by its time * 4096, and marks the earliest time', async () => {
    const due = (await add('a', HOUR)).timestamp + HOUR;
    expect(Number(await t.client.zscore(key('delayed'), 'a'))).to.equal(due * 4096);
    expect(Number(await t.client.zscore(key('marker'), '1'))).to.equal(due);
    const marker = await startWorker(null).getBackend().waitForJob(1);
    expect(marker).to.eql({ member: '1', score: due });
  });

  assume('fetches from the right of the wait list, into the active list, with a lock', async () => {
    for (const id of 'ab') await add(id);
    expect([await range('wait'), await t.client.zscore(key('marker'), '0')]).to.eql([
      ['b', 'a'],
      '0',
    ]);
    const job = await startWorker(null).getNextJob('token');
    expect([await range('active'), await t.client.get(key('a:lock'))]).to.eql([['a'], 'token']);
    const fields = await t.client.hmget(key('a'), 'data', 'processedOn');
    expect(fields).to.eql(['{"jobId":"a"}', `${job.processedOn}`]);
  });

  assume(
    'runs a job that is only four fields and a score, and leaves it after a DelayedError',
    async () => {
      await t.client.hset(key('meta'), 'xb.kills', 1);
      await t.client.hset(key('a'), { name: 'poll', data: '7', opts: '{}', timestamp: 1 });
      await t.client.zadd(key('delayed'), 4096, 'a');
      const seen = [];
      startWorker(({ data }) => (seen.push(data), Promise.reject(new DelayedError())));
      await eventually(() => seen.length).then(() => add('b'));
      await eventually(() => seen.length === 2);
      expect([seen[0], await range('active')]).to.eql([7, ['b', 'a']]);
      expect(await t.client.hget(key('meta'), 'xb.kills')).to.equal('1');
      expect(await t.client.type(key('events'))).to.equal('stream');
    },
  );

  assume(
    'takes over what is in the stalled set without a lock, and counts that for good',
    async () => {
      const worker = startWorker(null, { maxStalledCount: 9 });
      const check = () =>
        t.client.del(key('stalled-check')).then(() => worker.getBackend().moveStalledJobsToWait());
      await add('a');
      for (const stalls of [0, 1, 2]) {
        expect((await worker.getNextJob('token')).stalledCounter).to.equal(stalls);
        expect([await check(), await check()]).to.eql([[], []]);
        await t.client.del(key('a:lock'));
        expect(await t.client.srem(key('stalled'), 'a')).to.equal(1);
        expect([await check(), await check()]).to.eql([[], ['a']]);
      }
    },
  );

  assume('gives execCommand the time as its only number, which says what is due', async () => {
    const backend = startWorker(null).getBackend();
    const due = (await add('a', HOUR)).timestamp + HOUR;
    const [exec, before] = [sinon.spy(RedisQueueBackend.prototype, 'execCommand'), Date.now()];
    expect(await backend.moveToActive('token')).to.eql([null, 0, 0, due]);
    const [client, command, args] = exec.lastCall.args;
    const numbers = args.filter((arg) => typeof arg === 'number');
    expect([command, numbers.length]).to.eql(['moveToActive', 1]);
    expect(numbers[0]).to.be.within(before, Date.now());

    exec.restore();
    const later = args.map((arg) => (arg === numbers[0] ? due : arg));
    sinon.stub(backend, 'execCommand').callsFake(() => exec.call(backend, client, command, later));
    const [job, id] = await backend.moveToActive('token');
    expect([job.processedOn, id]).to.eql([due, 'a']);
  });

  assume("renews a lock by the job's processedOn and the local clock", async () => {
    const stub = sinon.stub(RedisQueueBackend.prototype, 'moveToActive');
    stub.callsFake(async function (...args) {
      const fetched = await stub.wrappedMethod.apply(this, args);
      if (fetched[1] === 'ahead') fetched[0].processedOn += HOUR;
      return fetched;
    });
    for (const id of ['ahead', 'local']) await add(id);
    const renewed = [];
    const worker = startWorker(() => new Promise(() => {}), { concurrency: 2, lockRenewTime: 20 });
    worker.on('locksRenewed', ({ jobIds }) => renewed.push(...jobIds));
    await eventually(() => renewed.length > 3);
    expect(renewed).to.not.include('ahead');
  });
});
