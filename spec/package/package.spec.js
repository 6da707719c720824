import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { runInNewContext } from 'node:vm';
import { gzipSync } from 'node:zlib';
import { expect } from 'chai';
import { buildSync } from 'esbuild';
import * as browser from '../../lib/browser/index.js';
import * as http from '../../lib/http/index.js';
import * as api from '../../lib/index.js';
import {
  ENTRY_POINTS,
  exportsOf,
  install,
  installPacked,
  makeFolder,
} from '../support/installed.js';
import { ROOT, run, runModule } from '../support/process.js';

const FIXTURES = join(ROOT, 'spec/package/fixtures');
const bin = (name) => join(ROOT, 'node_modules/.bin', name);

describe('The package', () => {
  let tarball, cwd;
  before(async () => {
    ({ tarball, cwd } = await installPacked());
    cpSync(FIXTURES, cwd, { recursive: true });
  });

  function bundle(contents) {
    const options = {
      stdin: { contents, resolveDir: cwd },
      bundle: true,
      minify: true,
      write: false,
    };
    return buildSync({ ...options, format: 'esm' }).outputFiles[0].text;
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

  it('needs undici for xb/undici alone, and names it if it is missing', async () => {
    const source = "await import('xb/undici').catch((error) => console.log(error.message))";
    expect(await runModule(source, { cwd, env: { PATH: process.env.PATH } })).to.match(
      /^Cannot find module 'undici'/,
    );
  });

  it('polls through xb/undici once undici is installed, and has its types', async () => {
    const { version } = createRequire(import.meta.url)('undici/package.json');
    const project = await install('with-undici', tarball, `undici@${version}`);
    cpSync(FIXTURES, project, { recursive: true });
    expect(await run('node', ['undici.mjs'], { cwd: project })).to.equal('200 304');
    // There is no DOM here, and the declarations of the packages are checked too.
    const flags = '--strict --noEmit --checkJs --module nodenext --lib es2023 --types node'.split(
      ' ',
    );
    const typeRoots = ['--typeRoots', join(ROOT, 'node_modules/@types')];
    expect(
      await run(bin('tsc'), [...flags, ...typeRoots, 'undici.mjs'], { cwd: project }),
    ).to.equal('');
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

  it('gives require every type that it gives import', async () => {
    const index = readFileSync(join(cwd, 'node_modules/xb/dist/esm/index.d.ts'), 'utf8');
    const lists = index.match(/(?<=export type \{)[^}]+|(?<=[{,] type )\w+/g);
    const names = lists.join().match(/\w+/g);
    expect(names).to.include('Registry');
    writeFileSync(join(cwd, 'all.cts'), `export type { ${names} } from 'xb';`);
    expect(
      await run(bin('tsc'), ['--noEmit', '--module', 'nodenext', 'all.cts'], { cwd }),
    ).to.equal('');
  });

  it('declares no function, class or constant that it does not export', async () => {
    const dist = join(cwd, 'node_modules/xb/dist');
    const files = readdirSync(dist, { recursive: true }).filter((file) => /\.d\.c?ts$/.test(file));
    const text = files.map((file) => readFileSync(join(dist, file), 'utf8')).join('');
    const declared = text.match(/(?<=declare (function|const|(abstract )?class) )\w+/g);
    const exported = ['Xb', 'xb', ...(await Promise.all(ENTRY_POINTS.map(exportsOf))).flat()];
    expect(declared).to.include('pollUrl');
    expect([...new Set(declared)].filter((name) => !exported.includes(name))).to.eql([]);
  });

  // The limits are loose. They catch a part that is bundled by mistake, and not a few more lines.
  for (const [imports, kB, absent] of [
    [{ xb: 'default' }, 8.3, /GiveUpError|fetch|nextCallAt/],
    [{ xb: 'makeBackoffMachine' }, 2.4, /pauseAll|retryIf/],
    [{ xb: 'retry' }, 4.5, /pauseAll|nextCallAt/],
    [{ xb: 'default', 'xb/browser': 'pauseWhenAway' }, 9, /nextCallAt|BroadcastChannel/],
    [{ xb: 'pollValue', 'xb/browser': 'pauseWhenAway' }, 11.5, /BroadcastChannel/],
    [
      { xb: 'pollValue', 'xb/browser': 'pauseWhenAway, shareAcrossTabs' },
      13.5,
      /GiveUpError|fetch/,
    ],
    [{ 'xb/http': 'pollUrl' }, 17, /GiveUpError|nextCallAt/],
  ]) {
    it(`bundles ${Object.values(imports).join(', ')} for a page in ${kB} kB, minified and gzipped`, () => {
      const lines = Object.entries(imports).map(
        ([from, names]) => `export { ${names} } from '${from}';`,
      );
      const code = bundle(lines.join(''));
      expect(code.match(`async_hooks|${absent.source}`)?.[0]).to.equal(undefined);
      expect(gzipSync(code).length).to.be.at.most(kB * 1000);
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
