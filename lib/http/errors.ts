/**
 * Errors get logged, and a secret can be in any part of a URL but its origin. So none shows a path,
 * a query, credentials or a header.
 */

/** Words in runtimes' messages that have a slash and are no URL. */
const HTTP_TERM = /^(GET\/HEAD|HTTP\/\d(\.\d)?)$/;

/** An answer that is not the content: a failing or unasked-for status, or a body past `maxBytes`. */
export class HttpError extends Error {
  override name = 'HttpError';
  /** The response's status. */
  readonly status: number;
  readonly #response: Response;

  constructor(message: string, response: Response) {
    super(message);
    this.status = response.status;
    this.#response = response;
  }

  /** The response, with the first 64 KiB of its body. Logging or serialising the error leaves it out. */
  get response(): Response {
    return this.#response;
  }
}

/**
 * Takes every word that could be a URL, or part of one, out of a runtime's message.
 * @internal
 */
export function withoutUrls(message: string): string {
  return message.replace(/\S+/g, (word) =>
    /[/?@]/.test(word) && !HTTP_TERM.test(word) ? '<url>' : word,
  );
}

/**
 * Stands in for an error from `fetch`. Runtimes put whole URLs in their messages, fields and
 * causes, so only the innermost message, without them, and the innermost code are kept. Errors are
 * told by their shape, since under Jest they come from another realm.
 * @internal
 */
export function networkError(subject: string, error: unknown): TypeError {
  const chain: { message?: unknown; code?: unknown; cause?: unknown }[] = [];
  for (let link = error; link && typeof link === 'object'; link = chain[0]!.cause) {
    if (chain.includes(link)) break;
    chain.unshift(link);
  }
  const code = chain.find((link) => link.code)?.code;
  const message = withoutUrls(String(chain[0]?.message || code || error));
  const cause = Object.assign(new Error(message), { code });
  return new TypeError(`xb: ${subject} could not be fetched: ${message}`, { cause });
}
