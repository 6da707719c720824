import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect } from 'chai';
import { build as vite } from 'vite';
import webpack from 'webpack';
import { EXPECTED } from './support/expected.js';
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

describe('A bundle for a page', () => {
  const runInPage = usePage(useSite());

  for (const [name, bundler] of Object.entries(BUNDLERS)) {
    it(`by ${name} has one registry and no shared queue, and works in Chromium`, async () => {
      const script = await bundler(await project());
      // `onGrid` is a property in the queue, and so keeps its name in a minified bundle.
      expect(script.match(/async_hooks|onGrid/g)).to.equal(null);
      expect(await runInPage(script)).to.eql({ checks: EXPECTED, hasOneRegistry: true });
    }).timeout(120_000);
  }
});
