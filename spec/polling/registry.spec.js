import { getEventListeners } from 'node:events';
import { format } from 'node:util';
import { expect } from 'chai';
import Xb, { createXb } from '../../lib/index.js';
import { hang, onBothTimers } from '../support/clocks.js';

onBothTimers('A registry', (t) => {
  it('issues ids that no registry has issued, or holds', () => {
    const ids = [t.xb, Xb, createXb(), t.xb].map((xb) => {
      const id = xb.do(hang);
      xb.kill(id);
      return id;
    });
    const next = ids[3].replace(/\d+/, (n) => Number(n) + 1);
    ids.push(t.xb.do(hang, { id: next }), t.xb.do(hang));
    expect(new Set(ids).size).to.equal(6);
    for (const id of ids) expect(id).to.be.a('string').with.length.above(0);
  });

  it("takes any string for the caller's id, unless it is live", async () => {
    for (const id of ['device:42', '42', '__proto__', ' ']) {
      const { times } = t.poll(undefined, { id });
      expect(() => t.xb.do(hang, { id })).to.throw(RangeError, JSON.stringify(id));
      await t.tick(2);
      expect(times).to.have.length(1);
      t.xb.kill(id);
      expect(t.xb.do(hang, { id })).to.equal(id);
    }
  });

  it('tells whether an id was live, detached and without throwing', () => {
    const { id } = t.poll();
    const others = [undefined, null, 7, {}, '', 'constructor', Symbol('id')];
    for (const name of ['reset', 'wake', 'pause', 'resume', 'kill']) {
      expect([id, ...others].map(t.xb[name])).to.eql([true, ...others.map(() => false)]);
    }
    expect([t.xb.reset(id), t.xb.inspect(id)]).to.eql([false, undefined]);
  });

  it('finds an id of digits by its number', () => {
    t.poll(undefined, { id: '42' });
    expect([t.xb.inspect(42).id, t.xb.update(42, { min: 5 })]).to.eql(['42', true]);
    expect([t.xb.kill(42), t.xb.list()]).to.eql([true, []]);
  });

  it('shares nothing with another', async () => {
    const other = createXb({ min: 50 });
    const { id, times } = t.poll();
    other.pauseAll();
    other.killAll();
    await t.tick(6);
    expect([other.kill(id), times]).to.eql([false, [2, 6]]);
  });

  it('pauses all, newcomers too, independently of pause', async () => {
    const [a, b] = [t.poll(), t.poll()];
    t.xb.pause(a.id);
    t.xb.pauseAll();
    const c = t.poll();
    t.xb.resume(b.id);
    await t.tick(100);
    t.xb.resumeAll();
    await t.tick(4);
    expect([a.times, b.times, c.times]).to.eql([[], [100, 104], [100, 104]]);
  });

  it('shuts down gracefully', async () => {
    const polls = [t.poll(() => t.sleep(30)), t.poll(() => t.sleep(50)), t.poll()];
    await t.tick(3);
    t.xb.pauseAll();
    const idle = t.track(t.xb.idle());
    await t.tick(100);
    const again = t.track(t.xb.idle());
    await t.tick(0);
    expect([idle.at, again.at]).to.eql([52, 103]);
    expect(polls.map(({ times }) => times)).to.eql([[2], [2], [2]]);
  });

  it('gives snapshots', async () => {
    const error = new Error('failed');
    t.xb.init({ min: 10, concurrency: 1, onError() {} });
    t.poll((_, call) => call < 3 && Promise.reject(error), { id: 'failing' });
    await t.tick(35);
    const idle = { group: undefined, runningMs: 0, heldMs: 0, groupHeldMs: 0 };
    const failing = {
      ...idle,
      id: 'failing',
      state: 'waiting',
      calls: 2,
      failures: 2,
      lastError: error,
    };
    expect(t.xb.inspect('failing')).to.eql({ ...failing, delayMs: 40, dueInMs: 35 });
    await t.tick(35);
    for (const id of ['running', 'queued', 'paused']) t.poll(hang, { id, start: 'now' });
    t.xb.pause('paused');
    await t.tick(5);
    const fresh = { ...idle, delayMs: 10, dueInMs: 0, calls: 0, failures: 0, lastError: undefined };
    expect(t.xb.list()).to.eql([
      { ...failing, delayMs: 80, dueInMs: 75, calls: 3, failures: 0 },
      { ...fresh, id: 'running', state: 'running', calls: 1, runningMs: 5 },
      { ...fresh, id: 'queued', state: 'queued' },
      { ...fresh, id: 'paused', state: 'paused' },
    ]);
  });

  describe('with a signal', () => {
    it('kills its pollers, through one listener', async () => {
      const controller = new AbortController();
      const { signal } = controller;
      let kept;
      t.poll((backoff) => (kept = backoff), { signal });
      await t.tick(2);
      for (let i = 0; i < 1000; i++) t.poll(undefined, { signal });
      expect(getEventListeners(signal, 'abort')).to.have.length(1);
      controller.abort('done');
      expect([t.xb.list(), getEventListeners(signal, 'abort')]).to.eql([[], []]);
      expect(kept.signal.reason).to.equal('done');
    });

    it('leaves no listener after the last kill', () => {
      const { signal } = new AbortController();
      const polls = [t.poll(undefined, { signal }), t.poll(undefined, { signal })];
      const counts = polls.map(
        ({ id }) => t.xb.kill(id) && getEventListeners(signal, 'abort').length,
      );
      expect(counts).to.eql([1, 0]);
    });

    it('that is aborted already starts nothing', async () => {
      const { id, times } = t.poll(undefined, { signal: AbortSignal.abort() });
      await t.tick(10);
      expect([times, t.xb.kill(id)]).to.eql([[], false]);
    });
  });

  it('shows users its methods and nothing else', () => {
    const kinds = Reflect.ownKeys(t.xb).map((key) => typeof t.xb[key]);
    expect(new Set(kinds)).to.eql(new Set(['function']));
  });

  it('names the poller in the log, whatever was thrown and whatever its id', async () => {
    const lines = [];
    console.error.callsFake((...args) => lines.push(format(...args)));
    for (const thrown of [new Error('down'), '100%d down', undefined]) {
      t.poll(({ kill }) => Promise.reject(thrown).finally(kill), {
        id: `feed %s ${lines.push('')}`,
      });
    }
    await t.tick(2);
    expect(lines[3]).to.include('Error: down').and.include('poller feed %s 1');
    expect(lines.slice(4)).to.eql([
      '100%d down (xb: poller feed %s 2)',
      'undefined (xb: poller feed %s 3)',
    ]);
  });
});
