import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect } from 'chai';
import { PAGES, readPage } from '../support/docs.js';
import { ROOT } from '../support/process.js';

function anchorsOf(page) {
  const headings = readPage(page).match(/(?<=^#+ ).*/gm);
  return headings.map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );
}

describe('The docs', () => {
  it('link only to files and headings that exist', () => {
    const links = PAGES.flatMap((page) =>
      Array.from(readPage(page).matchAll(/]\(([\w./-]*)(?:#([\w-]+))?\)/g), ([, file, anchor]) => ({
        page,
        file: file ? join(dirname(page), file) : page,
        anchor,
      })),
    );
    const isWhole = ({ file, anchor }) =>
      existsSync(join(ROOT, file)) && (!anchor || anchorsOf(file).includes(anchor));
    expect(links.length).to.be.above(20);
    expect(links.filter((link) => !isWhole(link))).to.eql([]);
  });
});
