import { expect } from 'chai';
import { chromium } from 'playwright-core';
import { usePolling } from '../support/polling.js';
import { eventually } from '../support/server.js';
import { BROWSERS, useBrowser } from './support/browsers.js';
import { startChromium } from './support/chromium.js';
import { scriptSite } from './support/script-site.js';

/** Runs in a page. A program of the classic API, which gives the waits before its calls. */
function classicProgram() {
  const waits = [];
  Xb.init({ min: 0.01, max: 0.04, unit: 'seconds' });
  return new Promise((resolve) => {
    const id = Xb.do(function (backoff) {
      if (waits.push(Xb.inspect(id).delayMs) === 4) backoff.reset();
      if (waits.length === 6) resolve(Xb.kill(id) && waits);
    });
  });
}

/** `isAway` runs in the page, and `setAway` has the browser take it away or bring it back. */
async function expectRestWhileAway(page, isAway, setAway) {
  await page.evaluate(() => {
    window.calls = [];
    Xb.pauseWhenAway(Xb);
    // One would fall due while away, and one is nowhere near.
    Xb.do(({ holdMs }) => calls.push('due') && window.hasRested && holdMs(1e6), {
      min: 20,
      max: 20,
    });
    Xb.do(() => calls.push('far'), { min: 1e6 });
  });
  await setAway(true);
  await eventually(() => page.evaluate(isAway));
  // A timer that is longer than the poller's fires after it, however the page is throttled.
  const callsInAWhile = async () => {
    await new Promise((resolve) => setTimeout(resolve, 100));
    return calls.splice(0);
  };
  await page.evaluate(callsInAWhile);
  expect(await page.evaluate(callsInAWhile)).to.eql([]);
  await page.evaluate(() => (window.hasRested = true));
  await setAway(false);
  await eventually(() => page.evaluate(() => calls.includes('far')));
  expect(await page.evaluate(callsInAWhile)).to.eql(['due', 'far']);
}

for (const browser of BROWSERS) {
  describe(`A script tag in ${browser}`, () => {
    const openPage = useBrowser(browser);
    const t = usePolling();

    async function open(script) {
      const app = await scriptSite(script);
      return openPage((await t.serve((request, response) => app(request, response))).url);
    }

    for (const script of ['xb.min.js', 'xb.core.min.js']) {
      it(`with ${script} doubles, resets and kills by the classic API`, async () => {
        const page = await open(script);
        expect(await page.evaluate(classicProgram)).to.eql([10, 20, 40, 40, 10, 20]);
      });
    }

    it('has pauseWhenAway make no call while hidden, and one prompt call each on return', async () => {
      const page = await open();
      await expectRestWhileAway(
        page,
        () => document.hidden,
        (away) => page.setVisible(!away),
      );
    });
  });
}

