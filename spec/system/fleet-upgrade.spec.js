// Each fixture has the commands that rebuild the keys which a release left in Redis, and the
// snapshots that it gave. Its worker died in two calls. Long waits are centuries, so it stays true.
import { readFileSync } from 'node:fs';
import { expect } from 'chai';
import { eventually } from '../support/server.js';
import { listAll, QUICK_TAKEOVER, rested, useFleets } from './support/fleets.js';

for (const release of ['1.0.1', '2.0.0']) {
  describe(`A fleet that ${release} stored`, () => {
    const t = useFleets();
    const fixture = new URL(`fixtures/fleet-${release}.json`, import.meta.url);
    const { options, snapshots, commands } = JSON.parse(readFileSync(fixture, 'utf8'));
    const dataOf = (id) => ({ id, list: [null] });
    let fleet;

    beforeEach(async () => {
      for (const command of commands) await t.client.call(...command);
      fleet = t.fleet({ ...options, groups: { rate: 50 } });
    });

    it('shows every poller as it was', async () => {
      const listed = await listAll(fleet);
      expect(listed.map(({ id }) => id)).to.have.members(Object.keys(snapshots));
      for (const snapshot of listed) {
        const { dueAt, ...was } = snapshots[snapshot.id];
        // The call that was running is not counted, now that its lock has expired.
        if (snapshot.id === 'running') was.calls = 0;
        expect(snapshot).to.deep.include({ ...was, data: dataOf(snapshot.id) });
        expect(snapshot.dueInMs).to.be.closeTo(dueAt && dueAt - Date.now(), 60_000);
      }
    });

    it('goes on with their data, saved values, timing and holds, and counts no old takeover', async () => {
      const calls = {};
      fleet.work(({ id, saved }, data) => (calls[id] ??= { saved, data }), {
        worker: QUICK_TAKEOVER,
      });
      await eventually(() => calls.running && calls.overdue);
      const ids = Object.keys(snapshots);
      const free = ids.filter((id) => !/held|holds/.test(id));
      await Promise.all(ids.filter((id) => snapshots[id].dueAt).map(fleet.wake));
      for (const id of free) {
        await eventually(async () => (await fleet.inspect(id)).dueInMs > 60_000);
        const saved = release === '2.0.0' && snapshots[id].dueAt ? { cursor: 2 } : undefined;
        expect(calls[id]).to.eql({ saved, data: dataOf(id) });
        expect(await fleet.inspect(id)).to.include({
          delayMs: snapshots[id].calls === 2 ? snapshots[id].delayMs : snapshots.held.delayMs,
        });
      }
      await eventually(async () => (await t.jobKeys()).length === ids.length);
      expect([Object.keys(calls).sort(), t.errors]).to.eql([free.sort(), []]);
    });

    it('updates a poller, and brings its wait within the new max', async () => {
      await fleet.update('failing', { max: 1000, group: 'new' });
      fleet.work(({ holdMs }) => holdMs(3_600_000));
      expect(await rested(fleet, 'failing', 3)).to.include({ group: 'new', delayMs: 1000 });
    });
  });
}
