/** Signs of the async context and the shared timer queue, which a minifier leaves as they are. */
export const SERVER_CODE = /AsyncResource|\.loop\.nextTick/;

const FOLLOWED = { paths: ['/echo', '/echo'], redirected: [true, true] };

/** What `fixtures/checks.js` must give on every runtime. */
export const EXPECTED = {
  classic: { delays: [1, 2, 4, 8, 8, 1, 2], killed: true },
  timeout: { errors: ['TimeoutError', 'TimeoutError'], aborted: true },
  signal: { isLive: false, aborted: true, names: ['AbortError', 'AbortError', 'AbortError'] },
  retry: { value: 3, reasons: ['attempts', 'deadline'], cause: 'down', calls: 1 },
  machine: { reason: 'attempts', waits: 2 },
  limits: { most: 1, running: { a: 0, b: 0 }, left: 0 },
  pollUrl: { versions: [0, 1], urls: ['/feed/NAME'], statuses: [200, 304, 304, 200, 304, 304] },
  fetchChange: {
    versions: [0, false, false, 1],
    statuses: [200, 304, 304, 200],
    url: '/feed/NAME?a=%2F+b',
    authorization: `Basic ${Buffer.from('zoë:p@ss').toString('base64')}`,
  },
  fingerprint: { changed: [true, false], content: { name: 'Zoë', stamp: 1 } },
  pollValue: { values: [1, 2, 3], keepsIdentity: true, told: 1, failure: 'TimeoutError' },
  redirects: { ...FOLLOWED, keys: ['secret', null], movedTo: '/echo' },
  maxBytes: 'HttpError',
  httpErrors: {
    names: ['HttpError', 'TypeError', 'TimeoutError'],
    status: 503,
    body: 'später',
    leaks: false,
  },
};

/** Where the platform follows redirects out of xb's sight, no move is known and another origin gets the headers. */
export const EXPECTED_WITH_HIDDEN_REDIRECTS = {
  ...EXPECTED,
  redirects: { ...FOLLOWED, keys: ['secret', 'secret'], movedTo: null },
};