describe('In Chromium', () => {
  const t = usePolling();
  let program, browser, page, pageErrors;

  before(async () => {
    program = await startChromium();
    browser = await chromium.connectOverCDP(program.url);
  });
  after(() => program.stop());
  beforeEach(async () => {
    pageErrors = [];
    page = (await browser.newPage()).on('pageerror', (error) => pageErrors.push(error));
  });
  afterEach(async () => {
    await page.close();
    expect(pageErrors).to.eql([]);
  });

  /** Opens a page with the script tag. Gives the server for `/data`, on the page's origin or another. */
  async function open(data = () => {}, crossOrigin = false) {
    const app = (await scriptSite()).use((request, response) =>
      data(request, response.set('access-control-allow-origin', '*')),
    );
    const serve = () => t.serve((request, response) => app(request, response));
    const home = await serve();
    await page.goto(home.url);
    home.requests.length = 0;
    return crossOrigin ? serve() : home;
  }

  function pollUrl(url) {
    return page.evaluate((target) => {
      Object.assign(window, { got: [], waits: [] });
      const onError = (error) => got.push(`${error.name} ${error.status}`);
      return Xb.pollUrl(target, async (response) => got.push(await response.text()), {
        min: 5,
        max: 20,
        onError,
        onCall: ({ waitMs }) => waits.push(waitMs),
      });
    }, url);
  }
  const got = () => page.evaluate(() => window.got);

  it('slots, timeouts, holds, pauses, signals and retries work', async () => {
    await open();
    const events = await page.evaluate(async () => {
      const seen = [];
      const controller = new AbortController();
      const xb = Xb.createXb({ concurrency: 1, start: 'now', min: 1e6, timeout: 100 });
      xb.do(() => new Promise(() => {}), { onError: ({ name }) => seen.push(name) });
      for (const id of 'abc') {
        xb.do(({ holdMs }) => holdMs(seen.push(id) * 1e7), { id, signal: controller.signal });
      }
      await Xb.until(() => xb.inspect('c').state === 'queued', { min: 1 });
      xb.wake('c');
      xb.pause('a');
      await xb.idle();
      xb.resume('a');
      await Xb.until(() => seen.length === 4, { min: 1 });
      seen.push(xb.inspect('a').dueInMs > 3e7);
      controller.abort();
      const error = await Xb.retry(() => Promise.reject(), { attempts: 2, min: 1 }).catch(
        (each) => each,
      );
      return [...seen, xb.list().length, error instanceof Xb.GiveUpError];
    });
    expect(events).to.eql(['TimeoutError', 'c', 'b', 'a', true, 1, true]);
  });

  it('a wait past 2^31-1 ms does not wrap around', async () => {
    await open();
    await page.evaluate(() => Xb.do(() => {}, { min: 2 ** 32 + 1, id: 'long' }));
    // A wait that wrapped around would end before this one.
    await page.evaluate(() => Xb.makeBackoffMachine({ firstDuration: 20 }).wait());
    expect(await page.evaluate(() => Xb.inspect('long').calls)).to.equal(0);
  });

  for (const crossOrigin of [false, true]) {
    describe(`pollUrl ${crossOrigin ? 'across origins' : 'on its own origin'}`, () => {
      it('revalidates what the cache could answer for a year, with no preflight', async () => {
        let body = 'one';
        const data = (_, response) => response.set('cache-control', 'max-age=31536000').send(body);
        const server = await open(data, crossOrigin);
        await pollUrl(crossOrigin ? `${server.url}/data` : 'data');
        await server.more(4);
        body = 'two';
        await server.more(4);
        expect(await got()).to.eql(['one', 'two']);
        const log = server.requests.slice(0, -1).map(({ method, status }) => `${method} ${status}`);
        expect(log.join()).to.match(/^GET 200(,GET 304)+,GET 200(,GET 304)+$/);
      });

      it('sees two edits in one second of Last-Modified', async () => {
        const modified = 'Mon, 01 Jan 2001 00:00:00 GMT';
        let count = 0;
        const server = await open((request, response) => {
          response.set({ date: modified, 'last-modified': modified });
          response.status(request.fresh ? 304 : 200).end(count++ ? 'two' : 'one');
        }, crossOrigin);
        await pollUrl(`${server.url}/data`);
        await eventually(() => server.requests.some(({ status }) => status === 304));
        expect(await got()).to.eql(['one', 'two']);
      });

      it('sees changes behind a stuck Last-Modified, and then stops asking with it', async () => {
        let body = 'one';
        const server = await open((request, response) => {
          response.set('last-modified', 'Tue, 01 Jan 1980 00:00:01 GMT');
          response.set('access-control-expose-headers', 'date');
          response.status(request.fresh ? 304 : 200).end(body);
        }, crossOrigin);
        await pollUrl(`${server.url}/data`);
        await server.more(3);
        body = 'two';
        await server.more(66);
        body = 'six';
        await server.more(3);
        expect(await got()).to.eql(['one', 'two', 'six']);
      });

      it('obeys the Retry-After of cached content only once', async () => {
        let count = 0;
        const server = await open((_, response) => {
          if (!count++) response.set('retry-after', '1');
          response.set('access-control-expose-headers', 'retry-after').send('one');
        }, crossOrigin);
        await pollUrl(`${server.url}/data`);
        // Held each time, this many polls would outlast the spec.
        await server.more(60);
        const waits = await page.evaluate(() => window.waits);
        expect(waits.map((ms) => ms > 500).slice(0, 3)).to.eql([true, false, false]);
      });

      it('has fetchChange go by a fingerprint, and give the body of an error', async () => {
        let stamp = 0;
        const server = await open(
          (_, response) =>
            response.status(++stamp < 4 ? 200 : 500).json({ stamp, late: stamp > 2 }),
          crossOrigin,
        );
        const log = await page.evaluate(async (url) => {
          const fingerprint = async (response) => (await response.json()).late;
          const changes = [];
          let seen = null;
          while (changes.length < 3) {
            const found = await Xb.fetchChange(url, { seen, fingerprint });
            changes.push(found.changed);
            seen = JSON.parse(JSON.stringify(found.seen));
          }
          return [...changes, await Xb.fetchChange(url).catch(({ response }) => response.json())];
        }, `${server.url}/data`);
        expect(log).to.eql([true, false, true, { stamp: 4, late: true }]);
        expect(server.requests.map(({ method }) => method)).not.to.include('OPTIONS');
      });

      it('reports a status, and obeys a Retry-After that it may see', async () => {
        const headers = { 'retry-after': 90, 'access-control-expose-headers': 'retry-after' };
        const server = await open(
          (_, response) => response.status(429).set(headers).end(),
          crossOrigin,
        );
        const id = await pollUrl(`${server.url}/data`);
        await eventually(async () => (await got()).length);
        expect(await got()).to.eql(['HttpError 429']);
        expect(await page.evaluate((key) => Xb.inspect(key).dueInMs, id)).to.be.above(60_000);
      });
    });
  }

  it('pauseWhenAway makes no call while offline, and one prompt call each on return', async () => {
    await open();
    await expectRestWhileAway(
      page,
      () => !navigator.onLine,
      (away) => page.context().setOffline(away),
    );
  });
});
