// Draws a stretch of the record as an SVG picture. One unit is one pixel, so text keeps its size.
import { clockTime, duration } from './format.js';
import type { Action, News, Poll, Side } from './record.js';

export type { Poll };

export interface Scene {
  polls: Poll[];
  fixed: number[];
  news?: News[];
  /** These get a lane of their own, if they are given. */
  actions?: Action[];
  /** The times at the left and right edges. */
  from: number;
  to: number;
  /** How far the record goes, and so how long unseen news has waited. */
  end?: number;
  /** The wait at the top of the plot, unless a longer one is in view. */
  ceiling: number;
  width?: number;
}

const [BLUE, GREEN, RED, AMBER] = ['#2a5fd0', '#0b7f4f', '#c62f2a', '#f5c467'];
const [INK, GREY, RULE, PURPLE] = ['#1a2233', '#566173', '#e3e7ee', '#7a35b8'];
const [LEFT, TOP, BASE] = [58, 40, 170];
const LANES = { backoff: 194, fixed: 222, actions: 250 };

/** Each mark has a shape of its own as well as a colour. They are drawn around 0, 0. */
const MARKS = {
  quiet: ['nothing new', `<circle r="3.5" fill="${BLUE}"/>`],
  failed: ['failed', `<path d="M-5-5 5 5M-5 5 5-5" stroke="${RED}" stroke-width="2.5"/>`],
  timeout: ['timed out', `<path d="M-5-5H5V5H-5Z" fill="#fff" stroke="${RED}" stroke-width="2"/>`],
  published: ['published', `<path d="M-6-5H6L0 6Z" fill="${INK}"/>`],
  unseen: ['not yet seen', `<path d="M-7-6H7V6H-7Z" fill="${AMBER}"/>`],
  news: ['news seen', `<path d="M0-7 7 0 0 7-7 0Z" fill="${GREEN}"/>`],
} as const;

function mark(kind: keyof typeof MARKS, x: number, y: number): string {
  return `<g class="${kind}" transform="translate(${x} ${y})">${MARKS[kind][1]}</g>`;
}

function label(words: string, x: number, y: number, anchor = 'start', colour = GREY): string {
  return `<text x="${x}" y="${y + 4}" text-anchor="${anchor}" fill="${colour}">${words}</text>`;
}

function line(path: string, colour: string, width = 1): string {
  return `<path d="${path}" stroke="${colour}" stroke-width="${width}"/>`;
}

function key(top: number, width: number, columns: number): string[] {
  const step = Math.min(Math.floor(width / columns), 130);
  return Object.entries(MARKS).map(([kind, [name]], index) => {
    const [x, y] = [8 + (index % columns) * step, top + Math.floor(index / columns) * 22];
    return mark(kind as keyof typeof MARKS, x, y) + label(name, x + 13, y);
  });
}

/** A line for each action, with its name in one of two rows. The latest get the room first. */
function actionLane(actions: Action[], x: (at: number) => number, width: number): string[] {
  const parts = [label('you', LEFT - 9, LANES.actions, 'end')];
  const rows = [LANES.actions, LANES.actions + 14].map((y) => ({ y, freeUpTo: width }));
  for (const { at, name } of actions.toReversed()) {
    const half = name.length * 4;
    const middle = Math.max(Math.min(x(at), width - half), LEFT + half - 6);
    const row = rows.find(({ freeUpTo }) => middle + half <= freeUpTo);
    const stem = line(`M${x(at)} ${TOP}V${LANES.actions - 8}`, PURPLE);
    const words = row ? label(name, middle, row.y, 'middle', PURPLE) : '';
    parts.push(`<g class="${name}">${stem}${words}</g>`);
    if (row) row.freeUpTo = middle - half;
  }
  return parts;
}

/** Each poll is as tall as the wait before it. Below them is a lane of requests for each poller. */
export function plot(scene: Scene): string {
  const { from, to, news = [], actions, end = to, width = 900 } = scene;
  const right = width - 16;
  const axis = actions ? LANES.actions + 34 : LANES.fixed + 28;
  const inView = (at: number): boolean => at >= from && at <= to;
  const polls = scene.polls.filter(({ at }) => inView(at));
  // The margin at the top has room for a timer that fires a little late.
  const longest = Math.max(scene.ceiling, ...polls.map(({ waited }) => waited * 0.95));
  const ceiling = Math.ceil(longest / 1000) * 1000;

  const x = (at: number): number =>
    Math.round(LEFT + Math.min(Math.max((at - from) / (to - from), 0), 1) * (right - LEFT));
  const y = (ms: number): number => Math.round(BASE - (ms / ceiling) * (BASE - TOP));
  const tick = (side: Side, at: number): string => `M${x(at)} ${LANES[side] - 7}v14`;
  const parts: string[] = [];

  for (const ms of [0, ceiling / 2, ceiling]) {
    parts.push(line(`M${LEFT} ${y(ms)}H${right}`, RULE));
    parts.push(label(`${ms / 1000} s`, LEFT - 9, y(ms), 'end'));
  }
  for (let at = from; at <= to; at += 5000) parts.push(label(clockTime(at), x(at), axis, 'middle'));
  for (const side of ['backoff', 'fixed'] as const) {
    parts.push(line(`M${LEFT} ${LANES[side]}H${right}`, '#f3f5f9', 22));
    parts.push(label(side, LEFT - 9, LANES[side], 'end'));
    for (const { at, late } of news) {
      const [start, stop] = [x(at), x(at + (late[side] ?? end - at))];
      if (stop > start) parts.push(line(`M${start} ${LANES[side]}H${stop}`, AMBER, 22));
    }
  }

  if (actions) {
    const shown = actions.filter(({ at }) => inView(at));
    parts.push(...actionLane(shown, x, width));
  }

  // A label is left out where it would run into the one before.
  let freeFrom = 0;
  for (const { at, late } of news.filter((each) => inView(each.at))) {
    parts.push(
      `<path d="M${x(at)} 26V${LANES.fixed + 11}" stroke="${GREY}" stroke-dasharray="3"/>`,
    );
    parts.push(mark('published', x(at), 24));
    const middle = Math.min(x(at), width - 40);
    if (late.backoff === undefined || middle < freeFrom) continue;
    parts.push(label(`${duration(late.backoff)} late`, middle, 8, 'middle'));
    freeFrom = middle + 80;
  }

  for (const { at, waited, outcome } of polls) {
    parts.push(line(`M${x(at)} ${BASE}V${y(waited)}`, '#9db4e6', 2));
    parts.push(line(tick('backoff', at), BLUE, 2), mark(outcome, x(at), y(waited)));
  }
  const fixedTicks = scene.fixed.filter(inView).map((at) => tick('fixed', at));
  parts.push(line(fixedTicks.join(''), GREY));

  const [columns, height] = width < 660 ? [3, axis + 62] : [6, axis + 40];
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" font-family="system-ui, sans-serif" font-size="12" role="img" aria-label="The waits and requests from ${clockTime(from)} to ${clockTime(to)}">
<rect width="${width}" height="${height}" fill="#fff"/>
<g id="marks">${parts.join('\n')}</g>
${key(axis + 30, width, columns).join('\n')}
</svg>
`;
}
