/**
 * Serves the content that its argument names. It tells its parent its URL, answers any message with
 * its counts, and changes the content at the message `change`.
 */
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import http from 'node:http';
import https from 'node:https';
import type { AddressInfo } from 'node:net';
import { gzipSync } from 'node:zlib';

export interface Content {
  bytes: number;
  hasEtag?: boolean;
  isGzippedOverTls?: boolean;
}

export interface Counts {
  requests: number;
  notModified: number;
}

const { bytes, hasEtag, isGzippedOverTls } = JSON.parse(process.argv[2]!) as Content;
const counts: Counts = { requests: 0, notModified: 0 };
let version = 0;
let body = makeBody();

/** Lines like a feed's. Only the last byte differs by version, so a client must look at it all. */
function makeBody(): Buffer {
  let text = '';
  for (let i = 0; text.length < bytes; i++) {
    const id = createHash('md5').update(`${i}`).digest('hex');
    text += `${JSON.stringify({ id, title: `Item number ${i}`, link: `https://example.com/items/${i}` })}\n`;
  }
  const plain = Buffer.from(text.slice(0, bytes - 1) + version);
  return isGzippedOverTls ? gzipSync(plain) : plain;
}

const answer: http.RequestListener = ({ headers }, response) => {
  const etag = `"${version}"`;
  counts.requests++;
  if (hasEtag) response.setHeader('etag', etag);
  if (headers['if-none-match'] === etag) {
    counts.notModified++;
    response.writeHead(304).end();
  } else {
    if (isGzippedOverTls) response.setHeader('content-encoding', 'gzip');
    response.end(body);
  }
};

function selfSigned(): https.ServerOptions {
  const args = 'req -x509 -newkey rsa:2048 -nodes -subj /CN=bench -keyout -'.split(' ');
  const pem = execFileSync('openssl', args, { stdio: 'pipe' });
  return { key: pem, cert: pem };
}

const server = isGzippedOverTls
  ? https.createServer(selfSigned(), answer)
  : http.createServer(answer);
server.listen(0, '127.0.0.1', () => {
  const { port } = server.address() as AddressInfo;
  process.send!(`${isGzippedOverTls ? 'https' : 'http'}://127.0.0.1:${port}/feed`);
});

process.on('message', (message) => {
  if (message === 'change') {
    version++;
    body = makeBody();
  }
  process.send!(counts);
});
process.on('disconnect', () => process.exit());
