// Serves the playground, and the feed that it polls.
import { readFileSync } from 'node:fs';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';

/** Stands in for the time that a request takes on a real network. */
const ANSWER_MS = 30;

const here = (name: string): string => fileURLToPath(new URL(name, import.meta.url));
const { outputFiles } = buildSync({ entryPoints: [here('page.ts')], bundle: true, write: false });
const files = new Map([
  ['/', { type: 'text/html', body: readFileSync(here('index.html'), 'utf8') }],
  ['/style.css', { type: 'text/css', body: readFileSync(here('style.css'), 'utf8') }],
  ['/page.js', { type: 'text/javascript', body: outputFiles[0]!.text }],
]);

/** Each request says how it is to be answered, so no tab can disturb another. */
function answerFeed(query: URLSearchParams, response: ServerResponse): void {
  if (query.get('health') === 'hanging') return;
  response.writeHead(query.get('health') === 'failing' ? 503 : 200, {
    'content-type': 'application/json',
  });
  setTimeout(() => response.end(JSON.stringify(Number(query.get('version')))), ANSWER_MS);
}

const server = createServer(({ url = '' }, response) => {
  const [path = '', query] = url.split('?');
  const file = files.get(path);
  if (file) response.setHeader('content-type', `${file.type}; charset=utf-8`).end(file.body);
  else if (path === '/feed') answerFeed(new URLSearchParams(query), response);
  else response.writeHead(404).end();
});

server.listen(Number(process.env.PORT ?? 0), '127.0.0.1', () => {
  console.log(`Open http://127.0.0.1:${(server.address() as AddressInfo).port}/ (Ctrl-C stops it)`);
});
