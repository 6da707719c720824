/** Where to poll. `fetch` refuses credentials in a URL, so they travel as Basic authorization. */
export interface Target {
  url: string;
  /** The only part that errors may show. */
  origin: string;
  authorization: string | undefined;
}

/**
 * The scheme, credentials, host and rest of an absolute URL. They are cut from its text, since React
 * Native's `URL` adds a slash to paths, has no setters and counts credentials as part of the origin.
 */
const PARTS = /^(https?:\/\/)(?:([^\s/\\?#]*)@)?([^\s/\\?#@]+)([/\\?#].*)?$/i;

export function checkUrl(given: unknown, name = 'url'): Target {
  const text = typeof given === 'string' ? given : (given as Partial<URL> | undefined)?.href;
  if (typeof text !== 'string') refuseUrl(name, typeof given);
  let target: Target | undefined;
  try {
    target = split(text) ?? split(resolve(text.trim()));
  } catch {
    refuseUrl(name, 'text that is no such URL');
  }
  return target ?? refuseUrl(name, 'another protocol');
}

/** Whether what is meant for one origin may go to the other: the same, or its host over https. */
export function isSameServer(from: string, to: string): boolean {
  return to === from || to === from.replace('http:', 'https:');
}

function resolve(text: string): string {
  const base = globalThis.document?.baseURI ?? globalThis.location?.href;
  // Against a base, a blank string would pass for the page itself.
  return new URL(text, text ? base : undefined).href;
}

function split(text: string): Target | undefined {
  const [, scheme, credentials = '', host, rest = ''] = PARTS.exec(text.trim()) ?? [];
  if (!scheme) return undefined;
  const { origin } = new URL(scheme.toLowerCase() + host);
  return { url: origin + (rest || '/'), origin, authorization: basicAuthorization(credentials) };
}

function basicAuthorization(credentials: string): string | undefined {
  if (/^:?$/.test(credentials)) return undefined;
  const bytes = credentials
    .replace(/[^ -~]+/g, encodeURIComponent)
    .replace(/%([\da-f]{2})/gi, (_, hex: string) => String.fromCharCode(parseInt(hex, 16)));
  return `Basic ${btoa(credentials.includes(':') ? bytes : `${bytes}:`)}`;
}

/** The value is left out, since it may hold a secret. */
function refuseUrl(name: string, got: string): never {
  throw new TypeError(
    `xb: ${name} must be an http: or https: URL, and absolute outside a page; got ${got}`,
  );
}
