import { join } from 'node:path';
import { expect } from 'chai';
import { Window } from 'happy-dom';
import { JSDOM } from 'jsdom';
import { ROOT, run } from '../../support/process.js';
import { freePort } from '../../support/server.js';
import { EXPECTED } from './support/expected.js';
import { bundle, project, useSite } from './support/project.js';

describe('In a test environment', () => {
  const site = useSite();

  async function expectWorksIn(window, skipped) {
    window.skipped = skipped;
    window.eval(await bundle('page.js'));
    const results = JSON.parse(JSON.stringify(await window.results));
    const checks = Object.fromEntries(Object.entries(EXPECTED).filter(([key]) => key !== skipped));
    expect(results).to.eql({ checks, hasOneRegistry: true });
  }

  it("xb works in jsdom, with Node's fetch", async () => {
    const { window } = new JSDOM('', { url: site.url, runScripts: 'outside-only' });
    // jsdom has no fetch. Node's takes only Node's own signals.
    Object.assign(window, { fetch, Headers, Request, Response, AbortController });
    await expectWorksIn(window).finally(() => window.close());
  });

  it('xb works in happy-dom, with its own fetch', async () => {
    const window = new Window({ url: site.url });
    // Its fetch throws an uncaught error whenever a body is cancelled.
    await expectWorksIn(window, 'maxBytes').finally(() => window.happyDOM.close());
  });

  it("a network error keeps its code in Jest's realm", async () => {
    const env = { ...process.env, CLOSED: `http://127.0.0.1:${await freePort()}` };
    const jest = join(ROOT, 'node_modules/.bin/jest');
    const output = await run(jest, ['--json', 'refused.test.cjs'], { cwd: await project(), env });
    expect(JSON.parse(output)).to.include({ numPassedTests: 1, success: true });
  });
});
