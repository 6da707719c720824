import { once } from 'node:events';
import { createServer } from 'node:http';
import { until } from '../../lib/index.js';

/** Resolves with the first truthy result, or fails after a time that only a fault can take. */
export function eventually(condition, deadline = 30_000) {
  return until(condition, { min: 2, max: 20, deadline });
}

/** Answers as a server with these validators does: 304 if the request's condition matches. */
export function sendConditionally(request, response, headers, body) {
  const { 'if-none-match': etag, 'if-modified-since': since } = request.headers;
  const matches = etag ? etag === headers.etag : since && since === headers['last-modified'];
  response.writeHead(matches ? 304 : 200, headers).end(body);
}

/** Serves on loopback, and logs each request with the status that it got. */
export async function serve(handle) {
  const requests = [];
  const sockets = new Set();
  const server = createServer((request, response) => {
    const { url, method, headers } = request;
    const entry = { url, method, headers, at: performance.now() };
    response.on(
      'close',
      () => (entry.status = response.writableEnded ? response.statusCode : 'cut'),
    );
    handle(request, response, requests.push(entry));
  });
  server.on('connection', (socket) =>
    sockets.add(socket.on('close', () => sockets.delete(socket))),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    requests,
    sockets,
    /** Resolves once `count` more requests have come, and so all before the last are dealt with. */
    async more(count) {
      const total = requests.length + count;
      await eventually(() => requests.length >= total);
    },
    close() {
      server.closeAllConnections();
      return once(server.close(), 'close');
    },
  };
}

export async function freePort() {
  const server = await serve();
  await server.close();
  return Number(new URL(server.url).port);
}
