/** Reading a body within a limit, and making responses from which it can be read again. */
import { after } from '../timers/timer.js';

const EXCERPT_BYTES = 64 * 1024;
/** How long the body of a failed response may take to come. */
const EXCERPT_MS = 2000;

type Reader = ReadableStreamDefaultReader<Uint8Array>;

/** What was read of a body. */
export interface Body {
  chunks: Uint8Array[];
  size: number;
  /** The same bytes, where `fetch` gave no stream. */
  blob?: Blob;
}

/** Reads to the end, or until the size is past `maxBytes`. */
export async function readBody(response: Response, maxBytes: number): Promise<Body> {
  const body: Body = { chunks: [], size: 0 };
  const stream = response.body;
  if (stream === null) return body;
  if (stream?.getReader) return readInto(body, stream.getReader(), maxBytes);
  // React Native has no streams, and its Response decodes text rightly only from a Blob.
  const blob = await response.blob();
  const bytes = new Uint8Array(await new Response(blob).arrayBuffer());
  return { chunks: [bytes], size: bytes.length, blob };
}

/** A response like the one that was read, with its body unread. */
export function replay(response: Response, body: Body, maxBytes = Infinity): Response {
  const content = body.blob ?? join(body, maxBytes);
  return withBody(response, () => content);
}

/**
 * A response for an error to carry, with the start of the body. Unless that was `read` already, it
 * is read in the background, so that a body that stalls cannot delay the error.
 */
export function excerpt(response: Response, read?: Body): Response {
  if (read) return replay(response, read, EXCERPT_BYTES);
  if (!response.body?.getReader) return response;
  const bytes = readExcerpt(response.body.getReader());
  const start = async (stream: ReadableStreamDefaultController<Uint8Array>): Promise<void> => {
    stream.enqueue((await bytes).slice());
    stream.close();
  };
  // jsdom has no global for it, also where it is given Node's fetch.
  const Stream = response.body.constructor as typeof ReadableStream;
  return withBody(response, () => new Stream({ start }));
}

async function readExcerpt(reader: Reader): Promise<Uint8Array> {
  const body: Body = { chunks: [], size: 0 };
  const timer = after(EXCERPT_MS, () => cancel(reader));
  // If the connection fails, the part that came is the excerpt.
  await readInto(body, reader, EXCERPT_BYTES).catch(() => {});
  timer.clear();
  return join(body, EXCERPT_BYTES);
}

async function readInto(body: Body, reader: Reader, maxBytes: number): Promise<Body> {
  while (body.size <= maxBytes) {
    const { done, value } = await reader.read();
    if (done) return body;
    body.chunks.push(value);
    body.size += value.length;
  }
  cancel(reader);
  return body;
}

/** An unread body would hold its socket. */
function cancel(reader: Reader): void {
  // It fails only if the connection is gone already.
  reader.cancel().catch(() => {});
}

function join({ chunks, size }: Body, maxBytes: number): Uint8Array<ArrayBuffer> {
  const bytes = new Uint8Array(Math.min(size, maxBytes));
  let offset = 0;
  for (const chunk of chunks) {
    const part = chunk.subarray(0, bytes.length - offset);
    bytes.set(part, offset);
    offset += part.length;
  }
  return bytes;
}

function withBody(response: Response, content: () => BodyInit): Response {
  const { status, headers } = response;
  // The constructor refuses a body with some statuses, and any status that is not standard.
  const copy = new Response([204, 205, 304].includes(status) ? null : content(), {
    status: status >= 200 && status < 600 ? status : 500,
    headers,
  });
  for (const name of ['url', 'redirected', 'type', 'status', 'statusText'] as const) {
    Object.defineProperty(copy, name, { value: response[name] });
  }
  return Object.defineProperty(copy, 'clone', { value: () => withBody(response, content) });
}
