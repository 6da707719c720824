import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { installPacked } from '../../../support/installed.js';
import { ROOT } from '../../../support/process.js';
import { serve } from '../../../support/server.js';
import { createSite } from '../fixtures/site.js';

export const MODULES = fileURLToPath(new URL('../../node_modules', import.meta.url));

const PAGE = '<link rel="icon" href="data:,"><script src="script.js"></script>';

let prepared;

/** A folder with the fixtures, in a project that has the packed package installed. Made once. */
export function project() {
  return (prepared ??= installPacked().then(({ cwd }) => {
    const folder = join(cwd, 'app');
    cpSync(new URL('../fixtures', import.meta.url), folder, { recursive: true });
    cpSync(join(ROOT, 'spec/package/fixtures/smoke.mjs'), join(folder, 'smoke.mjs'));
    return folder;
  }));
}

/** Bundles a fixture with esbuild, by default for a page. */
export async function bundle(fixture, options) {
  const { outputFiles } = await build({
    absWorkingDir: await project(),
    entryPoints: [fixture],
    nodePaths: [MODULES],
    bundle: true,
    write: false,
    ...options,
  });
  return outputFiles[0].text;
}

/** Serves a new site for each test. Its page at `/` runs the script that a test sets. */
export function useSite() {
  const site = { url: '', script: '' };
  let servers, answerTo;

  function handle({ url, headers, socket }, response) {
    const send = (type, body) => response.setHeader('content-type', type).end(body);
    if (url === '/') return send('text/html', PAGE);
    if (url === '/script.js') return send('text/javascript; charset=utf-8', site.script);
    const answer = answerTo(url, headers);
    if (answer === 'hang') return;
    if (answer === 'drop') return socket.destroy();
    response.statusCode = answer.status;
    response.setHeaders(new Headers(answer.headers)).end(answer.body);
  }

  beforeEach(async () => {
    servers = [await serve(handle), await serve(handle)];
    answerTo = createSite(servers[1].url);
    site.url = servers[0].url;
  });
  afterEach(() => Promise.all(servers.map((server) => server.close())));
  return site;
}
