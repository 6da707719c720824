/**
 * dist/cjs      for Node, Bun and Deno. `import` goes through a thin wrapper, so that it reaches
 *               the same registry as `require`.
 * dist/esm      for bundlers, which can shake it.
 * dist/browser  the same, less the shared timer queue and async context.
 * dist/xb.min.js  for a script tag.
 */
import { execSync } from 'node:child_process';
import { rmSync, writeFileSync } from 'node:fs';
import { buildSync } from 'esbuild';
import * as api from '../lib/index.js';

/**
 * Property names that a minifier cannot know to be private. They are shortened for pages, so none
 * may also be an option, a public name or one that xb uses on a platform object.
 */
const INTERNAL_NAMES = `
  alarm arm due fire first next place previous remove ring stop
  caused controller cut early ended enqueue followPauses forget hasRoom heldUntil hold home leash
  limit paused pauses release renew running serveNextTurn setPaused settings slots snapshot`;

function compile(flags: string): void {
  execSync(`tsc -p scripts/tsconfig.build.json ${flags}`, { stdio: 'inherit' });
}

rmSync('dist', { recursive: true, force: true });

compile('--outDir dist/cjs --module commonjs --moduleResolution bundler');
writeFileSync('dist/cjs/package.json', '{ "type": "commonjs" }\n');
const names = Object.keys(api).filter((name) => name !== 'default');
writeFileSync(
  'dist/cjs/import.mjs',
  `import xb from './require.cjs';\nexport default xb;\nexport const { ${names.join(', ')} } = xb;\n`,
);

compile('--outDir dist/esm');
// A bundled `require('xb').do` must reach the same registry too, so it gets the methods as exports.
const methods = Object.keys(api.default);
writeFileSync(
  'dist/esm/require.js',
  `import Xb from './index.js';
export * from './index.js';
export default Xb;
${methods.map((name) => `const _${name} = Xb.${name};\nexport { _${name} as ${name} };`).join('\n')}
`,
);

buildSync({
  entryPoints: [
    'dist/esm/*.js',
    ...['http', 'retry', 'timers'].map((folder) => `dist/esm/${folder}/*.js`),
  ],
  outdir: 'dist/browser',
  mangleProps: new RegExp(`^(${INTERNAL_NAMES.trim().split(/\s+/).join('|')})$`),
  mangleCache: {},
  minifySyntax: true,
});
writeFileSync('dist/browser/timers/runtime.js', "export * from './host.js';\n");

buildSync({
  entryPoints: ['dist/browser/script.js'],
  outfile: 'dist/xb.min.js',
  bundle: true,
  minify: true,
  target: 'es2022',
});
