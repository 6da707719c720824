import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import sinon from 'sinon';
import { createXb, makeBackoffMachine } from '../../lib/index.js';
import { run, runModule } from '../support/process.js';

/** Only lower bounds and orders are checked here: a busy machine may be late by any amount. */
for (const wrapped of [false, true]) {
  describe(`On real time and ${wrapped ? 'host timers' : 'the shared queue'}`, () => {
    // Node's own timers can be up to a millisecond ahead of the clock.
    const slack = wrapped ? 1 : 0;
    const prelude = `import Xb, { retry } from 'xb';
      if (${wrapped}) { const real = setTimeout; globalThis.setTimeout = (...args) => real(...args); }`;
    beforeEach(() => wrapped && sinon.spy(globalThis, 'setTimeout'));
    afterEach(() => sinon.restore());

    it('no wait is cut short, however long the calls take', async () => {
      const xb = createXb({ min: 3, max: 24 });
      const polls = Array.from({ length: 50 }, async (_, index) => {
        await sleep(index % 7);
        const waits = [];
        let ended = performance.now();
        await new Promise((resolve) => {
          xb.do(({ kill }) => {
            if (waits.push(performance.now() - ended) === 5) resolve(kill());
            Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, index % 10 ? 0 : 1.5);
            ended = performance.now();
          });
        });
        return waits.map((ms, call) => ms - [3, 6, 12, 24, 24][call]);
      });
      expect(Math.min(...(await Promise.all(polls)).flat())).to.be.at.least(-slack);
      if (wrapped) expect(setTimeout.callCount).to.be.at.least(250);
    });

    it('a machine has been waiting for at least its waits', async () => {
      const machine = makeBackoffMachine({ firstDuration: 2 });
      for (const total of [2, 6, 14]) {
        await machine.wait();
        expect(machine.elapsedMs()).to.be.at.least(total);
      }
    });

    it('a poller holds the process until its kill, and no longer', async () => {
      const printed = await runModule(`${prelude}
        const timers = () => process.getActiveResourcesInfo().filter((kind) => kind === 'Timeout').length;
        const long = Xb.do(() => {}, { min: 1e7 });
        Xb.do(({ attempt, kill }) => {
          if (attempt < 4) return;
          kill();
          setImmediate(() => console.log(timers(), Xb.kill(long), timers()));
        });`);
      expect(printed).to.equal('1 true 0');
    });

    it("a poller holds the process while it waits for a killed call's slot", async () => {
      const printed = await runModule(`${prelude}
        Xb.init({ concurrency: 1, timeout: 50 });
        Xb.do(({ kill }) => new Promise(kill));
        Xb.do(({ kill }) => kill(console.log('served')));
        Xb.do(() => {}, { unref: true });`);
      expect(printed).to.equal('served');
    });

    it('a poller that is killed while it waits for a slot lets go of the process', async () => {
      const printed = await runModule(`${prelude}
        Xb.init({ concurrency: 1 });
        Xb.do(() => new Promise(() => {}), { unref: true });
        Xb.do(() => {}, { unref: true });
        const id = Xb.do(() => {});
        while (Xb.inspect(id).state !== 'queued') await new Promise(setImmediate);
        console.log(Xb.kill(id));`);
      expect(printed).to.equal('true');
    });

    it('close holds the process until a call that does not has ended', async () => {
      const printed = await runModule(`${prelude}
        const id = Xb.do(() => new Promise(() => {}), { unref: true, timeout: 200, start: 'now', onError() {} });
        while (!Xb.inspect(id).calls) await new Promise(setImmediate);
        await Xb.close();
        console.log('closed');`);
      expect(printed).to.equal('closed');
    });

    for (const [where, settings, options] of [
      ['a registry', { concurrency: 1 }, {}],
      ['a group', { groups: { concurrency: 1 } }, { group: 'host' }],
    ]) {
      it(`unref pollers whose I/O keeps the slot of ${where} busy let the process exit`, async () => {
        const printed = await runModule(`${prelude}
          Xb.init({ ...${JSON.stringify(settings)}, unref: true });
          const io = () => new Promise((resolve) => setTimeout(resolve, 10));
          for (let i = 0; i < 10; i++) Xb.do(io, { ...${JSON.stringify(options)}, min: 1, max: 1 });
          while (!Xb.list().every(({ calls }) => calls > 1)) await io();
          process.on('exit', () => console.log(Xb.list().length));`);
        expect(printed).to.equal('10');
      });
    }

    it("unref pollers and retries, and a killed call's timeout, do not hold the process", async () => {
      const printed = await runModule(`${prelude}
        Xb.do(() => {}, { unref: true });
        retry(() => Promise.reject(), { unref: true, attempts: Infinity, deadline: 1e7 });
        Xb.do(({ kill }) => new Promise(() => console.log('killed', kill())), { timeout: 1e7 });`);
      expect(printed).to.equal('killed undefined');
    });
  });
}

describe("Under node:test's mock timers", () => {
  it('time is read from the mocked Date', async () => {
    const source = `import { mock } from 'node:test';
      import Xb from './lib/index.js';
      mock.timers.enable({ apis: ['Date'] });
      const id = Xb.do(() => {}, { min: 100 });
      mock.timers.tick(30);
      console.log('due in', Xb.inspect(id).dueInMs);
      Xb.kill(id);`;
    const args = ['--import=tsx', '--input-type=module', '--eval', source];
    expect(await run(process.execPath, args)).to.equal('due in 70');
  });

  // The mock clock has whole milliseconds, which the spacing of these rates has not.
  for (const rate of [3, 7, 30, 300]) {
    for (const settings of [{ rate }, { groups: { rate } }]) {
      it(`tick returns under ${JSON.stringify(settings)}, and the rate is kept`, async () => {
        const printed = await runModule(`import { mock } from 'node:test';
          import Xb from 'xb';
          mock.timers.enable();
          Xb.init({ ...${JSON.stringify(settings)}, min: 1, max: 1 });
          let calls = 0;
          for (let i = 0; i < 10; i++) Xb.do(() => void calls++, { group: 'host' });
          for (let ms = 0; ms < 10_000; ms++) mock.timers.tick(1);
          const counted = calls;
          mock.timers.tick(1000);
          console.log(counted);`);
        expect(Number(printed)).to.be.within(rate * 9.5, rate * 10 + 1);
      });
    }
  }
});

describe('When imported under a fake that is then removed', () => {
  for (const faked of ['hrtime', 'nextTick']) {
    it(`pollers do not depend on the fake ${faked}`, async () => {
      const printed = await runModule(`
        import { createRequire } from 'node:module';
        import FakeTimers from '@sinonjs/fake-timers';
        const clock = FakeTimers.install({ toFake: ['${faked}'] });
        const Xb = createRequire(process.cwd() + '/')('xb');
        clock.uninstall();
        let calls = 0;
        for (let i = 0; i < 200; i++) Xb.do(async ({ kill }) => kill(calls++));
        process.on('exit', () => console.log(calls));`);
      expect(printed).to.equal('200');
    });
  }
});

describe("On a runtime without Node's built-in modules", () => {
  it('pollers run on host timers', async () => {
    const source = `delete process.getBuiltinModule;
      const { default: Xb } = await import('./lib/index.js');
      Xb.do(({ attempt, kill }) => attempt === 3 && kill(console.log('polled')));`;
    const args = ['--import=tsx', '--input-type=module', '--eval', source];
    expect(await run(process.execPath, args)).to.equal('polled');
  });
});
