import { EventEmitter } from 'node:events';
import { expect } from 'chai';
import { hang, onBothTimers, rejectOnAbort } from '../support/clocks.js';

onBothTimers('close', (t) => {
  it('lets running calls finish, and starts no other, whatever asks for one', async () => {
    t.xb.init({ concurrency: 2 });
    const signals = [];
    const work = ({ signal, wake }) => t.sleep(50).then(() => wake(signals.push(signal.aborted)));
    const polls = [t.poll(work), t.poll(work), t.poll()];
    await t.tick(10);
    const closed = t.track(t.xb.close());
    polls.push(t.poll(undefined, { start: 'now' }));
    t.xb.resumeAll();
    for (const { id } of polls) for (const method of ['resume', 'wake']) t.xb[method](id);
    await t.tick(100);
    expect(polls.map(({ times }) => times)).to.eql([[2], [2], [], []]);
    expect([closed.at, signals, t.xb.list()]).to.eql([52, [false, false], []]);
  });

  it("aborts at the deadline, in the registry's unit, and counts no failure", async () => {
    const [reports, signals] = [[], []];
    t.xb.init({
      unit: 's',
      start: 'now',
      onCall: ({ failed, waitMs }) => reports.push([failed, waitMs]),
    });
    t.poll(({ signal }) => (signals.push(signal), hang()), { timeout: 60 });
    t.poll(({ signal }) => (signals.push(signal), rejectOnAbort(signal)));
    t.poll(() => t.sleep(500));
    await t.tick(0);
    const closed = t.track(t.xb.close({ deadline: '2' }));
    await t.tick(2000);
    expect([closed.at, signals.map(({ aborted }) => aborted)]).to.eql([2000, [true, true]]);
    expect([reports, await t.timersLeft()]).to.eql([Array(3).fill([false, undefined]), 0]);
  });

  it('leaves the registry usable with its limits, though a killed call still hangs', async () => {
    t.xb.init({ concurrency: 2, groups: { concurrency: 1 } });
    t.poll(({ kill }) => t.sleep(150).then(hang, kill()), { group: 'a' });
    t.poll(({ kill }) => t.sleep(150, kill()));
    await t.tick(10);
    const closed = t.track(t.xb.close({ deadline: 0 }));
    await t.tick(90);
    const work = ({ kill }) => t.sleep(100).then(kill);
    const polls = [t.poll(work, { group: 'a' }), t.poll(work), t.poll(work)];
    await t.tick(300);
    expect([closed.at, ...polls.map(({ times }) => times.join())]).to.eql([
      10,
      '102',
      '102',
      '202',
    ]);
  });

  it('ends several at once by the earliest deadline', async () => {
    t.poll(hang);
    await t.tick(2);
    const all = [{}, { deadline: 500 }, { deadline: 0.1, unit: 's' }].map(t.xb.close).map(t.track);
    await t.tick(100);
    expect([all.map(({ at }) => at), await t.timersLeft()]).to.eql([[102, 102, 102], 0]);
  });

  it('kills a poller that an abort listener starts', async () => {
    t.poll(({ signal }) => signal.addEventListener('abort', () => t.poll()));
    await t.tick(2);
    await t.xb.close();
    expect(t.xb.list()).to.eql([]);
  });

  it('rejects bad options, and closes nothing', async () => {
    const { times } = t.poll();
    for (const options of [{ deadline: -1 }, { timeout: 5 }, 5000, '5s']) {
      expect(await t.xb.close(options).catch(String)).to.include('Error: xb: ');
    }
    await t.tick(2);
    expect(times).to.eql([2]);
  });

  it('resolves with the number of calls that it aborted', async () => {
    for (const act of [hang, hang, () => t.sleep(20), ({ kill }) => hang(kill()), undefined])
      t.poll(act);
    await t.tick(2);
    const first = [t.xb.close({ deadline: '50ms' }), t.xb.close()].map(t.track);
    await t.tick(50);
    expect([...first.map(({ value }) => value), await t.xb.close()]).to.eql([2, 2, 0]);
  });

  it('serves as the listener of a signal or an event', async () => {
    const [process, target] = [new EventEmitter().once('SIGTERM', t.xb.close), new EventTarget()];
    target.addEventListener('pagehide', t.xb.close);
    for (const emit of [
      () => process.emit('SIGTERM', 'SIGTERM', 15),
      () => target.dispatchEvent(new Event('pagehide')),
    ]) {
      t.poll();
      emit();
      await t.tick(0);
      expect(t.xb.list()).to.eql([]);
    }
  });

  it("leaves no timer for a group's spacing or hold, though both still count", async () => {
    t.xb.init({ groups: { rate: 0.01 }, start: 'now' });
    t.poll(undefined, { group: 'a' });
    t.poll(({ holdGroupMs }) => holdGroupMs(200_000), { group: 'b' });
    await t.tick(10);
    await t.xb.close();
    expect(await t.timersLeft()).to.equal(0);
    const polls = ['a', 'b'].map((group) => t.poll(({ kill }) => kill(), { group }));
    await t.tick(300_000);
    expect(polls.map(({ times }) => times)).to.eql([[100_000], [200_000]]);
  });
});
