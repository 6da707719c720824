import { getEventListeners } from 'node:events';
import { expect } from 'chai';
import { pauseWhenAway } from '../../lib/browser/index.js';
import { pollValue } from '../../lib/index.js';
import { onBothTimers } from '../support/clocks.js';

/** The rules, on a stand-in page. `system/chromium.spec.js` tries a real one. */
onBothTimers('pauseWhenAway', (t) => {
  beforeEach(() =>
    Object.assign(globalThis, { window: new EventTarget(), document: new EventTarget() }),
  );
  afterEach(() => delete globalThis.window && delete globalThis.document);

  function happen(event) {
    if (event.endsWith('line')) return window.dispatchEvent(new Event(event));
    if (event.endsWith('All')) return t.xb[event]();
    document.visibilityState = event;
    return document.dispatchEvent(new Event('visibilitychange'));
  }

  // Events come at 10, 20, 30, … ms. Left alone, the poller is called at 1000.
  for (const [events, options, expected] of [
    ['hidden', undefined, []],
    ['offline', undefined, []],
    ['hidden visible', undefined, [20, 1020]],
    ['offline online', undefined, [20, 1020]],
    ['hidden offline online visible', undefined, [40, 1040]],
    ['offline hidden visible', undefined, [30, 1030]],
    ['offline hidden', { hidden: false }, []],
    ['hidden visible online', { hidden: false }, [1000]],
    ['offline online', { offline: false }, [1000]],
    ['pauseAll hidden visible', undefined, []],
    ['hidden resumeAll', undefined, []],
  ]) {
    it(`after ${events} with ${JSON.stringify(options)} calls at [${expected.join(', ')}]`, async () => {
      pauseWhenAway(t.xb, options);
      const { times } = t.poll(undefined, { min: 1000 });
      for (const event of events.split(' ')) {
        await t.tick(10);
        happen(event);
      }
      await t.tick(1500);
      expect(times).to.eql(expected);
    });
  }

  async function returnTenTimes() {
    for (let i = 0; i < 10; i++) {
      happen('hidden');
      await t.tick(250);
      happen('visible');
      await t.tick(250);
    }
  }

  it('calls on a return only once min has passed since the last call ended', async () => {
    pauseWhenAway(t.xb);
    const { times } = t.poll(() => t.sleep(100), { min: 60_000, max: 1e6 });
    await t.tick(180_200);
    await returnTenTimes();
    await t.tick(110_000);
    await returnTenTimes();
    expect(times).to.eql([60_000, 180_100, 240_200]);
    await t.tick(130_000);
    await returnTenTimes();
    expect(times.slice(3)).to.eql([300_300, 360_400, 430_450]);
  });

  it('waits for min also in a value that has found a new subscriber', async () => {
    pauseWhenAway(t.xb);
    const times = [];
    const value = pollValue(() => times.push(t.clock.now), { xb: t.xb, min: 60_000 });
    const unsubscribe = value.subscribe(() => {});
    await t.tick(0);
    unsubscribe();
    value.subscribe(() => {});
    await returnTenTimes();
    await t.tick(55_000);
    expect(times).to.eql([0, 60_000]);
  });

  it('calls on a return at once if the last call failed', async () => {
    pauseWhenAway(t.xb);
    const failOnce = (_, call) => call === 1 && Promise.reject(new Error('offline'));
    const { times } = t.poll(failOnce, { min: 60_000, start: 'now', onError() {} });
    await t.tick(0);
    await returnTenTimes();
    expect(times).to.eql([0, 250]);
  });

  it('pauses at once in a hidden page, and can be undone', async () => {
    happen('hidden');
    const undo = pauseWhenAway(t.xb);
    const { times } = t.poll();
    await t.tick(100);
    undo();
    await t.tick(0);
    expect(times).to.eql([100]);
    const listened = [
      [document, 'visibilitychange'],
      [window, 'online'],
      [window, 'offline'],
    ];
    expect(listened.flatMap((each) => getEventListeners(...each))).to.eql([]);
  });

  it('does nothing where there is no page, but checks its input', async () => {
    delete globalThis.document;
    pauseWhenAway(t.xb)();
    const { times } = t.poll();
    await t.tick(2);
    expect(times).to.eql([2]);
    expect(() => pauseWhenAway()).to.throw(TypeError, 'registry must be');
    expect(() => pauseWhenAway(t.xb, { hiden: true })).to.throw(TypeError, 'got "hiden"');
  });
});
