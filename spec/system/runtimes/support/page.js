import { useBrowser } from '../../support/browsers.js';

/** Gives the function that runs a script in a page of `site`, and gives its `results`. */
export function usePage(site, browser) {
  const openPage = useBrowser(browser);

  return async (script) => {
    site.script = script;
    const page = await openPage(site.url);
    return page.evaluate(() => globalThis.results);
  };
}
