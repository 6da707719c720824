import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { chromium } from 'playwright-core';
import { exampleArgs, ROOT } from '../support/process.js';
import { eventually } from '../support/server.js';
import { startChromium } from './support/chromium.js';
import { setHidden } from './support/visibility.js';

describe('The playground', () => {
  let server, url, program, browser, context, page, pageErrors;

  before(async () => {
    const env = { ...process.env, PORT: '0' };
    server = spawn(process.execPath, exampleArgs('playground/server.ts'), { cwd: ROOT, env });
    url = String(await once(server.stdout, 'data')).match(/http\S+/)[0];
    program = await startChromium();
    browser = await chromium.connectOverCDP(program.url);
  });
  after(async () => {
    server.kill();
    await program.stop();
  });
  beforeEach(async () => {
    pageErrors = [];
    context = await browser.newContext({ viewport: { width: 1280, height: 900 } });
    context.on('weberror', (error) => pageErrors.push(error.error()));
    page = await context.newPage();
  });
  afterEach(async () => {
    await context.close();
    expect(pageErrors).to.eql([]);
  });

  const marks = (kind, tab = page) => tab.locator(`#marks .${kind}`).count();
  const status = () => page.textContent('#status');
  const requests = async () => (await page.locator('#requests b').allTextContents()).map(Number);
  const toMs = (text) => parseFloat(text) * (text.includes('ms') ? 1 : 1000);

  /** Opens the page on a clock that only `pass` moves. The requests are real. */
  async function openOnClock({ hasAutoNews = false } = {}) {
    await page.clock.install({ time: 0 });
    await page.clock.pauseAt(60_000);
    await page.addInitScript(() => {
      const fetch = window.fetch.bind(window);
      window.fetch = (target, options) => {
        // The body is read here, so that once `answers` settles the page has nothing to wait for.
        const answer = fetch(target, options).then(async (response) => {
          const text = await response.text();
          return { ok: response.ok, status: response.status, json: () => JSON.parse(text) };
        });
        if (!target.includes('hanging'))
          window.answers = Promise.allSettled([window.answers, answer]).then(() => {});
        return answer;
      };
    });
    await page.goto(url);
    if (!hasAutoNews) await page.uncheck('#auto-news');
  }

  /** Moves the clock, and lets the requests of each step end before the next. */
  async function pass(ms, step = 250) {
    for (let passed = 0; passed < ms; passed += step) {
      await page.clock.runFor(step);
      await page.evaluate(() => window.answers);
    }
  }

  /** The height of each quiet poll in milliseconds, read against the axis as a person would. */
  async function plottedWaits() {
    const { axis, heights } = await page.evaluate(() => ({
      axis: [...document.querySelectorAll('#marks text')]
        .slice(0, 3)
        .map((text) => ({ words: text.textContent, y: text.getAttribute('y') - 4 })),
      heights: [...document.querySelectorAll('#marks .quiet')].map(
        (mark) => mark.transform.baseVal[0].matrix.f,
      ),
    }));
    const [zero, , top] = axis;
    const msPerPixel = toMs(top.words) / (zero.y - top.y);
    return heights.map((y) => Math.round(((zero.y - y) * msPerPixel) / 50) * 50);
  }

  it('opens with a query in its address', async () => {
    expect((await page.goto(`${url}?a=1`)).status()).to.equal(200);
    await eventually(() => marks('quiet'));
  });

  it('fits 390 px, with no text under 12 px', async () => {
    await page.setViewportSize({ width: 390, height: 844 });
    await page.goto(url);
    await page.click('#publish');
    await eventually(() => marks('news'));
    const { scrollWidth, texts } = await page.evaluate(() => ({
      scrollWidth: document.documentElement.scrollWidth,
      texts: [...document.querySelectorAll('svg text, small, h2, label, td')].map((each) => ({
        size: parseFloat(getComputedStyle(each).fontSize) * (each.getScreenCTM?.().a ?? 1),
        box: each.getBoundingClientRect().toJSON(),
      })),
    }));
    expect(scrollWidth).to.be.at.most(390);
    expect(texts).to.have.length.above(20);
    for (const { size, box } of texts) {
      expect(size).to.be.above(11.9);
      expect(box.left).to.be.at.least(0);
      expect(box.right).to.be.at.most(390);
    }
  });

  it('shows how late news was seen beside the requests saved, against a named rate', async () => {
    await openOnClock();
    await pass(2000);
    await page.click('#publish');
    await pass(1000);
    const cells = () => page.locator('#news td').allTextContents();
    expect(await cells()).to.eql(['not yet seen', '250 ms']);
    await pass(1000);
    expect(await cells()).to.eql(['1.75 s', '250 ms']);
    expect([await marks('published'), await marks('news')]).to.eql([1, 1]);
    expect(await page.textContent('#late')).to.equal('1.75 s late on average');
    expect(await requests()).to.eql([5, 16]);
    expect(await page.textContent('#saved')).to.equal('69% fewer requests');
    expect(await page.textContent('#basis')).to.include('Fixed waits 250 ms between requests.');
  });

  it('shows news and its cost to a visitor who only watches', async () => {
    await openOnClock({ hasAutoNews: true });
    await pass(8000);
    expect([await marks('published'), await marks('news')]).to.eql([1, 1]);
    expect(await page.textContent('#late')).to.equal('2.75 s late on average');
    await pass(10_000, 1000);
    expect(await marks('published')).to.equal(3);
    await page.uncheck('#auto-news');
    await pass(30_000, 5000);
    expect(await page.locator('#news tr').count()).to.equal(3);
  });

  it('scores two equal lanes as equal, whatever came before', async () => {
    await openOnClock();
    await page.click('#publish');
    await pass(4000);
    await page.fill('#max', '250');
    for (let step = 0; step < 8; step++) {
      await pass(250);
      expect(await page.textContent('#saved')).to.equal('0% fewer requests');
    }
    expect(await requests()).to.eql([8, 8]);
  });

  for (const [name, change] of Object.entries({
    min: () => page.fill('#min', '500'),
    max: () => page.fill('#max', '8000'),
    jitter: () => page.fill('#jitter', '0.5'),
    'the server': () => page.check('[value=failing]'),
  })) {
    it(`starts its scores anew at a change of ${name}, and marks where`, async () => {
      await openOnClock();
      await page.click('#publish');
      await pass(2000);
      expect(await page.textContent('#late')).to.equal('250 ms late on average');
      await change();
      expect(await requests()).to.eql([0, 0]);
      expect(await page.textContent('#late')).to.equal('– no news seen yet');
      expect(await page.textContent('#basis')).to.include('Counted from 0:02');
      expect(await marks('settings')).to.equal(1);
    });
  }

  it('marks a drag of a slider once', async () => {
    await openOnClock();
    for (const max of ['3000', '2000', '1000']) {
      await page.fill('#max', max);
      await pass(250);
    }
    expect(await marks('settings')).to.equal(1);
  });

  for (const [name, mark, setStopped] of [
    ['killed', 'kill', (isStopped) => page.click(isStopped ? '#kill' : '#start')],
    ['hidden', 'away', (isStopped) => setHidden(page, isStopped)],
    ['offline', 'away', (isStopped) => context.setOffline(isStopped)],
  ]) {
    it(`does not count the time spent ${name} as lateness`, async () => {
      await openOnClock();
      await pass(2000);
      await page.click('#publish');
      await setStopped(true);
      await eventually(() => marks(mark));
      await pass(60_000, 20_000);
      await setStopped(false);
      await eventually(async () => (await status()).startsWith('Next poll'));
      await pass(250);
      const lateness = (await page.locator('#lateness b').allTextContents()).map(toMs);
      expect(lateness).to.have.length(2);
      for (const ms of lateness) expect(ms).to.be.within(0, 250);
      expect([await marks('published'), await marks(mark)]).to.eql([1, 1]);
    });
  }

  it('stays killed after a double click on Kill, and starts once after one on Start', async () => {
    await openOnClock();
    await page.dblclick('#kill');
    await pass(1000);
    expect([await status(), await marks('kill')]).to.eql(['Killed', 1]);
    expect(await requests()).to.eql([0, 0]);
    await page.dblclick('#start');
    await pass(1000);
    expect(await requests()).to.eql([2, 4]);
  });

  for (const [width, height] of [
    [320, 568],
    [390, 664],
    [1280, 720],
  ]) {
    it(`marks Wake, Reset and Kill on a plot that is in sight of them, at ${width} px`, async () => {
      await page.setViewportSize({ width, height });
      await openOnClock();
      await page.locator('.toolbar').evaluate((toolbar) => toolbar.scrollIntoView());
      for (const name of ['wake', 'reset', 'kill']) {
        await pass(1000, 500);
        await page.click(`#${name}`);
        expect(await page.textContent(`#marks .${name}`)).to.equal(name);
        for (const selector of [`#${name}`, '#plot']) {
          const box = await page.locator(selector).boundingBox();
          expect(box.y).to.be.at.least(0);
          expect(box.y + box.height).to.be.at.most(height);
          expect(box.height).to.be.at.least(44);
        }
      }
    });
  }

  it('counts nothing for either poller while offline, and draws no wait for it', async () => {
    await openOnClock();
    await pass(1000);
    await context.setOffline(true);
    await eventually(async () => (await status()) === 'Paused while away');
    await pass(10_000, 5000);
    await context.setOffline(false);
    await eventually(async () => (await status()) !== 'Paused while away');
    await pass(1, 1);
    expect(await requests()).to.eql([3, 5]);
    expect(await plottedWaits()).to.eql([250, 500, 250]);
  });

  it('draws a hung request as timed out, and makes the fixed rate wait for it too', async () => {
    await openOnClock();
    await page.check('[value=hanging]');
    await pass(2000);
    expect(await status()).to.match(/^No answer for 1\.\d s$/);
    await pass(1250);
    expect([await marks('timeout'), await marks('quiet')]).to.eql([1, 0]);
    expect(await requests()).to.eql([1, 1]);
  });

  it('cuts the wait in progress when max is lowered, and keeps earlier waits true', async () => {
    await openOnClock();
    await pass(4000);
    await page.fill('#max', '500');
    await pass(250);
    expect(await plottedWaits()).to.eql([250, 500, 1000, 2000, 500]);
  });

  it('keeps min at or below max, whichever is moved', async () => {
    await page.goto(url);
    await page.fill('#max', '100');
    expect(await page.textContent('#min-value')).to.equal('100 ms');
    await page.fill('#min', '2000');
    expect(await page.textContent('#max-value')).to.equal('2 s');
  });

  it('has controls that agree with the pollers when Back loads it anew', async () => {
    await openOnClock();
    await page.fill('#min', '1000');
    await page.check('[value=failing]');
    // A page that has opened a window is not kept in memory for Back.
    await page.evaluate(() => void window.open());
    await page.goto(`${url}style.css`);
    await page.goBack();
    const min = Number(await page.inputValue('#min'));
    await pass(min);
    expect(toMs(await page.textContent('#min-value'))).to.equal(min);
    expect(await requests()).to.eql([1, 1]);
    expect(await marks('failed')).to.equal(Number(await page.isChecked('[value=failing]')));
  });

  it('goes on with its settings when Back restores it from memory', async () => {
    await page.goto(url);
    await page.fill('#max', '100');
    await page.check('[value=failing]');
    await page.evaluate(() =>
      addEventListener('pageshow', ({ persisted }) => (window.restored = persisted)),
    );
    await page.goto(`${url}style.css`);
    // Playwright loses track of a restored page, so this goes through DevTools.
    const devTools = await context.newCDPSession(page);
    const read = async (expression) =>
      (await devTools.send('Runtime.evaluate', { expression })).result.value;
    await read('setTimeout(() => history.back())');
    await eventually(() => read('window.restored').catch(() => false));
    const failures = () => read(`document.querySelectorAll('#marks .failed').length`);
    const before = await failures();
    // At the default max, this many would not fit in the plot.
    await eventually(async () => (await failures()) > before + 12);
    expect(await read(`max.value + ' ' + document.querySelector(':checked').value`)).to.equal(
      '100 failing',
    );
  });

  it('keeps the failures and news of two tabs apart', async () => {
    await page.goto(url);
    await page.uncheck('#auto-news');
    await page.fill('#max', '250');
    await page.check('[value=failing]');
    await eventually(() => marks('failed'));
    const other = await context.newPage();
    await other.goto(url);
    await other.click('#publish');
    await eventually(() => marks('news', other));
    const [before] = await requests();
    await eventually(async () => (await requests())[0] > before + 1);
    const latest = page.locator('#marks g').last();
    expect(await latest.getAttribute('class')).to.equal('failed');
    expect([await marks('news'), await marks('failed', other)]).to.eql([0, 0]);
  });

  it('does nothing after a kill, even of a hung request, until it is started', async () => {
    await page.goto(url);
    await page.check('[value=hanging]');
    await eventually(async () => (await status()).startsWith('No answer'));
    await page.evaluate(() => {
      document.getElementById('kill').click();
      window.work = [];
      const everything = { subtree: true, childList: true, attributes: true };
      new MutationObserver(() => work.push('change')).observe(document, everything);
      for (const name of ['requestAnimationFrame', 'setTimeout', 'fetch']) {
        const original = window[name];
        window[name] = (...args) => work.push(name) && original(...args);
      }
    });
    await sleep(700);
    expect(await page.evaluate(() => window.work)).to.eql([]);
    expect(await status()).to.equal('Killed');

    await page.check('[value=working]');
    await page.click('#start');
    await page.click('#publish');
    await eventually(() => marks('news'));
  });

  it('stays on an earlier stretch while polling goes on, and returns to the latest', async () => {
    await openOnClock();
    await page.click('#publish');
    await pass(40_000, 5000);
    expect(await marks('published')).to.equal(0);
    await page.press('#look-back', 'Home');
    const picture = await page.locator('#plot svg').elementHandle();
    await pass(10_000, 5000);
    expect(await marks('published')).to.equal(1);
    expect(await picture.evaluate((svg) => svg.isConnected)).to.equal(true);
    await page.press('#look-back', 'End');
    await pass(10_000, 5000);
    expect(await page.getAttribute('#plot svg', 'aria-label')).to.include('0:30 to 1:00');
  });

  it('works by keyboard', async () => {
    await openOnClock();
    await pass(2000);
    const press = async (...keys) => {
      for (const key of keys) await page.keyboard.press(key);
    };
    await page.focus('#publish');
    await press('Enter', 'Tab', 'Enter');
    await pass(1, 1);
    expect(await marks('news')).to.equal(1);
    await pass(750);
    expect(await status()).to.equal('Next poll in 1.0 s');
    await press('Tab', 'Enter');
    expect(await status()).to.equal('Next poll in 0.3 s');
    await press('Tab', 'Enter');
    expect(await status()).to.equal('Killed');
    expect(await page.evaluate(() => document.activeElement.id)).to.equal('kill');
    await press('Tab', 'Enter', 'Tab', 'Tab', 'Tab', 'Tab', 'ArrowLeft');
    expect(await status()).to.match(/^Next poll/);
    expect(await page.textContent('#max-value')).to.equal('3.95 s');
  });
});
