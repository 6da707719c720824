import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect } from 'chai';
import { build as vite } from 'vite';
import webpack from 'webpack';
import { BROWSERS } from '../support/browsers.js';
import { EXPECTED_WITH_HIDDEN_REDIRECTS, SERVER_CODE } from './support/expected.js';
import { bundleWithMetro } from './support/metro.js';
import { usePage } from './support/page.js';
import { bundle, project, useSite } from './support/project.js';

const BUNDLERS = {
  esbuild: () => bundle('page.js'),

  // Giving any takes away its `module` condition.
  'esbuild with conditions': () => bundle('page.js', { conditions: ['worker', 'browser'] }),

  async webpack(context) {
    const output = { path: join(context, 'webpack') };
    const config = { mode: 'production', context, entry: './page.js', output };
    const stats = await promisify(webpack)(config);
    expect(stats.toString('errors-warnings')).to.equal('webpack compiled successfully');
    return readFileSync(join(output.path, 'main.js'), 'utf8');
  },

  async Vite(root) {
    const build = { write: false, rolldownOptions: { input: join(root, 'page.js') } };
    return (await vite({ root, build, configFile: false, logLevel: 'warn' })).output[0].code;
  },

  Metro: () => bundleWithMetro('page.js', 'web'),
};

const scripts = {};

for (const browser of BROWSERS) {
  describe(`In ${browser}, a bundle for a page`, () => {
    const runInPage = usePage(useSite(), browser);

    for (const [name, bundler] of Object.entries(BUNDLERS)) {
      it(`by ${name} has one registry and no shared queue, and works`, async () => {
        const script = await (scripts[name] ??= bundler(await project()));
        expect(SERVER_CODE.test(script)).to.equal(false);
        expect(await runInPage(script)).to.eql({
          checks: EXPECTED_WITH_HIDDEN_REDIRECTS,
          hasOneRegistry: true,
        });
      }).timeout(120_000);
    }
  });
}
