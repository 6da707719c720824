/** Reading a body within a limit, and making responses from which it can be read again. */
import { after } from '../timers/timer.js';
import type { HttpRequest } from './request.js';
import type { NodeResponse } from './types.js';

const EXCERPT_BYTES = 64 * 1024;
/** How long the body of a failed response may take to come. */
const EXCERPT_MS = 2000;

/** A response as `fetch` gave it, with what xb knows of how it came. */
export interface Reply extends Pick<NodeResponse, 'status' | 'headers' | 'url' | 'redirected'> {
  response: Response | NodeResponse;
  /** The request that it answers, which is the last if there were redirects. */
  request: HttpRequest;
}

/** What was read of a body. */
export interface Body {
  chunks: Uint8Array[];
  size: number;
  /** The same bytes, where `fetch` gave no stream. */
  blob?: Blob;
}

interface Reader {
  read(): Promise<{ done?: boolean; value?: Uint8Array }>;
  cancel(): Promise<void>;
}

interface NodeStream extends AsyncIterable<Uint8Array> {
  once(event: 'unpipe', listener: (source: NodeStream) => void): this;
  destroy(): void;
}

/** Reads to the end, or until the size is past `maxBytes`. */
export async function readBody({ response }: Reply, maxBytes: number): Promise<Body> {
  const body: Body = { chunks: [], size: 0 };
  if (response.body === null) return body;
  if (response.body) return readInto(body, readerOf(response.body), maxBytes);
  // React Native has no streams, and its Response decodes text rightly only from a Blob.
  const blob = await (response as Response).blob();
  const bytes = new Uint8Array(await new Response(blob).arrayBuffer());
  return { chunks: [bytes], size: bytes.length, blob };
}

/** A response like the one that was read, with its body unread. */
export function replay(reply: Reply, body?: Body, maxBytes = Infinity): Response {
  const content = body ? (body.blob ?? join(body, maxBytes)) : null;
  return withBody(reply, () => content);
}

/**
 * A response for an error to carry, with the start of the body. Unless that was `read` already, it
 * is read in the background, so that a body that stalls cannot delay the error.
 */
export function excerpt(reply: Reply, read?: Body): Response {
  const { body } = reply.response;
  if (read || body === null) return replay(reply, read, EXCERPT_BYTES);
  if (!body) return reply.response as Response;
  const bytes = readExcerpt(readerOf(body));
  const start = async (stream: ReadableStreamDefaultController<Uint8Array>): Promise<void> => {
    stream.enqueue((await bytes).slice());
    stream.close();
  };
  // jsdom has no global for it, also where it is given Node's fetch.
  const Stream = new Response(' ').body!.constructor as typeof ReadableStream;
  return withBody(reply, () => new Stream({ start }));
}

/** Reads a body that nobody wants. Cancelling it would close a connection that can be used again. */
export function discard({ response }: Reply): void {
  if (response.body) void readExcerpt(readerOf(response.body));
}

function readerOf(stream: object): Reader {
  if ('getReader' in stream) return (stream as ReadableStream<Uint8Array>).getReader();
  const chunks = (stream as NodeStream)[Symbol.asyncIterator]();
  return { read: () => chunks.next(), cancel: async () => destroy(stream as NodeStream) };
}

/** node-fetch 2 would leave open the streams that it pipes into this one, and so their socket. */
function destroy(stream: NodeStream): void {
  stream.once('unpipe', destroy).destroy();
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
    body.chunks.push(value!);
    body.size += value!.length;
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

function withBody(reply: Reply, content: () => BodyInit | null): Response {
  const { status, url, redirected } = reply;
  // The constructor refuses a body with some statuses, and any status that is not standard.
  const copy = new Response([204, 205, 304].includes(status) ? null : content(), {
    status: status >= 200 && status < 600 ? status : 500,
    headers: reply.headers as Headers,
  });
  const { statusText, type = 'basic' } = reply.response as Partial<Response>;
  const clone = (): Response => withBody(reply, content);
  const kept = { status, statusText, type, url, redirected, clone };
  for (const [name, value] of Object.entries(kept)) Object.defineProperty(copy, name, { value });
  return copy;
}
