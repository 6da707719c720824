/** The public types that `pollUrl`, `fetchChange` and `undiciFetch` share. */
import type { Attempt, Backoff, Numeric } from '../types.js';

/** What xb needs of a response whose body is a Node stream, as node-fetch and `undiciFetch` give. */
export interface NodeResponse {
  status: number;
  statusText: string;
  url: string;
  redirected: boolean;
  headers: Pick<Headers, 'get'> & Iterable<[string, string]>;
  body: AsyncIterable<unknown> | null;
}

export interface Fetch {
  (url: string, init: RequestInit): PromiseLike<Response | NodeResponse>;
  /**
   * Makes a cheaper stand-in for a poll's `AbortController`, whose signal this function understands.
   * @internal
   */
  makeController?: () => AbortController;
}

/** What a poll uses of a backoff. That of `retry` has no id and no group. */
export type PollBackoff = Pick<Attempt, 'signal' | 'holdMs'> &
  Partial<Pick<Backoff, 'id' | 'holdGroupMs'>>;

/** The options that `pollUrl` and `fetchChange` share. */
export interface HttpOptions {
  /** Options for `fetch`, or a function, async or not, that gives them for each poll. Default none. */
  request?: RequestInit | (() => RequestInit | PromiseLike<RequestInit>) | undefined;
  /** What sends each request, also a redirect's to another origin, so it must add no secret. Default the global `fetch`. */
  fetch?: Fetch | undefined;
  /** Gives the JSON value that matters in a response, async or not. Only a change in that is news. By default any change of the body is. */
  fingerprint?: ((response: Response) => unknown) | undefined;
  /** The largest body, once decoded. Default 16 MiB. */
  maxBytes?: Numeric | undefined;
}
