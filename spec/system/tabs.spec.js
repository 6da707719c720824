import { expect } from 'chai';
import { eventually, serve } from '../support/server.js';
import { BROWSERS, useBrowser } from './support/browsers.js';
import { scriptSite } from './support/script-site.js';

/** Runs in each tab. The server's answer says what the callback does. */
function start(label, options) {
  if (options.away) Xb.pauseWhenAway(Xb);
  window.share = (name) => {
    const callback = async ({ signal, holdMs }) => {
      const request = { signal: options.ignoresSignal ? null : signal, cache: 'no-store' };
      const response = await fetch(`/data?label=${label}&name=${name}`, request);
      const { value, hold, uncloneable } = await response.json();
      holdMs(hold);
      if (uncloneable === 'error') throw document.body;
      return uncloneable ? document.body : { value };
    };
    const polled = Xb.pollValue(callback, { jitter: 0, onError() {}, ...options.timing });
    return Xb.shareAcrossTabs(polled, `${name}:user-1`);
  };
  window.shared = share('data');
  /** Each value that the tab has shown. */
  window.shown = [];
  window.unsubscribe = shared.subscribe(({ value: { value = 'none' } = {} }) => {
    if (shown.at(-1) !== value) shown.push(value);
  });
}

/** Runs in a tab. Gives the poller of the tab that polls. */
const activePoller = () => Xb.list().find(({ state }) => state !== 'paused');

const HOUR = 3_600_000;

for (const browser of BROWSERS) describe(`Tabs in ${browser}`, () => specify(browser));

function specify(browser) {
  const openPage = useBrowser(browser);
  let server, tabs, opened, answer, calls;

  beforeEach(async () => {
    [tabs, opened, answer, calls] = [[], 0, { value: 0 }, []];
    const app = (await scriptSite()).get('/data', (request, response) => {
      calls.push({ ...request.query, ...answer, response });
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

  /** Has `confirm()` block a tab, and gives the function that lets it go on. */
  async function getStuck(tab) {
    const opens = tab.page.dialogOpens();
    await tab.page.evaluate(() => void setTimeout(() => confirm('Go on?')));
    await opens;
    forget(tab);
    return async () => {
      await tab.page.closeDialog();
      tabs.push(tab);
    };
  }

  /** Starts a call that the server leaves open, and gives the function that answers it. */
  async function leaveCallOpen() {
    answer = { hang: true };
    const call = nextCall();
    await inAll(() => void (shown.length = 0));
    await tabOf(calls.at(-1)).page.evaluate(() => void shared.refresh().catch(() => {}));
    const { response } = await call;
    return (value) => new Promise((resolve) => response.json({ value }).on('close', resolve));
  }

  /** Has one more call give `'last'`, and then tells what each tab has shown. */
  async function shownInTheEnd() {
    answer = { value: 'last' };
    for (const { response } of calls) if (!response.headersSent) response.json(answer);
    await tabs[0].page.evaluate(() => shared.refresh());
    await allHave('last');
    return inAll(() => shown.filter((value) => value !== 0).join());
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

  for (const [method, write, written] of [
    ['set', () => shared.set({ value: 'written' }), 'written'],
    ['clear', () => shared.clear(), 'none'],
  ]) {
    const options = { ignoresSignal: true, timing: { min: '1 min' } };
    const allShow = () =>
      eventually(async () => (await inAll(() => shown.at(-1))).every((v) => v === written));

    for (const [role, index] of Object.entries({ 'the polling tab': 0, 'another tab': 3 })) {
      it(`all get a ${method} in ${role}, which a running call does not undo`, async () => {
        await openFive(options);
        const answerLate = await leaveCallOpen();
        await tabs[index].page.evaluate(write);
        await allShow();
        await answerLate('stale');
        expect(await shownInTheEnd()).to.eql(Array(5).fill(`${written},last`));
      });
    }

    it(`keep a ${method} that a stuck tab hears of only after its call has ended`, async () => {
      await openFive(options);
      const answerLate = await leaveCallOpen();
      const goOn = await getStuck(tabs[0]);
      await answerLate('stale');
      await tabs[2].page.evaluate(write);
      await allShow();
      await goOn();
      await allShow();
      // The stuck tab, which is now the last, may show its answer until it reads its messages.
      expect((await shownInTheEnd()).slice(0, 4)).to.eql(Array(4).fill(`${written},last`));
    });
  }

  it('all get a set in a tab that has no subscriber', async () => {
    await openFive({ timing: { min: '1 min' } });
    await tabs[3].page.evaluate(() => (unsubscribe(), shared.set({ value: 'written' })));
    await allHave('written');
    expect(calls).to.have.length(1);
  });

  it('share the value of each key of valuesByKey, and all get its clear', async () => {
    await openFive({ timing: { min: '1 min' } });
    const jobs = () => inAll(() => `${job(1).get().value?.value} ${job('2').get().value?.value}`);
    const allShow = (text) => eventually(async () => (await jobs()).every((each) => each === text));
    calls.length = 0;
    answer = { value: 'a' };
    for (const { page } of tabs) {
      await page.evaluate(() => {
        window.job = Xb.valuesByKey((id) => share(`job-${id}`));
        window.views = [1, '1', 2].map(job);
        for (const view of views) view.subscribe(() => {});
      });
    }
    await allShow('a a');
    expect(calls.map(({ name }) => name)).to.have.members(['job-1', 'job-2']);

    await tabs[2].page.evaluate(() => job(2).set({ value: 'b' }));
    await allShow('a b');

    answer = { hang: true };
    await tabs[4].page.evaluate(() => job.clear());
    await allShow('undefined undefined');
    await nextCall(3);
    for (const { response } of calls.slice(2)) response.json({ value: 'c' });
    const viewed = () => inAll(() => views.map((view) => view.get().value?.value));
    await eventually(async () => (await viewed()).flat().every((value) => value === 'c'));
    expect(calls).to.have.length(4);
  });

  describe('in two visible windows, with the polling one stuck in confirm()', () => {
    async function openTwo(timing) {
      const both = [await open({ timing }), await open({ timing })];
      await allHave(0);
      expect(await inAll(() => document.hidden)).to.eql([false, false]);
      return [await getStuck(both[0]), both[1]];
    }
    const onePolls = () =>
      eventually(async () => (await inAll(activePoller)).filter(Boolean).length === 1);

    it('go on in the other after a missed call', async () => {
      const [goOn] = await openTwo({ min: 50, max: 50 });
      answer = { value: 1 };
      await allHave(1);
      expect(calls.at(-1).label).to.equal('tab2');
      await goOn();
      answer = { value: 2 };
      await allHave(2);
      await onePolls();
    });

    it('go on in the other if it was in a call', async () => {
      answer = { hang: true };
      const first = await open({ timing: { min: '1h', timeout: '1h' } });
      await nextCall(0);
      answer = { value: 1 };
      const { page } = await open(first.options);
      await eventually(() => page.evaluate(() => shared.get().running));
      const goOn = await getStuck(first);
      await allHave(1);
      await goOn();
      await allHave(1);
      await onePolls();
    });

    it('go on in the other after an unanswered refresh', async () => {
      const [goOn, other] = await openTwo({ min: '1h' });
      answer = { value: 1 };
      expect(await other.page.evaluate(() => shared.refresh())).to.eql({ value: 1 });
      expect(calls.map(({ label }) => label)).to.eql(['tab1', 'tab2']);
      await goOn();
      await allHave(1);
      await onePolls();
      expect(await other.page.evaluate(() => shown)).to.eql(['none', 0, 1]);
    });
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
