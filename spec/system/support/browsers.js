import { expect } from 'chai';
import { eventually } from '../../support/server.js';
import { startChromium } from './chromium.js';
import { connectDevTools } from './devtools.js';
import { openFirefox } from './firefox.js';

async function openChromium(onPageError) {
  const program = await startChromium();
  const devTools = await connectDevTools(program.url);
  devTools.on('Runtime.exceptionThrown', ({ params }) => onPageError(params.exceptionDetails));
  return {
    openPage: devTools.openPage,
    stop() {
      devTools.close();
      return program.stop();
    },
  };
}

const OPENERS = { Chromium: openChromium, Firefox: openFirefox };

export const BROWSERS = Object.keys(OPENERS);

/**
 * Call in a `describe`. Gives the function that loads a page in a new window. Pages close with each
 * spec, and an uncaught error in one fails it.
 */
export function useBrowser(name) {
  const pages = new Set();
  const errors = [];
  let browser;
  before(async () => void (browser = await OPENERS[name]((error) => errors.push(error))));
  after(() => browser.stop());
  afterEach(async () => {
    for (const page of pages) await page.close();
    expect(errors.splice(0)).to.eql([]);
  });

  return async (url) => {
    const opened = await browser.openPage(url);
    const page = { ...opened, close: () => pages.delete(page) && opened.close() };
    pages.add(page);
    const isLoaded = () => location.protocol === 'http:' && document.readyState === 'complete';
    // The page may be replacing its blank document as this asks.
    await eventually(() => page.evaluate(isLoaded).catch(() => false));
    return page;
  };
}
