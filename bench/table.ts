import { quantile, type Figures, type Work } from './measure.js';

/** The figures of each round, by side. */
export type Runs = Map<string, Figures[]>;

function show(n: number): string {
  return Number(n.toPrecision(Math.abs(n) < 1 ? 2 : 3)).toLocaleString('en-US');
}

function line(cells: string[]): string {
  return `| ${cells.join(' | ')} |`;
}

function figuresOf(runs: Runs): string[] {
  return Object.keys([...runs.values()][0]![0]!);
}

function valuesOf(runs: Runs, figure: string): number[][] {
  return Array.from(runs.values(), (rounds) => rounds.map((figures) => figures[figure]!));
}

function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (quantile(sorted, 0.5) + sorted[Math.ceil(sorted.length / 2) - 1]!) / 2;
}

/** The median and the range of each round's ratio to the best rival. */
function lead([own, ...rivals]: number[][], moreIsBetter?: boolean): string {
  const sign = moreIsBetter ? -1 : 1;
  const [best] = rivals.sort((a, b) => sign * (median(a) - median(b)));
  if (!best) return '';
  const ratios = best.map((rival, round) => (rival / own![round]!) ** sign);
  return `**${show(median(ratios))}x** (${show(Math.min(...ratios))}–${show(Math.max(...ratios))})`;
}

/** The first figure has a column for each side. Each further one has one column for all sides. */
export function header(work: Work, sides: string[], runs: Runs): string {
  const others = figuresOf(runs).slice(1);
  const numbers = [...sides, 'lead', ...others.map((name) => `${name} (${sides.join(' / ')})`)];
  return `${line([work.name, 'figure', ...numbers])}\n|---|---|${'--:|'.repeat(numbers.length)}`;
}

export function row(work: Work, sides: string[], name: string, runs: Runs): string {
  const [first, ...others] = figuresOf(runs) as [string, ...string[]];
  const compared = [...runs].filter(([side], index) => !index || side === (work.baseline ?? side));
  const medians = (figure: string): string[] =>
    sides.map((side) => {
      const values = runs.get(side)?.map((figures) => figures[figure]!);
      return values ? show(median(values)) : '';
    });
  return line([
    name,
    first,
    ...medians(first),
    lead(valuesOf(new Map(compared), first), work.moreIsBetter),
    ...others.map((figure) =>
      medians(figure)
        .map((cell) => cell || '–')
        .join(' / '),
    ),
  ]);
}
