import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import express from 'express';
import { installPacked } from '../support/installed.js';
import { eventually, serve } from '../support/server.js';
import { startChromium } from './support/chromium.js';
import { connectDevTools } from './support/devtools.js';

/** Runs in each tab. The server's answer says what the callback does. */
function start(label, options) {
  if (options.away) Xb.pauseWhenAway(Xb);
  const callback = async ({ signal, holdMs }) => {
    const response = await fetch(`/data?${label}`, { signal, cache: 'no-store' });
    const { value, hold, uncloneable } = await response.json();
    holdMs(hold);
    if (uncloneable === 'error') throw document.body;
    return uncloneable ? document.body : { value };
  };
  const polled = Xb.pollValue(callback, { jitter: 0, onError() {}, ...options.timing });
  window.shared = Xb.shareAcrossTabs(polled, 'data:user-1');
  window.unsubscribe = shared.subscribe(() => {});
}

describe('Five tabs in Chromium', () => {
  let script, program, devTools, server, tabs, opened, answer, calls, errors;

  before(async () => {
    script = readFileSync(join((await installPacked()).cwd, 'node_modules/xb/dist/xb.min.js'));
    program = await startChromium();
    devTools = await connectDevTools(program.url);
    devTools.on('Runtime.exceptionThrown', ({ params }) => errors.push(params.exceptionDetails));
  });
  after(() => {
    devTools.close();
    return program.stop();
  });
  beforeEach(async () => {
    [tabs, opened, answer, calls, errors] = [[], 0, { value: 0 }, [], []];
    const app = express()
      .get('/', (_, response) =>
        response.send('<link rel="icon" href="data:,"><script src="xb.js"></script>'),
      )
      .get('/xb.js', (_, response) => response.type('js').send(script))
      .get('/data', (request, response) => {
        calls.push({ label: request.url.split('?')[1], at: performance.now() });
        if (!answer.hang) response.json(answer);
      });
    server = await serve((request, response) => app(request, response));
  });
  afterEach(async () => {
    await Promise.all(tabs.map(({ page }) => page.close()));
    await server.close();
    expect(errors).to.eql([]);
  });

  async function open(options) {
    const page = await devTools.openPage(server.url);
    // The page may be replacing its blank document as this asks.
    await eventually(() => page.evaluate(() => 'Xb' in window).catch(() => false));
    const tab = { page, options, label: `tab${++opened}` };
    await page.evaluate(`() => (${start})('${tab.label}', ${JSON.stringify(options)})`);
    tabs.push(tab);
    return tab;
  }
  async function openFive(options) {
    while (tabs.length < 5) await open(options);
    await allHave(answer.value);
  }
  async function setVisible({ page }, visible) {
    await page.setWindowState(visible ? 'normal' : 'minimized');
    await eventually(async () => (await page.evaluate(() => !document.hidden)) === visible);
  }
  const forget = (tab) => tabs.splice(tabs.indexOf(tab), 1);
  const inAll = (action) => Promise.all(tabs.map(({ page }) => page.evaluate(action)));
  const allHave = (value) =>
    eventually(async () =>
      (await inAll(() => shared.get().value?.value)).every((v) => v === value),
    );
  const nextCall = (index = calls.length) => eventually(() => calls[index]);
  const tabOf = (call) => tabs.find(({ label }) => label === call.label);

  /** Each resolves once the browser has done it, with a function that restores five tabs. */
  const FAULTS = {
    async close(tab) {
      forget(tab);
      await tab.page.close();
      return () => open(tab.options);
    },
    async crash(tab) {
      forget(tab);
      await tab.page.crash();
      return () => tab.page.close().then(() => open(tab.options));
    },
    async hide(tab) {
      await setVisible(tab, false);
      return () => setVisible(tab, true);
    },
    async unsubscribe({ page }) {
      await page.evaluate(() => unsubscribe());
      return () => page.evaluate(() => void (window.unsubscribe = shared.subscribe(() => {})));
    },
  };

  it('make the requests of one, and a new tab gets the state with none', async () => {
    await openFive({ timing: { min: 60_000 } });
    const states = await inAll(() => shared.get());
    expect(states).to.eql(Array(5).fill(states[0]));
    expect(calls).to.have.length(1);

    answer = { value: 1 };
    const many = () => Promise.all([shared.refresh(), shared.refresh(), shared.refresh()]);
    expect(await tabs[3].page.evaluate(many)).to.eql(Array(3).fill({ value: 1 }));
    await allHave(1);
    expect(calls.map(({ label }) => label)).to.eql(['tab1', 'tab1']);
  });

  it('hand the state to a new tab that takes over from hidden ones, with no request', async () => {
    const options = { timing: { min: 60_000 } };
    await openFive(options);
    for (const tab of tabs) await setVisible(tab, false);
    const { page } = await open(options);
    await allHave(0);
    await eventually(() => page.evaluate(() => Xb.list()[0].state === 'waiting'));
    expect(calls).to.have.length(1);
  });

  for (const away of [false, true]) {
    it(`go on within a second of each fault${away ? ', beside pauseWhenAway' : ''}`, async () => {
      await openFive({ away, timing: { min: 50, max: 50 } });
      const faults = Object.entries(FAULTS);
      const rounds = Number(process.env.XB_TAB_FAULTS ?? 12);
      const takeovers = [];
      for (let round = 1; round <= rounds; round++) {
        const [name, fault] = faults[round % faults.length];
        const leader = tabOf(await nextCall());
        // The leader is lost in a call, and the others wait for it to answer their refreshes.
        answer = { hang: true };
        await sleep(100);
        const others = tabs.filter((tab) => tab !== leader).map(({ page }) => page);
        for (const page of others)
          await page.evaluate(() => void (window.fresh = shared.refresh()));
        answer = { value: round };
        const before = calls.length;
        const restore = await fault(leader);
        const since = performance.now();
        const call = await eventually(() =>
          calls.slice(before).find((c) => tabOf(c) && tabOf(c) !== leader),
        );
        takeovers.push(Math.round(call.at - since));
        expect(call.at - since, name).to.be.below(1000);
        for (const page of others)
          expect(await page.evaluate(() => fresh)).to.eql({ value: round });
        await restore();
        await allHave(round);
      }
      const settled = calls.length;
      await nextCall(settled + 9);
      expect(new Set(calls.slice(settled).map(({ label }) => label)).size).to.equal(1);
      if (process.env.XB_TAB_FAULTS) console.log(`slowest takeover: ${Math.max(...takeovers)} ms`);
    }).timeout(600_000);
  }

  for (const [name, fault] of Object.entries(FAULTS)) {
    it(`keep a hold through this fault: ${name}`, async () => {
      await openFive({ timing: { min: 60_000 } });
      const refresh = ({ page }) => page.evaluate(() => shared.refresh());
      answer = { value: 0, hold: 2500 };
      await refresh(tabs[1]);
      const held = calls.at(-1);
      await fault(tabOf(held));
      await refresh(tabs.at(-1));
      expect(calls.at(-1).label).not.to.equal(held.label);
      expect(calls.at(-1).at - held.at).to.be.above(2490);
    });
  }

  it('go on doubling from the delay that the lost tab had reached', async () => {
    await openFive({ timing: { min: 40, factor: 100, max: 1e12 } });
    // A refresh starts the waits over: 40 ms, 4 s and 400 s.
    await tabs[0].page.evaluate(() => shared.refresh());
    const isWaitingLong = () => shared.get().nextCallAt - shared.get().updatedAt > 3000;
    await eventually(() => tabs[0].page.evaluate(isWaitingLong));
    const [last, count] = [calls.at(-1), calls.length];
    await FAULTS.crash(tabOf(last));
    const next = await nextCall(count);
    expect(next.at - last.at).to.be.above(3990);
    await eventually(() => tabOf(next).page.evaluate(() => Xb.list()[0].delayMs === 400_000));
  });

  it('rest beside pauseWhenAway while all are hidden, and go on in the one that shows', async () => {
    await openFive({ away: true, timing: { min: 50, max: 50 } });
    for (const tab of tabs) await setVisible(tab, false);
    await sleep(500);
    const before = calls.length;
    // Longer than the second to which hidden pages are throttled.
    await sleep(1500);
    expect(calls).to.have.length(before);
    answer = { value: 1 };
    await setVisible(tabs[2], true);
    await allHave(1);
    expect(calls[before].label).to.equal('tab3');
  });

  for (const what of ['value', 'error']) {
    it(`give a clear error if the ${what} cannot be cloned, and keep the last value`, async () => {
      await openFive({ timing: { min: 60_000 } });
      answer = { uncloneable: what };
      const error = await tabs[4].page.evaluate(() => shared.refresh().catch(String));
      expect(error).to.include(`TypeError: xb: the ${what} cannot be cloned for other tabs`);
      expect(await inAll(() => shared.get().value)).to.eql(Array(5).fill({ value: 0 }));
    });
  }
});
