import { expect } from 'chai';
import { createXb, makeBackoffMachine, retry } from '../../lib/index.js';
import { gaps, onBothTimers } from '../support/clocks.js';

onBothTimers('Settings', (t) => {
  async function waits(count, options) {
    const start = t.clock.now;
    const { times } = t.poll(({ kill }, call) => call === count && kill(), options);
    await t.tick(1e7);
    return gaps(times.map((time) => time - start));
  }

  const cases = [
    [[{ min: 1, max: 20, unit: 'seconds' }], {}, [1000, 2000, 4000, 8000, 16_000, 20_000]],
    [[{ min: 1, max: 3 }, { unit: 'seconds' }], {}, [1000, 2000, 3000]],
    [[{ unit: 's', max: 5 }], {}, [2000, 4000, 5000]],
    [[{ min: '250', max: ' 1e3 ', factor: '3' }], {}, [250, 750, 1000]],
    [[{ min: ' 1.1 ', max: 'Infinity', unit: ' Secs ' }], {}, [1100, 2200]],
    [[{ min: 5 }, { min: undefined }, undefined], { max: undefined }, [5, 10]],
    [[{ min: 5000 }], {}, [5000, 10_000, 20_000, 40_000, 50_000, 50_000]],
    [[{ min: 5000 }, { min: 100 }], {}, [100, 200, 400, 800, 1000, 1000]],
    [[{ min: 5000 }], { min: 600 }, [600, 1000, 1000]],
    [[{ max: 2000 }, { min: 5000 }], { factor: 20 }, [5000, 50_000]],
    [[{ max: 2000 }, { min: 5000 }, { min: 600 }], {}, [600, 1200, 2000, 2000]],
    [[{ max: 5000 }], { min: 5000 }, [5000, 5000]],
    [[{ max: 1000 }], { min: 1000 }, [1000, 1000]],
    [[], { min: 999 }, [999, 1000, 1000]],
    [[], { min: 1000, factor: 1 }, [1000, 1000]],
    [[], { min: 1000, max: 1000 }, [1000, 1000]],
    [[{ min: '600ms' }, { max: 2000 }, { unit: 's' }], {}, [600, 1200, 2400]],
    [[{ unit: ' Minutes', min: 1, max: '90s' }], {}, [60_000, 90_000]],
    [[{ unit: 'h' }], { min: '1s', max: 0.001 }, [1000, 2000, 3600]],
    [[{ min: 5000 }, { max: 15_000 }], {}, [5000, 10_000, 15_000]],
    [[{ min: 5000 }, { min: 600 }], {}, [600, 1000]],
    [[{ min: 50 }, { max: 20 }, { jitter: 0 }], {}, [20, 20]],
    [[], { min: 0.5, unit: 'seconds' }, [500, 1000, 1000]],
    [[], { min: 1000 }, [1000, 2000, 4000, 8000, 10_000, 10_000]],
    [[], { max: 1 }, [1, 1]],
    [[{ min: 1, max: 8, unit: 's' }], { min: 3 }, [3000, 6000, 8000]],
    [[{ min: 1, max: 2, unit: 's' }], { min: 600, unit: 'MILLIS' }, [600, 1200, 2000]],
    [[{ unit: 's', max: 20 }], {}, [2000, 4000]],
    [[], { unit: 's', min: 5 }, [5000, 10_000]],
    [[], { unit: 's', max: 30 }, [2000, 4000, 8000, 16_000, 30_000]],
    [[{ min: 100 }], { unit: 's', max: 30 }, [100, 200]],
    [[], { unit: 's', timeout: 30 }, [2, 4]],
    [
      [
        { unit: 's', min: 1, max: 2 },
        { unit: 'ms', timeout: 5000 },
      ],
      {},
      [1000, 2000, 2000],
    ],
    [[{ unit: 's', min: 1, max: 2 }, { unit: 'ms' }], {}, [1000, 2000, 2000]],
    [
      [
        { unit: 's', max: 4 },
        { unit: 'ms', timeout: 5000 },
      ],
      {},
      [2000, 4000, 4000],
    ],
    [[{ unit: 's', min: 1, max: 2 }, { unit: 'ms' }, { min: 500 }], {}, [500, 1000, 2000, 2000]],
    [
      [
        { min: 100, max: 200 },
        { unit: 's', timeout: 30 },
      ],
      {},
      [100, 200, 200],
    ],
    [[{ min: 600 }, { unit: 's', timeout: 30 }], {}, [600, 1000, 1000]],
    [[{ start: ' NOW ', unref: 'false' }], {}, [0, 2, 4]],
  ];
  for (const [inits, options, expected] of cases) {
    it(`init ${JSON.stringify(inits)} and do ${JSON.stringify(options)} wait ${expected.join(', ')}`, async () => {
      inits.forEach(t.xb.init);
      expect(await waits(expected.length, options)).to.eql(expected);
    });
  }

  it('reach running pollers from their next wait, unless they have timing of their own', async () => {
    const options = [undefined, { id: 'a', onError() {}, timeout: 5 }, { min: 2 }, { jitter: 0 }];
    const polls = options.map((each) => t.poll(undefined, each));
    await t.tick(3);
    t.xb.init({ min: 10, max: 15 });
    await t.tick(30);
    const [following, own] = ['2,6,16,31', '2,6,14,30'];
    expect(polls.map(({ times }) => times.join())).to.eql([following, following, own, own]);
  });

  it('other than timing reach every poller', async () => {
    const errors = [];
    t.poll(() => Promise.reject('failed'), { min: 5 });
    t.xb.init({ onError: (error) => errors.push(error) });
    await t.tick(5);
    expect(errors).to.eql(['failed']);
  });

  it('of one poller do not leak to the next, or change with the object given', async () => {
    const options = { min: 10, max: 20 };
    const first = t.poll(undefined, options);
    options.max = 15;
    const second = t.poll(undefined, options);
    const third = t.poll(undefined, { ...options, start: 'now' });
    await t.tick(30);
    expect([first, second, third].map(({ times }) => times.join())).to.eql([
      '10,30',
      '10,25',
      '0,10,25',
    ]);
  });

  it('keep the speed of running pollers when init names another unit', async () => {
    t.xb.init({ unit: 's', min: 1, max: 2 });
    const { times } = t.poll();
    await t.tick(1500);
    t.xb.init({ unit: 'ms', timeout: 5000 });
    await t.tick(5500);
    expect(times).to.eql([1000, 3000, 5000, 7000]);
  });

  it("are read from a class's getters and from a prototype", async () => {
    const controller = new AbortController();
    class Options {
      get min() {
        return 50;
      }
      get signal() {
        return controller.signal;
      }
    }
    const polls = [t.poll(undefined, new Options()), t.poll(undefined, Object.create({ min: 60 }))];
    await t.tick(60);
    controller.abort();
    await t.tick(120);
    expect(polls.map(({ times }) => times)).to.eql([[50], [60, 180]]);
  });

  it('are refused in a promise, a Map, a list or a function', async () => {
    // oxlint-disable-next-line no-thenable
    const thenable = Object.create({ then() {} });
    for (const options of [Promise.resolve({}), thenable, new Map([['min', 5]]), [], () => {}]) {
      for (const use of [t.xb.init, createXb, makeBackoffMachine, t.xb.do.bind(null, () => {})]) {
        expect(() => use(options)).to.throw(TypeError, 'options must be an object');
      }
      expect(await retry(() => {}, options).catch(String)).to.include('options must be an object');
    }
  });

  const refused = [
    [{ min: 0 }, RangeError, /min must be a positive number.*; got 0/],
    [{ min: -1 }, RangeError, 'got -1'],
    [{ min: NaN }, RangeError, 'got NaN'],
    [{ min: Infinity }, RangeError, 'got Infinity'],
    [{ min: '0s' }, RangeError, 'got "0s"'],
    [{ min: '' }, TypeError, 'got ""'],
    [{ min: '0x10' }, TypeError, 'got "0x10"'],
    [{ min: '1,000' }, TypeError, 'got "1,000"'],
    [{ min: null }, TypeError, 'got null'],
    [{ min: Object.create(null) }, TypeError, 'got Object'],
    [{ max: true }, TypeError, /max must be a positive number or Infinity.*; got true/],
    [{ min: 9, max: 8 }, RangeError, 'min must be at most max (8); got 9'],
    [{ unit: 'months' }, RangeError, 'ms, s, min, h or days; got "months"'],
    [{ unit: 1 }, TypeError, 'unit must be'],
    [{ factor: 0.5 }, RangeError, 'factor must be 1 or more'],
    [{ jitter: 1.5 }, RangeError, 'jitter must be a number from 0 to 1'],
    [{ timeout: 0 }, RangeError, 'timeout'],
    [{ start: 'later' }, RangeError, 'wait, now, spread'],
    [{ unref: 1 }, TypeError, 'unref'],
    [{ onError: 'log' }, TypeError, 'onError must be a function'],
    [{ mni: 5 }, TypeError, /min, max, .*; got "mni"/],
    [{ toString: 5 }, TypeError, 'got "toString"'],
  ];
  for (const [options, Kind, message] of refused) {
    it(`are refused whole for: ${message}`, async () => {
      const all = { factor: 3, ...options };
      expect(() => t.xb.init(all)).to.throw(Kind, message);
      expect(() => t.xb.do(() => {}, all)).to.throw(Kind, message);
      expect(() => createXb(all)).to.throw(Kind, message);
      expect(t.xb.list()).to.eql([]);
      expect(await waits(2)).to.eql([2, 4]);
    });
  }

  it('are refused where they do not belong, as is a callback that is no function', () => {
    const start = (options) => () => t.xb.do(() => {}, options);
    expect(() => t.xb.do('poll')).to.throw(TypeError, 'callback must be a function; got "poll"');
    for (const options of [null, 500, { id: '' }, { id: 42 }, { concurrency: 1 }]) {
      expect(start(options)).to.throw(TypeError);
    }
    for (const signal of [null, new AbortController(), { aborted: false }]) {
      expect(start({ signal })).to.throw(TypeError, 'signal must be an AbortSignal');
    }
    expect(() => t.xb.init({ id: 'a' })).to.throw(TypeError, 'got "id"');
    for (const concurrency of [0, 1.5])
      expect(() => t.xb.init({ concurrency })).to.throw(RangeError);
  });

  it('that are one duration get a message that suggests min and max', async () => {
    const hint = 'options must be an object, such as { min, max }';
    for (const options of [1000, '30s']) {
      expect(() => t.xb.do(() => {}, options)).to.throw(TypeError, hint);
      expect(() => t.xb.init(options)).to.throw(TypeError, hint);
      expect(await retry(() => {}, options).catch(String)).to.include(hint);
    }
  });
});
