import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify, stripVTControlCharacters } from 'node:util';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

/** Resolves with what a program printed. Rejects, with all of it, unless the program ends well by itself. */
export async function run(command, args, options) {
  try {
    const settings = { cwd: ROOT, timeout: 50_000, killSignal: 'SIGKILL', ...options };
    const { stdout } = await promisify(execFile)(command, args, settings);
    // Some tools print colours wherever CI is set, even into a pipe.
    return stripVTControlCharacters(stdout).trim();
  } catch (error) {
    throw new Error(`${error.message}\n${error.stdout}`, { cause: error });
  }
}

/** Runs a module in a new Node process, where `xb` is the built package. */
export function runModule(source, options) {
  return run(process.execPath, ['--expose-gc', '--input-type=module', '--eval', source], options);
}

export function exampleArgs(command) {
  return ['--import=tsx', ...`examples/${command}`.split(' ')];
}

export function runExample(command) {
  return run(process.execPath, exampleArgs(command));
}
