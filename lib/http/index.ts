export { HttpError } from './errors.js';
export { fetchChange, type Change, type FetchChangeOptions } from './fetch-change.js';
export { retryAfterMs } from './headers.js';
export { pollUrl, type PollUrlOptions } from './poll-url.js';
