/**
 * Serves `/<bytes>`, and `/<bytes>/etag` with an ETag. It tells its parent the port, answers any
 * message with its counts, and changes the content at the message `change`.
 */
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';

export interface Counts {
  requests: number;
  notModified: number;
}

const counts: Counts = { requests: 0, notModified: 0 };
let version = 0;
let content = Buffer.alloc(2_000_000, 'x');

const server = createServer(({ url, headers }, response) => {
  const [, bytes, hasEtag] = url!.split('/');
  const etag = `"${version}"`;
  counts.requests++;
  if (headers['if-none-match'] === etag) {
    counts.notModified++;
    response.writeHead(304, { etag }).end();
  } else {
    response.writeHead(200, { 'content-length': bytes, ...(hasEtag && { etag }) });
    response.end(content.subarray(-Number(bytes)));
  }
});
server.listen(0, '127.0.0.1', () => process.send!((server.address() as AddressInfo).port));

process.on('message', (message) => {
  // Only the last byte changes, so a client must look at the whole body.
  if (message === 'change') content = Buffer.from(content).fill(++version, content.length - 1);
  process.send!(counts);
});
process.on('disconnect', () => process.exit());
