/**
 * With no file named, mocha runs this folder, and so the specs that need no build, network or
 * server. A `spec` in .mocharc.json would not do: mocha adds it to the files that are named.
 */
import { readdirSync } from 'node:fs';

/** The fast specs count what is set on a fake `setTimeout`, so they share no process with `fetch`. */
const SLOW = ['http', 'package', 'system'];
const SPECS = new URL('../spec/', import.meta.url);

for (const folder of readdirSync(SPECS).filter(
  (name) => /^\w+$/.test(name) && !SLOW.includes(name),
)) {
  for (const file of readdirSync(new URL(folder, SPECS))) {
    if (file.endsWith('.spec.js')) await import(`../spec/${folder}/${file}`);
  }
}
