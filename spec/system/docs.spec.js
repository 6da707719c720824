import { cpSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { expect } from 'chai';
import { blocksOf, PAGES, readPage } from '../support/docs.js';
import { ENTRY_POINTS, exportsOf, installPacked, makeFolder } from '../support/installed.js';
import { ROOT, run } from '../support/process.js';

/** An example is for Node, unless it or its page shows that it is for a browser. */
const BROWSER_PAGES = ['docs/values.md', 'docs/frameworks.md'];
const BROWSER_CODE = /\b(document|window|localStorage|location)\.|from '(xb\/browser|react)/;
const TYPES = {
  Node: { lib: ['es2023'], types: ['node'] },
  browser: { lib: ['es2023', 'dom', 'dom.iterable'], types: [] },
};

/** An example may call the reader's own code, by a name that it does not declare or a file that it does not show. */
const LEFT_TO_THE_READER = /^TS(2304|2552|18004):|^TS(2307|2882): .* '\.\.?\//;

/** Each must fail, or the check has stopped checking. */
const FAULTY = [
  'Xb.do(() => {}, { mni: 1 });',
  'export const twice = (value) => value * 2;',
  'export const { id } = await (await fetch("/")).json();',
  'export let anything: any;',
];

function examplesOf(page) {
  const blocks = blocksOf(readPage(page)).filter(({ language }) => /^[jt]sx?$/.test(language));
  return blocks.map(({ language, code, line }) => {
    const isForBrowser =
      BROWSER_PAGES.includes(page) || language.endsWith('x') || BROWSER_CODE.test(code);
    // A first line such as `// data.ts` names a file that other examples import.
    const name = /^\/\/ ([\w-]+\.[jt]sx?)\b/.exec(code)?.[1] ?? `${line}.${language}`;
    const platform = isForBrowser ? 'browser' : 'Node';
    return { page, line, code, platform, file: `${basename(page, '.md')}/${name}` };
  });
}

/** A project with the packed xb, inside folders that have the packages of the specs. */
async function makeProject() {
  let folder = makeFolder('docs');
  for (const packages of ['node_modules', 'spec/system/node_modules']) {
    symlinkSync(join(ROOT, packages), join(folder, 'node_modules'));
    mkdirSync((folder = join(folder, 'inner')));
  }
  cpSync(join((await installPacked()).cwd, 'node_modules/xb'), join(folder, 'node_modules/xb'), {
    recursive: true,
  });
  writeFileSync(join(folder, 'package.json'), '{ "type": "module" }');
  return folder;
}

/** Declares what an example may use without importing it. */
async function globalsOf(entryPoints) {
  const lines = ["declare const Xb: import('xb').Registry;"];
  if (entryPoints.includes('xb/bullmq'))
    lines.push("declare const fleet: import('xb/bullmq').Fleet;");
  for (const entry of entryPoints) {
    for (const name of await exportsOf(entry)) {
      lines.push(`declare const ${name}: typeof import('${entry}').${name};`);
    }
  }
  return lines.join('\n');
}

/** Gives each error with its page and line. */
async function check(examples, platform) {
  const cwd = await makeProject();
  const compilerOptions = {
    ...TYPES[platform],
    typeRoots: [join(ROOT, 'node_modules/@types')],
    target: 'es2023',
    module: 'preserve',
    moduleDetection: 'force',
    jsx: 'react-jsx',
    allowImportingTsExtensions: true,
    checkJs: true,
    strict: true,
    skipLibCheck: true,
    noEmit: true,
  };
  const entryPoints = ENTRY_POINTS.filter(
    (entry) => platform === 'Node' || !/bullmq|undici/.test(entry),
  );
  const files = [
    { file: 'tsconfig.json', code: JSON.stringify({ compilerOptions }) },
    { file: 'globals.d.ts', code: await globalsOf(entryPoints) },
    ...examples,
  ];
  for (const { file, code } of files) {
    mkdirSync(dirname(join(cwd, file)), { recursive: true });
    writeFileSync(join(cwd, file), code);
  }

  const output = await run(join(ROOT, 'node_modules/.bin/tsc'), [], { cwd }).catch(String);
  const errors = [];
  for (const [, file, row, message] of output.matchAll(/^(?:(.*)\((\d+),\d+\): )?error (TS.*)/gm)) {
    const { page = file, line = 0 } = examples.find((each) => each.file === file) ?? {};
    if (!LEFT_TO_THE_READER.test(message)) errors.push(`${page}:${line + Number(row)} ${message}`);
  }
  for (const { page, line, code } of examples) {
    if (/([:<{|,]|\bas) ?any\b(?! \w)/.test(code)) errors.push(`${page}:${line} says any`);
  }
  return errors;
}

describe("The docs' examples", () => {
  const examples = PAGES.flatMap(examplesOf);

  for (const platform in TYPES) {
    it(`compile with the ${platform} types alone, and have no any`, async () => {
      const chosen = examples.filter((example) => example.platform === platform);
      expect(chosen).to.have.length.above(5);
      expect(await check(chosen, platform)).to.eql([]);
    });
  }

  it('are checked in a way that finds faults', async () => {
    const faulty = FAULTY.map((code, index) => ({
      page: index,
      line: 0,
      code,
      file: `${index}.ts`,
    }));
    expect((await check(faulty, 'Node')).map((error) => parseInt(error))).to.eql([
      ...FAULTY.keys(),
    ]);
  });
});
