/**
 * Runs each side of each work in a process of its own, taking turns, and prints Markdown tables.
 *
 *     npm run bench -- [--rounds 3] [--sides backoff,lumino] [start of "work: row" ...]
 */
import { execFileSync } from 'node:child_process';
import { cpus } from 'node:os';
import { parseArgs } from 'node:util';
import type { Figures, Sides, Work } from './measure.js';
import { header, row, type Runs } from './table.js';
import { heap, saturated, stampede } from './works/crowds.js';
import { fleet } from './works/fleet.js';
import { groups } from './works/groups.js';
import { pollingUrls } from './works/poll-url.js';
import { retries } from './works/retries.js';
import { few, steady } from './works/steady.js';

const WORKS: Work[] = [steady, few, saturated, heap, stampede, retries, groups, pollingUrls, fleet];

const ROWS = WORKS.flatMap((work) =>
  Object.entries(work.rows).map(([name, sides]) => ({
    work,
    name,
    sides,
    title: `${work.name}: ${name}`,
  })),
);

// V8 shrinks the heap once, some 8 s after a process starts, which is no cost of polling.
const NODE_FLAGS = ['--expose-gc', '--no-memory-reducer'];

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    rounds: { type: 'string', default: '3' },
    sides: { type: 'string' },
    child: { type: 'string' },
  },
});
const rounds = Number(values.rounds);
const rivals = values.sides?.split(',').map((side) => side.trim());

function refuse(problem: string, choices: Iterable<string> = []): never {
  console.error([problem, ...choices].join('\n  '));
  process.exit(2);
}

function matches(title: string, start: string): boolean {
  return title.toLowerCase().startsWith(start.toLowerCase());
}

function checkArguments(): void {
  if (!Number.isInteger(rounds) || rounds < 1) refuse('--rounds takes a whole number from 1.');
  const titles = ROWS.map(({ title }) => title);
  for (const start of positionals) {
    if (!titles.some((title) => matches(title, start))) refuse(`No work "${start}" in:`, titles);
  }
  const known = new Set(ROWS.flatMap(({ sides }) => Object.keys(sides)));
  for (const side of rivals ?? []) if (!known.has(side)) refuse(`No side "${side}" in:`, known);
}

function chosenSides(sides: Sides): string[] {
  return Object.keys(sides).filter((side, index) => !index || !rivals || rivals.includes(side));
}

function takeTurns(title: string, sides: string[]): Runs {
  const runs: Runs = new Map(sides.map((side) => [side, []]));
  for (let round = 0; round < rounds; round++) {
    for (const side of round % 2 ? sides.toReversed() : sides) {
      const args = [...NODE_FLAGS, process.argv[1]!, '--child', side, title];
      const output = execFileSync(process.execPath, args, { encoding: 'utf8' });
      runs.get(side)!.push(JSON.parse(output) as Figures);
    }
  }
  return runs;
}

function printTable(work: Work): void {
  const rows = ROWS.filter((each) => each.work === work).filter(
    ({ title }) => !positionals.length || positionals.some((start) => matches(title, start)),
  );
  const columns = [...new Set(rows.flatMap(({ sides }) => chosenSides(sides)))];
  for (const [index, { name, title, sides }] of rows.entries()) {
    const runs = takeTurns(title, chosenSides(sides));
    if (!index) console.log(`\n${header(work, columns, runs)}`);
    console.log(row(work, columns, name, runs));
  }
}

if (values.child) {
  const { sides } = ROWS.find(({ title }) => title === positionals[0])!;
  console.log(JSON.stringify(await sides[values.child]!()));
  process.exit();
}
checkArguments();
console.log(`Node ${process.version}, ${cpus().length} cores of ${cpus()[0]!.model}`);
WORKS.forEach(printTable);
