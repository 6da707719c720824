import { expect } from 'chai';
import { eventually, serve } from '../support/server.js';
import { BROWSERS, useBrowser } from './support/browsers.js';
import { scriptSite } from './support/script-site.js';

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

/** Runs in a tab. Gives the poller of the tab that polls. */
const activePoller = () => Xb.list().find(({ state }) => state !== 'paused');

const HOUR = 3_600_000;

for (const browser of BROWSERS) describe(`Five tabs in ${browser}`, () => specify(browser));

function specify(browser) {
  const openPage = useBrowser(browser);
  let server, tabs, opened, answer, calls;

  beforeEach(async () => {
    [tabs, opened, answer, calls] = [[], 0, { value: 0 }, []];
    const app = (await scriptSite()).get('/data', (request, response) => {
      calls.push({ label: request.url.split('?')[1], ...answer });
      if (!answer.hang) response.json(answer);
    });
    server = await serve((request, response) => app(request, response));
  });
  afterEach(() => server.close());

  async function open(options) {
    const page = await openPage(server.url);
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
    await page.setVisible(visible);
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

  // WebDriver BiDi has no command that crashes a page.
  if (browser === 'Firefox') delete FAULTS.crash;

  /** Waits for a tab other than `lost` to poll, and gives it with its poller. */
  function successorOf(lost) {
    return eventually(async () => {
      const pollers = await inAll(activePoller);
      return tabs
        .map((tab, i) => ({ ...tab, poller: pollers[i] }))
        .find(({ label, poller }) => poller && label !== lost.label);
    });
  }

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
    await eventually(() => page.evaluate(() => Xb.list()[0]?.state === 'waiting'));
    expect(calls).to.have.length(1);
  });

  for (const away of [false, true]) {
    it(`go on after each fault${away ? ', beside pauseWhenAway' : ''}`, async () => {
      await openFive({ away, timing: { min: 50, max: 50 } });
      const faults = Object.values(FAULTS);
      const rounds = Number(process.env.XB_TAB_FAULTS ?? 2 * faults.length);
      for (let round = 1; round <= rounds; round++) {
        const fault = faults[round % faults.length];
        const leader = tabOf(await nextCall());
        // The leader is lost in a call, and the others wait for it to answer their refreshes.
        answer = { hang: true };
        await eventually(() => calls.at(-1).hang);
        const others = tabs.filter((tab) => tab !== leader).map(({ page }) => page);
        for (const page of others)
          await page.evaluate(() => void (window.fresh = shared.refresh()));
        answer = { value: round };
        const restore = await fault(leader);
        for (const page of others)
          expect(await page.evaluate(() => fresh)).to.eql({ value: round });
        await restore();
        await allHave(round);
      }
      const settled = calls.length;
      await nextCall(settled + 9);
      expect(new Set(calls.slice(settled).map(({ label }) => label)).size).to.equal(1);
    }).timeout(600_000);
  }

  for (const [name, fault] of Object.entries(FAULTS)) {
    it(`keep a hold through this fault: ${name}`, async () => {
      await openFive({ timing: { min: 60_000 } });
      answer = { value: 1, hold: HOUR };
      await tabs[1].page.evaluate(() => shared.refresh());
      await allHave(1);
      const [leader, count] = [tabOf(calls.at(-1)), calls.length];
      await fault(leader);
      const { page } = await successorOf(leader);
      await page.evaluate(() => void shared.refresh());
      expect((await page.evaluate(activePoller)).dueInMs).to.be.above(HOUR / 2);
      expect(calls).to.have.length(count);
    });
  }

  it('go on from the delay that the lost tab had reached', async () => {
    await openFive({ timing: { min: 40, factor: HOUR / 40, max: 1e12 } });
    // A refresh starts the waits over: 40 ms, and then an hour.
    await tabs[0].page.evaluate(() => shared.refresh());
    const isWaitingLong = () => shared.get().nextCallAt - shared.get().updatedAt > 60_000;
    await eventually(async () => (await inAll(isWaitingLong)).every(Boolean));
    const [leader, count] = [tabOf(calls.at(-1)), calls.length];
    await (FAULTS.crash ?? FAULTS.close)(leader);
    const { poller } = await successorOf(leader);
    expect(poller.delayMs).to.equal(HOUR);
    expect(poller.dueInMs).to.be.within(HOUR / 2, HOUR);
    expect(calls).to.have.length(count);
  });

  it('rest beside pauseWhenAway while all are hidden, and go on in the one that shows', async () => {
    await openFive({ away: true, timing: { min: 50, max: 50 } });
    for (const tab of tabs) await setVisible(tab, false);
    await eventually(async () => !(await inAll(activePoller)).some(Boolean));
    answer = { value: 1 };
    // A timer that is longer than the poller's fires after it, however the page is throttled.
    await inAll(() => new Promise((resolve) => setTimeout(resolve, 100)));
    expect(await inAll(activePoller)).to.eql(Array(5).fill(undefined));
    await setVisible(tabs[2], true);
    await allHave(1);
    expect(calls.find(({ value }) => value === 1).label).to.equal('tab3');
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
}
