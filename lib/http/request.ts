import { abortSignal, kindOf, refuse } from '../options/rules.js';
import { withoutUrls } from './errors.js';

export type CheckedRequest = RequestInit & { headers: Headers };

/** Where to poll. `fetch` refuses credentials in a URL, so they travel as Basic authorization. */
export interface Target {
  url: URL;
  authorization: string | undefined;
}

export function checkUrl(given: unknown): Target {
  // The value is left out of these errors: it may hold a secret.
  const refusal = 'xb: url must be an http: or https: URL, and absolute outside a page; got ';
  if (typeof given !== 'string' && !(given instanceof URL)) {
    throw new TypeError(refusal + typeof given);
  }
  let url: URL;
  try {
    // Against a base, a blank string would pass for the page itself.
    const base = globalThis.document?.baseURI ?? globalThis.location?.href;
    url = new URL(given, String(given).trim() ? base : undefined);
  } catch {
    throw new TypeError(`${refusal}other text`);
  }
  if (!/^https?:$/.test(url.protocol)) throw new TypeError(`${refusal}another protocol`);
  const credentials = `${url.username}:${url.password}`.replace(
    /%([\da-f]{2})/gi,
    (_, hex: string) => String.fromCharCode(parseInt(hex, 16)),
  );
  url.username = url.password = '';
  return { url, authorization: credentials === ':' ? undefined : `Basic ${btoa(credentials)}` };
}

/** Returns a copy with headers of its own. */
export function checkRequest(target: Target, given: unknown): CheckedRequest {
  // A promise, a Request or a Headers would pass for a RequestInit, and be ignored in part.
  const kind = kindOf(given);
  if (kind !== 'Object') {
    throw new TypeError(
      `xb: request must be a RequestInit or a function that gives one; got ${kind}`,
    );
  }
  const init = given as RequestInit;
  if (init.mode === 'no-cors') refuse('request.mode', init.mode, 'one whose answer can be read');
  if (init.signal) abortSignal(init.signal, 'request.signal');
  let headers: Headers;
  try {
    headers = new Headers(init.headers);
  } catch {
    // The platform's message would quote the header.
    throw new TypeError('xb: request.headers must be valid HTTP header names and values');
  }
  if (target.authorization && !headers.has('authorization')) {
    headers.set('authorization', target.authorization);
  }
  return { ...init, headers };
}

/** Refuses at the call what `fetch` would refuse at every poll. */
export function checkFixedRequest(target: Target, given: unknown): void {
  const init = checkRequest(target, given);
  if (Symbol.asyncIterator in Object(init.body) || init.body instanceof ReadableStream) {
    refuse('request.body', init.body, 'reusable, which a stream is not');
  }
  try {
    new Request(target.url.origin, { ...init, signal: null });
  } catch (cause) {
    const problem = withoutUrls((cause as Error).message);
    throw new TypeError(`xb: request must be a valid RequestInit: ${problem}`);
  }
}
