import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './process.js';

export const PAGES = ['README.md', 'CHANGELOG.md'].concat(
  readdirSync(join(ROOT, 'docs')).flatMap((name) => (name.endsWith('.md') ? `docs/${name}` : [])),
);

export function readPage(page) {
  return readFileSync(join(ROOT, page), 'utf8');
}

/** The code blocks of some Markdown, each with its language. */
export function blocksOf(markdown) {
  return Array.from(markdown.matchAll(/^```(\w+)\n(.*?)^```$/gms), ([, language, code]) => ({
    language,
    code,
  }));
}

/** The first code block under a heading. */
export function exampleUnder(page, heading) {
  return blocksOf(readPage(page).split(`# ${heading}\n`)[1])[0].code;
}
