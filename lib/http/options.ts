import { callable, count, type Rules } from '../options/rules.js';
import type { Numeric } from '../types.js';

/** What xb needs of a response whose body is a Node stream, as node-fetch and `undiciFetch` give. */
export interface NodeResponse {
  status: number;
  statusText: string;
  url: string;
  redirected: boolean;
  headers: Pick<Headers, 'get'> & Iterable<[string, string]>;
  body: AsyncIterable<unknown> | null;
}

export type Fetch = (url: string, init: RequestInit) => PromiseLike<Response | NodeResponse>;
type Fingerprint = (response: Response) => unknown;

/** The options that `pollUrl` and `fetchChange` share. */
export interface HttpOptions {
  /** Options for `fetch`, or a function, async or not, that gives them for each poll. Default none. */
  request?: RequestInit | (() => RequestInit | PromiseLike<RequestInit>) | undefined;
  /** What sends each request, also a redirect's to another origin, so it must add no secret. Default the global `fetch`. */
  fetch?: Fetch | undefined;
  /** Gives the JSON value that matters in a response, async or not. Only a change in that is news. By default any change of the body is. */
  fingerprint?: Fingerprint | undefined;
  /** The largest body, once decoded. Default 16 MiB. */
  maxBytes?: Numeric | undefined;
}

/** The same, once checked. */
export interface HttpSettings {
  request: unknown;
  fetch: Fetch | undefined;
  fingerprint: Fingerprint | undefined;
  maxBytes: number | undefined;
}

export const HTTP_RULES: Rules<HttpSettings> = {
  // Each poll checks it.
  request: (value) => value,
  fetch: callable,
  fingerprint: callable,
  maxBytes: count,
};
