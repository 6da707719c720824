import { chromium } from 'playwright-core';
import { startChromium } from '../../support/chromium.js';

/** Gives the function that runs a script in a Chromium page of `site`, and gives its `results`. */
export function usePage(site) {
  let program, browser;
  before(async () => {
    program = await startChromium();
    browser = await chromium.connectOverCDP(program.url);
  });
  after(() => program.stop());

  return async (script) => {
    site.script = script;
    const page = await browser.newPage();
    const failure = new Promise((_, reject) => page.on('pageerror', reject));
    await page.goto(site.url);
    const results = page
      .addScriptTag({ url: '/script.js' })
      .then(() => page.evaluate(() => globalThis.results));
    return Promise.race([failure, results]).finally(() => page.close());
  };
}
