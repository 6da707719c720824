/** Undoes a body's `Content-Encoding` as Node's `fetch` does. */
import { pipeline, Transform, type Readable } from 'node:stream';
import { constants, createBrotliDecompress, createGunzip, createInflate } from 'node:zlib';

/** A long chain of decoders would let a small response take much memory. */
const MOST_CODINGS = 5;
const ZLIB_HEADER = Uint8Array.of(0x78, 0x9c);

/** Some servers leave out the end of the compressed stream, which browsers forgive. */
const LENIENT = { finishFlush: constants.Z_SYNC_FLUSH };
const LENIENT_BROTLI = { finishFlush: constants.BROTLI_OPERATION_FLUSH };

const DECODERS = new Map<string, (body: Readable) => Readable>([
  ['gzip', (body) => pipe(body, createGunzip(LENIENT))],
  ['x-gzip', (body) => pipe(body, createGunzip(LENIENT))],
  ['deflate', (body) => pipe(withZlibHeader(body), createInflate(LENIENT))],
  ['br', (body) => pipe(body, createBrotliDecompress(LENIENT_BROTLI))],
]);

/** A body with a coding that is not known stays as it is. */
export function decode(body: Readable, encoding: string | null): Readable {
  if (!encoding) return body;
  const codings = encoding.toLowerCase().split(',');
  if (codings.length > MOST_CODINGS) return body.destroy(new Error('too many content codings'));
  const decoders = codings.map((coding) => DECODERS.get(coding.trim()));
  if (decoders.includes(undefined)) return body;
  return decoders.reduceRight((coded, decoder) => decoder!(coded), body);
}

/** Servers send `deflate` both with and without that header, which the first byte tells apart. */
function withZlibHeader(body: Readable): Readable {
  let isFirst = true;
  const mended = new Transform({
    transform(chunk: Buffer, _encoding, done): void {
      if (isFirst && (chunk[0]! & 0x0f) !== 8) mended.push(ZLIB_HEADER);
      isFirst = false;
      done(null, chunk);
    },
  });
  return pipe(body, mended);
}

/** An error in either stream destroys both, so whoever reads the last one learns of it. */
function pipe(source: Readable, target: Transform): Readable {
  return pipeline(source, target, () => {});
}
