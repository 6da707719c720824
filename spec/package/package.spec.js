import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { runInNewContext } from 'node:vm';
import { gzipSync } from 'node:zlib';
import { expect } from 'chai';
import { buildSync } from 'esbuild';
import * as browser from '../../lib/browser/index.js';
import * as http from '../../lib/http/index.js';
import * as api from '../../lib/index.js';
import { install, installPacked, makeFolder } from '../support/installed.js';
import { ROOT, run, runModule } from '../support/process.js';

const FIXTURES = join(ROOT, 'spec/package/fixtures');
const bin = (name) => join(ROOT, 'node_modules/.bin', name);

describe('The package', () => {
  let tarball, cwd;
  before(async () => {
    ({ tarball, cwd } = await installPacked());
    cpSync(FIXTURES, cwd, { recursive: true });
  });

  function bundle(contents, platform = 'browser') {
    const options = {
      stdin: { contents, resolveDir: cwd },
      bundle: true,
      minify: true,
      write: false,
    };
    return buildSync({ ...options, platform, format: 'esm' }).outputFiles[0].text;
  }

  it('installs from its tarball with nothing else, and polls', async () => {
    expect(readdirSync(join(cwd, 'node_modules')).filter((name) => name[0] !== '.')).to.eql(['xb']);
    expect(await run('node', ['smoke.mjs'], { cwd })).to.equal('polled');
  });

  it('installs from a git URL, and polls', async () => {
    const repository = makeFolder('repository');
    const skipped = /(node_modules|dist|coverage|\.git)$/;
    cpSync(ROOT, repository, { recursive: true, filter: (path) => !skipped.test(path) });
    const identity = [
      '-c',
      'user.name=xb',
      '-c',
      'user.email=xb@example.com',
      '-c',
      'commit.gpgsign=false',
    ];
    for (const args of [['init'], ['add', '.'], [...identity, 'commit', '-m', 'xb']]) {
      await run('git', args, { cwd: repository });
    }
    const project = await install('from-git', `git+file://${repository}`);
    cpSync(FIXTURES, project, { recursive: true });
    expect(await run('node', ['smoke.mjs'], { cwd: project })).to.equal('polled');
  }).timeout(450_000);

  it('says what to install for xb/bullmq', async () => {
    const source = "await import('xb/bullmq').catch((error) => console.log(error.message))";
    expect(await runModule(source, { cwd, env: { PATH: process.env.PATH } })).to.include(
      'npm install bullmq',
    );
  });

  it('is clean by publint and attw', async () => {
    // It would prefer `imports` to `browser`, which a page without a bundler cannot resolve.
    const findings = (await run(bin('publint'), ['--strict', tarball])).match(/^\d+\. .{11}/gm);
    expect(findings).to.eql(['1. pkg.browser']);
    expect(await run(bin('attw'), [tarball])).to.include('No problems found');
  });

  for (const [module, ...files] of [
    ['nodenext', 'types.mts', 'types.cts'],
    ['preserve', 'types.mts'],
  ]) {
    it(`has exact types under module ${module}`, async () => {
      const flags = ['--strict', '--noEmit', '--exactOptionalPropertyTypes', '--module', module];
      expect(await run(bin('tsc'), [...flags, ...files], { cwd })).to.equal('');
    });
  }

  for (const [name, most, absent] of [
    ['default', 6550, /GiveUpError|fetch|async_hooks|nextCallAt/],
    ['makeBackoffMachine', 1800, /pauseAll|retryIf|async_hooks/],
  ]) {
    it(`bundles its ${name} export for a page in ${most} B, minified and gzipped`, () => {
      const code = bundle(`export { ${name} } from 'xb';`);
      expect(code).not.to.match(absent);
      expect(gzipSync(code).length).to.be.at.most(most);
    });
  }

  for (const [names, browserNames, most, absent] of [
    ['default', 'pauseWhenAway', 6950, /nextCallAt|BroadcastChannel/],
    ['pollValue', 'pauseWhenAway', 8700, /BroadcastChannel/],
    ['pollValue', 'pauseWhenAway, shareAcrossTabs', 9950, /GiveUpError|fetch/],
  ]) {
    it(`bundles ${names} with ${browserNames} in ${most} B, minified and gzipped`, () => {
      const code = bundle(
        `export { ${names} } from 'xb'; export { ${browserNames} } from 'xb/browser';`,
      );
      expect(code).not.to.match(absent);
      expect(gzipSync(code).length).to.be.at.most(most);
    });
  }

  function runScript(file) {
    const page = {};
    runInNewContext(readFileSync(join(cwd, 'node_modules/xb/dist', file), 'utf8'), page);
    expect(Object.keys(page)).to.eql(['Xb']);
    return page.Xb;
  }

  it('has a script that sets Xb and nothing else, with all exports for a page on it', () => {
    const names = [api.default, api, http, browser].flatMap(Object.keys);
    expect(runScript('xb.min.js')).to.have.all.keys(names);
  });

  it('has a core script that sets Xb and nothing else, with its own methods alone', () => {
    expect(runScript('xb.core.min.js')).to.have.all.keys(Object.keys(api.default));
  });

  describe("can be driven by users' fake timers", () => {
    const FRAMEWORKS = {
      sinon: ['node', ['sinon.cjs']],
      'sinon, faking only setTimeout': ['node', ['sinon.cjs'], 'setTimeout,clearTimeout'],
      'node:test': ['node', ['node-test.cjs']],
      'node:test, faking only setTimeout': ['node', ['node-test.cjs'], 'setTimeout'],
      Jest: [bin('jest'), ['--json', 'jest.test.cjs']],
      Vitest: [bin('vitest'), ['run', '--globals', '--reporter=json', 'vitest.test.mjs']],
    };
    for (const [name, [command, args, ONLY]] of Object.entries(FRAMEWORKS)) {
      for (const FAKES of ['before', 'after']) {
        it(`of ${name}, installed ${FAKES} the import`, async () => {
          const env = { ...process.env, ONLY, FAKES, NODE_PATH: join(ROOT, 'node_modules') };
          expect(await run(command, args, { cwd, env })).to.match(/pass 5|"numPassedTests":5/);
        });
      }
    }
  });
});
