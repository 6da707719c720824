import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ROOT, run } from './process.js';

/** All that a program can import: `xb`, `xb/http` and so on. */
export const ENTRY_POINTS = Object.keys(
  JSON.parse(readFileSync(join(ROOT, 'package.json'))).exports,
)
  .filter((path) => path !== './package.json')
  .map((path) => path.replace('.', 'xb'));

/** The names of the values that an entry point exports, but for its default. */
export async function exportsOf(entryPoint) {
  const module = await import(`../../${entryPoint.replace('xb', 'lib')}/index.js`);
  return Object.keys(module).filter((name) => name !== 'default');
}

const scratch = mkdtempSync(join(tmpdir(), 'xb-'));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true, maxRetries: 5 }));

export function makeFolder(name) {
  return mkdtempSync(join(scratch, `${name}-`));
}

/** Makes a project outside the checkout, with xb and any other packages installed from `sources`. */
export async function install(name, ...sources) {
  const folder = makeFolder(name);
  writeFileSync(join(folder, 'package.json'), '{ "private": true }');
  await run('npm', ['install', '--prefer-offline', ...sources], { cwd: folder, timeout: 400_000 });
  return folder;
}

let packed;

/** The tarball of the current build, and a project that has it installed. Made once. */
export function installPacked() {
  return (packed ??= (async () => {
    const folder = makeFolder('tarball');
    await run('npm', ['pack', '--ignore-scripts', '--pack-destination', folder]);
    const tarball = join(folder, readdirSync(folder)[0]);
    return { tarball, cwd: await install('from-tarball', tarball) };
  })());
}
