/**
 * Runs each side of each work in a process of its own, taking turns, and prints a Markdown table.
 *
 *     npm run bench -- [--rounds 5] [--sides backoff,lumino] [start of a work's name ...]
 */
import { execFileSync } from 'node:child_process';
import { cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { grouped, quantile, type Figures, type Work } from './measure.js';
import { FLEETS } from './works/fleets.js';
import { HTTP } from './works/http.js';
import { OPERATIONS } from './works/operations.js';
import { OPTIONS } from './works/options.js';
import { POLLING } from './works/polling.js';
import { RETRYING } from './works/retries.js';

const WORKS: Work[] = [...POLLING, ...RETRYING, ...OPERATIONS, ...OPTIONS, ...HTTP, ...FLEETS];

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    rounds: { type: 'string', default: '5' },
    sides: { type: 'string' },
    child: { type: 'string' },
  },
});

function runSide(work: Work, side: string): Figures {
  const args = ['--expose-gc', process.argv[1]!, '--child', side, work.name];
  return JSON.parse(execFileSync(process.execPath, args, { encoding: 'utf8' })) as Figures;
}

function show(n: number): string {
  return grouped(Number(n.toPrecision(Math.abs(n) < 10 ? 2 : 3)));
}

function compare(work: Work): void {
  const sides = Object.keys(work.sides).filter(
    (side) => side === 'xb' || (values.sides?.split(',').includes(side) ?? true),
  );
  const runs = new Map(sides.map((side) => [side, [] as Figures[]]));
  for (let round = 0; round < Number(values.rounds); round++) {
    for (const side of round % 2 ? sides.toReversed() : sides) {
      runs.get(side)!.push(runSide(work, side));
    }
  }

  for (const figure of Object.keys(runs.get('xb')![0]!)) {
    const sign = figure.endsWith('/s') ? -1 : 1;
    const all = (side: string): number[] => runs.get(side)!.map((run) => run[figure]!);
    const median = (side: string): number => quantile(all(side), 0.5);
    const others = sides
      .filter((side) => side !== 'xb')
      .sort((a, b) => sign * (median(a) - median(b)));
    const best = others.find((side) => !work.floors?.includes(side));
    const ratios = best ? all(best).map((rival, round) => (rival / all('xb')[round]!) ** sign) : [];
    const ratio =
      ratios.length && ratios.every((each) => each > 0 && each < Infinity)
        ? `**${show(quantile(ratios, 0.5))}x** (${show(Math.min(...ratios))}–${show(Math.max(...ratios))})`
        : '';
    const rest = others.map((side) => {
      const cell = `${side} ${show(median(side))}`;
      return work.floors?.includes(side) ? `_${cell}_` : cell;
    });
    console.log(
      `| ${[work.name, figure, show(median('xb')), ratio, rest.join(', ')].join(' | ')} |`,
    );
  }
}

const chosen = WORKS.filter(
  ({ name }) => !positionals.length || positionals.some((start) => name.startsWith(start)),
);
if (!chosen.length) {
  console.error(`No such work. There are:\n${WORKS.map(({ name }) => name).join('\n')}`);
  process.exit(2);
}
if (values.child) {
  console.log(JSON.stringify(await chosen[0]!.sides[values.child]!()));
  process.exit();
}
console.log(`Node ${process.version}, ${cpus().length} cores of ${cpus()[0]!.model}\n`);
console.log('| work | figure | xb | lead of xb | others |\n|---|---|--:|--:|---|');
chosen.forEach(compare);
