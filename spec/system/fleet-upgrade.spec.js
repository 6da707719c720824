import { symlinkSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { makeFolder } from '../support/installed.js';
import { ROOT, run } from '../support/process.js';
import { eventually } from '../support/server.js';
import { idsOf, listAll, rested, useFleets } from './support/fleets.js';

const RELEASE = '9c1985b';
const HOUR = 3_600_000;

describe('A fleet that 1.0.1 has a part in', () => {
  const t = useFleets();
  let release, oldFleets;

  before(async () => {
    const cwd = makeFolder('xb-1.0.1');
    await run('git', ['archive', '--output', join(cwd, 'source.tar'), RELEASE]);
    await run('tar', ['-xf', 'source.tar'], { cwd });
    symlinkSync(join(ROOT, 'node_modules'), join(cwd, 'node_modules'));
    await run('npm', ['run', 'build'], { cwd });
    release = createRequire(join(cwd, 'package.json'))('xb/bullmq');
  });
  beforeEach(() => (oldFleets = []));
  const closeOld = () => Promise.all(oldFleets.map((fleet) => fleet.close()));

  /** A spec whose old fleets are closed before its Redis stops. */
  function withOld(title, body) {
    it(title, () => body().finally(closeOld));
  }

  function oldFleet(options) {
    const onError = (error, backoff) => backoff || t.errors.push(error);
    oldFleets.push(release.createFleet('test', { connection: t.connection, onError, ...options }));
    return oldFleets.at(-1);
  }

  withOld('opens what that stored, with its delays, holds and data', async () => {
    const timing = { start: 'now', min: 10, max: 100 * HOUR, factor: 1e5, jitter: 0 };
    const old = oldFleet(timing);
    old.work(({ id, attempt, holdMs }) => {
      if (attempt === 2 && id === 'held') holdMs(5 * HOUR);
      if (id === 'failing') throw new RangeError('no');
    });
    const ids = ['feed:猫', 'held', 'failing'];
    for (const id of ids) await old.do(id, { id, list: [null] });
    const before = await Promise.all(ids.map((id) => rested(old, id, 2)));
    await old.close();
    await t.redis.stop().then(t.redis.start);

    const fleet = t.fleet(timing);
    const listed = await eventually(() => listAll(fleet).catch(() => false));
    for (const { dueInMs, ...was } of before) {
      const snapshot = listed.find(({ id }) => id === was.id);
      expect(snapshot).to.deep.include({ ...was, data: { id: was.id, list: [null] } });
      expect(snapshot.dueInMs).to.be.within(dueInMs - 60_000, dueInMs + 100);
    }
    await fleet.update('failing', { max: 500_000, group: 'g' });
    expect((await fleet.inspect('failing')).dueInMs).to.be.within(440_000, 500_100);

    const calls = [];
    fleet.work(({ id, saved }, data) => calls.push([id, saved, data.id]));
    await Promise.all(ids.map(fleet.wake));
    await Promise.all([rested(fleet, ids[0], 4), rested(fleet, ids[2], 4)]);
    expect(calls).to.deep.include([ids[0], undefined, ids[0]]).and.have.length(4);
    expect((await fleet.inspect('held')).dueInMs).to.be.above(4 * HOUR);
  });

  withOld(
    'loses no poller, update or saved value while both work, or after a rollback',
    async () => {
      const timing = { min: 5, max: 20 };
      const [old, fleet] = [oldFleet(timing), t.fleet({ ...timing, groups: { rate: 50 } })];
      const ids = idsOf(12);
      const [saves, lost, running, oldData] = [{}, [], new Set(), {}];
      async function poll(id) {
        if (running.has(id)) lost.push(`${id} overlaps`);
        running.add(id);
        await sleep(2);
        running.delete(id);
      }
      const oldCallback = ({ id }, data) => ((oldData[id] = data), poll(id));
      function callback({ id, saved, save }) {
        if (saved !== saves[id]) lost.push(`${id} found ${saved} for ${saves[id]}`);
        save((saves[id] = (saves[id] ?? 0) + 1));
        return poll(id);
      }
      const everySaveGrows = (from = { ...saves }) =>
        eventually(() => ids.every((id) => saves[id] > (from[id] ?? 0) + 1));
      const changes = (id, data) => ({ data, group: id % 3 ? `g${id % 3}` : null, max: 15 });

      for (const id of ids) await (id % 2 ? old : fleet).do(id, 'first');
      old.work(oldCallback, { concurrency: 1 });
      fleet.work(callback);
      for (const data of ['second', 'third']) {
        for (const id of ids)
          await Promise.all([fleet.update(id, changes(id, data)), old.wake(id)]);
        await everySaveGrows();
      }
      await fleet.close();
      await eventually(() => ids.every((id) => oldData[id] === 'third'));
      await old.close();

      const again = t.fleet({ min: HOUR, groups: { rate: 50 } });
      again.work(callback);
      await everySaveGrows();
      for (const id of ids) {
        const { data, group = null, delayMs } = await again.inspect(id);
        expect({ data, group, max: delayMs }).to.eql(changes(id, 'third'));
      }
      expect([lost, t.errors, (await t.jobKeys()).length]).to.eql([[], [], ids.length]);
    },
  );

  withOld('goes on with a group whose first pollers that has killed', async () => {
    const fleet = t.fleet({ start: 'now', min: HOUR, groups: { rate: 10 } });
    for (const id of 'abcd') await fleet.do(id, null, { group: 'g' });
    const old = oldFleet();
    for (const id of 'abc') expect(await old.kill(id)).to.equal(true);
    fleet.work(() => {});
    await rested(fleet, 'd', 1);
    expect(await t.client.zcard('bull:test:xb.group.g:line')).to.equal(1);
  });
});
