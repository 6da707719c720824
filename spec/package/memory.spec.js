import { expect } from 'chai';
import { runModule } from '../support/process.js';

/** Runs `round` twice in a process of its own, and gives how much the second one grew the heap. */
async function growth(source) {
  return Number(
    await runModule(`
      import Xb, { makeBackoffMachine, retry } from 'xb';
      ${source}
      const heap = async () => (await new Promise(setImmediate), gc(), gc(), process.memoryUsage().heapUsed);
      await round(0.1);
      const before = await heap();
      await round(1);
      console.log((await heap()) - before);
      process.exit();`),
  );
}

/** Less than half a byte for each of a million operations. */
const FLAT = 400_000;

describe('Memory', () => {
  it('stays flat over a year of failures, one a minute', async () => {
    const source = `
      import FakeTimers from '@sinonjs/fake-timers';
      const clock = FakeTimers.install({ toFake: ['setTimeout', 'clearTimeout'] });
      Error.stackTraceLimit = 0;
      const id = Xb.do(() => { throw new Error('down'); }, { max: 60_000, timeout: 1000, onError() {} });
      async function round(years) {
        for (let day = 0; day < years * 365; day++) await clock.tick(86_400_000);
        if (Xb.inspect(id).failures < years * 525_600) throw new Error('it stopped polling');
      }`;
    expect(await growth(source)).to.be.below(FLAT);
  });

  it('stays flat over a million pollers started and killed', async () => {
    const source = `
      const { signal } = new AbortController();
      Xb.do(() => {}, { min: 1e6, signal });
      function round(share) {
        for (let i = 0; i < share * 1e6; i++) Xb.kill(Xb.do(() => {}, { min: 1e6 + i, signal }));
      }`;
    expect(await growth(source)).to.be.below(FLAT);
  });

  it('stays flat while a million groups come and go, with their spacing and holds', async () => {
    const source = `
      Xb.init({ start: 'now', groups: { concurrency: 1, rate: 500 } });
      let groups = 0;
      const callOnce = () => new Promise((resolve) => {
        Xb.do(({ holdGroupMs, kill }) => resolve(kill(holdGroupMs(groups % 3))), { group: 'g' + groups++ });
      });
      async function round(share) {
        for (let done = 0; done < share * 1e6; done += 5000) await Promise.all(Array.from({ length: 5000 }, callOnce));
        await new Promise((resolve) => setTimeout(resolve, 200));
      }`;
    expect(await growth(source)).to.be.below(FLAT);
  });

  it('stays flat over a million retries on one signal', async () => {
    const source = `
      const { signal } = new AbortController();
      const error = new Error('once');
      const failOnce = ({ attempt }) => { if (attempt === 1) throw error; };
      async function round(share) {
        for (let done = 0; done < share * 1e6; done += 5000) {
          await Promise.all(Array.from({ length: 5000 }, () => retry(failOnce, { min: 1, signal })));
        }
      }`;
    expect(await growth(source)).to.be.below(FLAT);
  });

  it('is at most 400 B a poller, with options that differ from poller to poller', async () => {
    const source = `
      const poll = () => {};
      function round(share) {
        for (let i = 0; i < share * 1e5; i++) Xb.do(poll, { min: 1e6 + i, max: 1e7 + i });
      }`;
    expect((await growth(source)) / 1e5).to.be.within(100, 400);
  });

  it("holds none of a killed poller's callback, options or async context, and no older error", async () => {
    const printed = await runModule(`
      import { AsyncLocalStorage } from 'node:async_hooks';
      import { setTimeout as sleep } from 'node:timers/promises';
      import Xb from 'xb';
      const refs = {};
      const watch = (name, object) => ((refs[name] ??= new WeakRef(object)), object);
      const storage = new AsyncLocalStorage();
      const failing = Xb.do(() => Promise.reject(watch('first error', {})), { min: 50, onError() {} });
      const id = storage.run(watch('context', {}), () =>
        Xb.do(watch('callback', () => {}), { onError: watch('onError', () => {}) }));
      while (Xb.inspect(failing).failures < 2) await sleep(10);
      Xb.kill(id);
      await sleep(1);
      gc();
      console.log(Object.keys(refs).length, Object.keys(refs).filter((name) => refs[name].deref()));
      Xb.killAll();`);
    expect(printed).to.equal('4 []');
  });
});
