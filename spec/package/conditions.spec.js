import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { buildSync } from 'esbuild';
import { ENTRY_POINTS, installPacked } from '../support/installed.js';
import { ROOT, run, runModule } from '../support/process.js';

/** Entry points share module state, so a program must never get files of both builds. */
describe('Import and require give one registry', () => {
  let cwd;
  before(async () => {
    ({ cwd } = await installPacked());
    cpSync(join(ROOT, 'spec/package/fixtures'), cwd, { recursive: true });
  });

  for (const conditions of [[], ['browser'], ['browser', 'worker'], ['react-native']]) {
    it(`in Node with the conditions [${conditions}]`, async () => {
      const flags = conditions.map((name) => `--conditions=${name}`);
      const source = `import { createRequire } from 'node:module';
        import { expectOneRegistry } from './one-registry.mjs';
        expectOneRegistry();
        const { resolve } = createRequire(import.meta.url);
        console.log(${JSON.stringify(ENTRY_POINTS)}.map((name) => [resolve(name), import.meta.resolve(name)]).join());`;
      const printed = await run('node', [...flags, '--input-type=module', '--eval', source], {
        cwd,
      });
      expect(printed.match(/(?<=xb\/dist\/)\w+/g)).to.eql(
        Array(ENTRY_POINTS.length * 2).fill('cjs'),
      );
    });
  }

  // Vitest resolves for a page in an environment such as jsdom, and for a server in the others.
  for (const viteEnvironment of ['client', 'ssr']) {
    it(`in Vitest's ${viteEnvironment} environment with the browser condition`, async () => {
      const resolve = { conditions: ['browser'] };
      const test = { globals: true, environment: './environment.mjs' };
      const files = {
        'browser.config.mjs': `export default ${JSON.stringify({ resolve, ssr: { resolve }, test })};`,
        'environment.mjs': `export default {
          name: 'plain', viteEnvironment: '${viteEnvironment}', setup: () => ({ teardown() {} }) };`,
        'browser.test.mjs': `import { expectOneRegistry } from './one-registry.mjs';
          test('has one registry', expectOneRegistry);`,
      };
      for (const name in files) writeFileSync(join(cwd, name), files[name]);
      const args = ['run', '--config=browser.config.mjs', '--reporter=json', 'browser.test.mjs'];
      expect(await run(join(ROOT, 'node_modules/.bin/vitest'), args, { cwd })).to.include(
        '"numPassedTests":1',
      );
    });
  }

  for (const platform of ['browser', 'node', 'neutral']) {
    // To name any conditions takes away esbuild's `module` condition.
    for (const conditions of [undefined, ['production']]) {
      it(`in a bundle for ${platform}, with ${conditions ? 'other' : 'the usual'} conditions`, async () => {
        const bundle = (contents) =>
          buildSync({
            stdin: { contents, resolveDir: cwd },
            absWorkingDir: cwd,
            bundle: true,
            write: false,
            metafile: true,
            format: 'esm',
            external: ['bullmq', 'undici', 'node:*'],
            platform,
            conditions,
          });
        const everything = ENTRY_POINTS.map((name) => `import('${name}'); require('${name}');`);
        const files = Object.keys(bundle(everything.join('')).metafile.inputs);
        // The browser field may lead from an index in one build to the modules of the other.
        const modules = files.filter((file) => !/\/entries\/|\/index\.js$/.test(file));
        expect(new Set(modules.join().match(/(?<=xb\/dist\/)\w+/g))).to.have.lengthOf(1);

        const source = readFileSync(join(cwd, 'one-registry.mjs'), 'utf8').replace(
          /.*createRequire.*/g,
          '',
        );
        writeFileSync(
          join(cwd, 'bundle.mjs'),
          bundle(`${source} expectOneRegistry();`).outputFiles[0].text,
        );
        await runModule("import './bundle.mjs';", { cwd });
      });
    }
  }
});
