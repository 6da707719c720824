import { callable, count, type Rules } from '../options/rules.js';
import type { HttpOptions } from './types.js';

/** The options that `pollUrl` and `fetchChange` share, once checked. */
export interface HttpSettings extends Pick<HttpOptions, 'fetch' | 'fingerprint'> {
  request: unknown;
  maxBytes: number | undefined;
}

export const HTTP_RULES: Rules<HttpSettings> = {
  // Each poll checks it.
  request: (value) => value,
  fetch: callable,
  fingerprint: callable,
  maxBytes: count,
};
