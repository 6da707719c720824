import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect } from 'chai';
import { blocksOf, PAGES, readPage } from '../support/docs.js';
import { installPacked } from '../support/installed.js';
import { ROOT, run } from '../support/process.js';

/** What an example may use without importing it. */
const NAMES = {
  xb: ['createXb', 'retry', 'until', 'makeBackoffMachine', 'GiveUpError', 'pollValue'],
  'xb/http': ['pollUrl', 'fetchChange', 'retryAfterMs', 'HttpError'],
  'xb/browser': ['pauseWhenAway', 'shareAcrossTabs'],
  'xb/bullmq': ['createFleet'],
};
const GLOBALS = [
  "declare const Xb: import('xb').Registry;",
  "declare const fleet: import('xb/bullmq').Fleet<any>;",
  ...Object.entries(NAMES).flatMap(([module, names]) =>
    names.map((name) => `declare const ${name}: typeof import('${module}').${name};`),
  ),
];

/** Examples have no annotations, leave some names to the reader, and use packages that are not installed here. */
const LEFT_TO_THE_READER = /TS(2304|2552|18004|7\d{3}):|TS2307: Cannot find module '(?!xb)/;

describe("The docs' examples", () => {
  it("agree with the package's types", async () => {
    const cwd = join((await installPacked()).cwd, 'docs');
    const files = {
      'globals.d.ts': GLOBALS.join('\n'),
      'wrong.mts': 'Xb.do(() => {}, { mni: 1 });',
    };
    for (const page of PAGES) {
      blocksOf(readPage(page)).forEach(({ language, code }, index) => {
        const extension = { js: 'mts', ts: 'mts', jsx: 'tsx', tsx: 'tsx' }[language];
        if (extension) files[`${basename(page, '.md')}-${index}.${extension}`] = code;
      });
    }
    mkdirSync(join(cwd, 'node_modules'), { recursive: true });
    symlinkSync(join(ROOT, 'node_modules/@types'), join(cwd, 'node_modules/@types'));
    for (const name in files) writeFileSync(join(cwd, name), files[name]);

    const flags = `--noEmit --strict --skipLibCheck --types node --jsx preserve
      --module preserve --moduleDetection force`.split(/\s+/);
    const tsc = join(ROOT, 'node_modules/.bin/tsc');
    const output = await run(tsc, [...flags, ...Object.keys(files)], { cwd }).catch(String);
    const errors = output.match(/^.*error TS.*/gm).filter((line) => !LEFT_TO_THE_READER.test(line));
    expect(Object.keys(files).length).to.be.above(30);
    expect(errors.map((line) => line.replace(/^(wrong).*/, '$1'))).to.eql(['wrong']);
  });
});
