/**
 * Errors get logged, and a secret can be in any part of a URL but its origin. So none carries a
 * path, a query, credentials or a header.
 */

/** An answer that is not the content: a failing or unasked-for status, or a body past `maxBytes`. */
export class HttpError extends Error {
  override name = 'HttpError';
  /** The response's status. */
  readonly status: number;

  constructor(message: string, status: number) {
    super(message);
    this.status = status;
  }
}

export function describe(url: URL, id: string, problem: string): string {
  return `xb: ${url.origin} (poller ${id}) ${problem}`;
}

/** Takes every word that could be a URL, or part of one, out of a runtime's message. */
export function withoutUrls(message: string): string {
  return message.replace(/\S+/g, (word) => (/[/?@]/.test(word) ? '<url>' : word));
}

/**
 * Stands in for an error from `fetch`. Runtimes put whole URLs in their messages, fields and
 * causes, so only the innermost message, without them, and its code are kept.
 */
export function networkError(url: URL, id: string, error: unknown): TypeError {
  let root = Object(error) as Error & { code?: unknown };
  while (root.cause && typeof root.cause === 'object') root = root.cause as Error;
  const { code } = root;
  const message = withoutUrls(root.message || String(code));
  const cause = Object.assign(new Error(message), { code });
  return new TypeError(describe(url, id, `could not be fetched: ${message}`), { cause });
}

export function timeoutError(url: URL, id: string, ms: number): Error {
  const error = new Error(describe(url, id, `timed out after ${ms} ms`));
  return Object.assign(error, { name: 'TimeoutError' });
}
