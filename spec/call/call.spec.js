import { getEventListeners } from 'node:events';
import { expect } from 'chai';
import { hang, onBothTimers, rejectOnAbort } from '../support/clocks.js';

onBothTimers('A call', (t) => {
  describe('that times out', () => {
    it('is aborted, reported and abandoned', async () => {
      const backoffs = [];
      const { times } = t.poll(
        (backoff, call) => {
          backoffs.push(backoff);
          return call === 1 && hang();
        },
        { timeout: 50 },
      );
      await t.tick(64);
      expect(times).to.eql([2, 56, 64]);
      expect(backoffs.map(({ signal }) => signal.aborted)).to.eql([true, false, false]);
      expect(t.logged.splice(0)).to.eql([backoffs[0].signal.reason]);
      expect(backoffs[0].signal.reason.name).to.equal('TimeoutError');
    });

    it('changes nothing by how it settles later', async () => {
      const endings = [
        () => t.sleep(80),
        () => t.sleep(80).then(() => Promise.reject(new Error('late'))),
        ({ signal }) => rejectOnAbort(signal),
      ];
      const polls = endings.map((ending) =>
        t.poll((backoff, call) => (call === 1 ? ending(backoff) : t.sleep(40)), { timeout: 50 }),
      );
      await t.tick(104);
      for (const { times } of polls) expect(times).to.eql([2, 56, 104]);
      expect(t.logged.splice(0).map(({ name }) => name)).to.eql(Array(3).fill('TimeoutError'));
      t.xb.killAll();
      await t.tick(40);
    });

    it('after a kill frees its slot, and reports nothing', async () => {
      t.xb.init({ concurrency: 1, timeout: 50 });
      const first = t.poll(hang);
      const second = t.poll(({ kill }) => kill());
      await t.tick(10);
      t.xb.kill(first.id);
      const idle = t.track(t.xb.idle());
      await t.tick(100);
      expect([second.times, idle.at]).to.eql([[52], 52]);
    });
  });

  describe('has a signal that', () => {
    it('a kill aborts, whenever it is read', async () => {
      const kept = [];
      t.poll((backoff) => void kept.push(backoff));
      t.poll(async ({ signal }) => void kept.push({ signal }));
      t.poll(({ signal }) => (kept.push({ signal }), hang()));
      await t.tick(2);
      t.xb.killAll();
      expect(kept.map(({ signal }) => signal.reason.name)).to.eql(Array(3).fill('AbortError'));
    });

    it('a kill aborts for every callback-style call, whose work may still go on', async () => {
      const signals = [];
      t.poll(({ signal }) => void signals.push(signal));
      await t.tick(14);
      t.xb.killAll();
      expect(signals.map(({ aborted }) => aborted)).to.eql([true, true, true]);
    });

    it('is its own if it returns a promise, so listeners do not pile up', async () => {
      const counts = [];
      t.poll(async ({ signal }) => {
        signal.addEventListener('abort', () => {});
        counts.push(getEventListeners(signal, 'abort').length);
      });
      await t.tick(14);
      expect(counts).to.eql([1, 1, 1]);
    });
  });

  describe('that a kill cuts short', () => {
    const failWith = (make) => (backoff) =>
      rejectOnAbort(backoff.signal).catch((reason) => Promise.reject(make(reason)));

    it('drops the abort, bare or wrapped', async () => {
      t.poll(failWith((reason) => reason));
      t.poll(failWith((cause) => new Error('wrapped', { cause })));
      t.poll(failWith(() => new DOMException('made anew', 'AbortError')));
      t.poll(failWith(() => Object.assign(new Error('canceled'), { name: 'CanceledError' })));
      const controller = new AbortController();
      t.poll(() => rejectOnAbort(controller.signal), { signal: controller.signal });
      await t.tick(2);
      controller.abort('shutting down');
      t.xb.killAll();
      await t.tick(0);
      expect(t.logged).to.eql([]);
    });

    it("reports any other error, somebody else's abort included", async () => {
      const errors = [new Error('disk full'), new DOMException('not ours', 'AbortError')];
      t.poll(failWith(() => errors[0]));
      t.poll(() => t.sleep(5).then(() => Promise.reject(errors[1])));
      await t.tick(2);
      t.xb.killAll();
      await t.tick(5);
      expect(t.logged.splice(0)).to.eql(errors);
    });
  });

  it('reports an AbortError that no kill caused', async () => {
    const error = new DOMException('not ours', 'AbortError');
    t.poll(({ signal }) => signal && Promise.reject(error));
    await t.tick(2);
    expect(t.logged.splice(0)).to.eql([error]);
  });
});
