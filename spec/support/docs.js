import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './process.js';

export const PAGES = ['README.md', 'CHANGELOG.md'].concat(
  readdirSync(join(ROOT, 'docs')).flatMap((name) => (name.endsWith('.md') ? `docs/${name}` : [])),
);

export function readPage(page) {
  return readFileSync(join(ROOT, page), 'utf8');
}

/** The code blocks of some Markdown, each with its language and the line of its opening fence. */
export function blocksOf(markdown) {
  return Array.from(markdown.matchAll(/^```(\w+)\n(.*?)^```$/gms), (match) => ({
    language: match[1],
    code: match[2],
    line: markdown.slice(0, match.index).split('\n').length,
  }));
}

/** The first code block under a heading. */
export function exampleUnder(page, heading) {
  return blocksOf(readPage(page).split(`# ${heading}\n`)[1])[0].code;
}
