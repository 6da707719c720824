// Runs the feed service as child processes.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';

/** The lines that the service has printed. */
export interface Output {
  deliveries: string[];
  errors: string[];
}

export interface Service extends Output {
  /** Throws if a process has ended. */
  check(): void;
  /** Signals every process, and gives their exit codes once they have ended. */
  stop(signal: NodeJS.Signals): Promise<(number | null)[]>;
}

export function startService(program: string, args: string[], copies: number): Service {
  const path = fileURLToPath(new URL(`../${program}`, import.meta.url));
  const output: Output = { deliveries: [], errors: [] };
  const children = Array.from({ length: copies }, () => {
    const child = spawn(process.execPath, ['--import=tsx', path, ...args]);
    createInterface(child.stdout).on('line', (line) => output.deliveries.push(line));
    createInterface(child.stderr).on('line', (line) => output.errors.push(line));
    return child;
  });
  const exitCodes = Promise.all(children.map(async (child) => (await once(child, 'close'))[0]));
  return {
    ...output,
    check() {
      if (children.every((child) => (child.exitCode ?? child.signalCode) === null)) return;
      throw new Error(`${program} has ended:\n${output.errors.slice(-20).join('\n')}`);
    },
    stop(signal) {
      for (const child of children) child.kill(signal);
      return exitCodes;
    },
  };
}
