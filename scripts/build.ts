/**
 * dist/cjs        for Node, Bun and Deno. `import` goes through a thin wrapper, so that it reaches
 *                 the same registry as `require`.
 * dist/esm        for bundlers, which can shake it. In a bundle for a page, the `browser` field of
 *                 package.json leaves out the shared timer queue and the async context.
 * dist/*.min.js   for a script tag: all that works in a page, or with `core` the registry alone.
 */
import { execSync } from 'node:child_process';
import { readdirSync, rmSync, writeFileSync } from 'node:fs';
import { resolve, sep } from 'node:path';
import { buildSync } from 'esbuild';
import * as api from '../lib/index.js';
import manifest from '../package.json' with { type: 'json' };

function compile(flags: string): void {
  execSync(`tsc -p scripts/tsconfig.build.json ${flags}`, { stdio: 'inherit' });
}

function filesIn(folder: string, pattern: RegExp): string[] {
  return readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .map((file) => file.replaceAll(sep, '/'))
    .filter((file) => pattern.test(file));
}

rmSync('dist', { recursive: true, force: true });

compile('--outDir dist/cjs --module commonjs --moduleResolution bundler');
// Metro, and esbuild with conditions of its own, resolve `import` to dist/esm but `require` to
// dist/cjs. This `browser` field leads them from there to dist/esm, so that there is one registry.
const browser = Object.fromEntries(
  filesIn('dist/cjs', /\.js$/).map((file) => [`./${file}`, `../esm/${file}`]),
);
writeFileSync('dist/cjs/package.json', JSON.stringify({ type: 'commonjs', browser }, null, 2));
const names = Object.keys(api).filter((name) => name !== 'default');
writeFileSync(
  'dist/cjs/entries/import.mjs',
  `import xb from './require.cjs';\nexport default xb;\nexport const { ${names.join(', ')} } = xb;\n`,
);

compile('--outDir dist/esm');
// A bundled `require('xb').do` must reach the same registry too, so it gets the methods as exports.
const methods = Object.keys(api.default);
writeFileSync(
  'dist/esm/entries/require.js',
  `import Xb from '../index.js';
export * from '../index.js';
export default Xb;
${methods.map((name) => `const _${name} = Xb.${name};\nexport { _${name} as ${name} };`).join('\n')}
`,
);

buildSync({
  entryPoints: {
    'xb.min': 'dist/esm/entries/script.js',
    'xb.core.min': 'dist/esm/entries/core-script.js',
  },
  outdir: 'dist',
  bundle: true,
  minify: true,
  target: 'es2022',
});

// The package keeps only the declarations that those of its entry points lead to.
const declarations = filesIn('dist', /\.d\.c?ts$/).map((file) => `./dist/${file}`);
const exported = JSON.stringify(manifest.exports).replaceAll('.js"', '.d.ts"');
const roots = declarations.filter((file) => exported.includes(file));
const needed = execSync(`tsc --ignoreConfig --listFilesOnly --module nodenext ${roots.join(' ')}`)
  .toString()
  .split(/\r?\n/)
  .map((file) => resolve(file));
for (const file of declarations) if (!needed.includes(resolve(file))) rmSync(file);
