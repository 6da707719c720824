/**
 * What one poll remembers for the next, and when the next may be a conditional request.
 *
 * A 304 saves a download, but a wrong one hides a change. So only a limited number are believed in
 * a row, and then a full fetch checks on them.
 */
import { parseDate, restMs } from './headers.js';

const FULL_TRUST = 64;
/** How long a cache on the way is assumed to keep a copy. */
const CACHE_LIFE_MS = 24 * 60 * 60 * 1000;

type Condition = 'if-none-match' | 'if-modified-since';

/** Plain JSON that holds in any process, with no URL or request header in clear. */
export interface Seen {
  etag: string | null;
  modified: string | null;
  length: string | null;
  /** The bytes of the body that came, once decoded. */
  size: number;
  /** A digest of the URL that answered, after redirects. */
  source: string;
  /** Whether that URL changes while the content stays, as a signed one does. */
  sourceVaries: boolean;
  /** The request headers that the content depends on, and a digest of their values. */
  vary: string[];
  variant: string;
  /** The epoch time, by our clock, when the second that `modified` names is over on the server. */
  settlesAt: number;
  /** The headers of a conditional request. */
  conditions: [name: Condition, value: string][];
  /** Conditions whose value once stayed the same while the content changed. */
  broken: Condition[];
  /** How many conditional requests may follow a full fetch, and how many have. */
  trust: number;
  streak: number;
}

/** A request that was answered with content. */
export interface Exchange {
  asked: Headers;
  /** An epoch time. */
  askedAt: number;
  conditional: boolean;
  response: Response;
  hasBody: boolean;
  size: number;
  changed: boolean;
}

/** The conditions for the next request, or `undefined` if it must be a full fetch. */
export function conditionsFor(seen: Seen, asked: Headers): Seen['conditions'] | undefined {
  // Validators say nothing of another variant, such as the same page in another language.
  const usable = seen.streak < seen.trust && variantOf(asked, seen.vary) === seen.variant;
  return usable ? seen.conditions : undefined;
}

/** A 304 is about other content if a redirect now leads elsewhere, or an older file was put back. */
export function confirms({ url, headers }: Response, seen: Seen): boolean {
  const modified = headers.get('last-modified') ?? seen.modified;
  return isSameSource(url, seen) && (!!seen.etag || modified === seen.modified);
}

/** All that tells whether the answer to a HEAD is news. */
export function hasSameHeaders({ headers }: Response, seen: Seen): boolean {
  return (
    headers.get('etag') === seen.etag &&
    headers.get('last-modified') === seen.modified &&
    headers.get('content-length') === seen.length
  );
}

/** What is known after an exchange. */
export function remember(exchange: Exchange, earlier: Seen | undefined): Seen {
  const { asked, askedAt, response, changed } = exchange;
  const { headers, url } = response;
  const etag = headers.get('etag');
  const modified = headers.get('last-modified');
  const modifiedAt = parseDate(modified);
  const source = digest(url);
  const vary = (headers.get('vary') ?? '').toLowerCase().match(/[^\s,]+/g) ?? [];
  const broken = earlier ? brokenConditions(exchange, earlier) : [];

  // Last-Modified counts whole seconds, so a second edit within one leaves it the same. It is used
  // only from a request that began after its second was over. So is an ETag made of it, as nginx's
  // is. Date is hidden across origins, and then the edit is taken to be new.
  const sinceEdit = parseDate(headers.get('date')) - modifiedAt || 0;
  const isSameEdit = earlier?.modified === modified && isSameSource(url, earlier) && sinceEdit >= 0;
  const settlesAt = Math.min(
    Date.now() + 1000 - sinceEdit,
    isSameEdit ? earlier.settlesAt : Infinity,
  );
  const canUseDate = askedAt >= settlesAt && !broken.includes('if-modified-since');
  const canUseEtag = !!etag && !broken.includes('if-none-match');
  const hasExactEtag =
    canUseEtag && ![10, 16].some((base) => etag.includes((modifiedAt / 1000).toString(base)));

  const conditions: Seen['conditions'] = [];
  if (canUseEtag && (hasExactEtag || canUseDate)) conditions.push(['if-none-match', etag]);
  if (modified && canUseDate) conditions.push(['if-modified-since', modified]);

  // A page's cache sends a broken ETag too, and adds a stored request for a rest to every 304.
  const needsFullFetch =
    ((etag || modified) && !conditions.length) ||
    (isPage() && (broken.includes('if-none-match') || restMs(headers)));
  // A cache may still be serving the first of two edits, and need not show the age of its copy.
  const mayBeStale = !!modified && !hasExactEtag && sinceEdit < CACHE_LIFE_MS;
  const unchanged = changed ? undefined : earlier;
  return {
    etag,
    modified,
    length: headers.get('content-length'),
    size: exchange.size,
    source,
    sourceVaries: !!earlier && source !== earlier.source && (!changed || earlier.sourceVaries),
    vary,
    variant: variantOf(asked, vary),
    settlesAt,
    conditions,
    broken,
    trust: needsFullFetch ? 0 : trustAfter(exchange, mayBeStale, unchanged?.trust),
    // In a page a 304 arrives as a 200, so any conditional request without news counts.
    streak: unchanged && exchange.conditional ? unchanged.streak + 1 : 0,
  };
}

/** `earned` is the trust that the same content had before, if it is the same. */
function trustAfter(exchange: Exchange, mayBeStale: boolean, earned: number | undefined): number {
  if (exchange.conditional && earned) return earned;
  const { headers, redirected } = exchange.response;

  // A cut can come at the same byte again, just as a stale copy comes again, so trust grows in steps.
  if (mayBeCut(exchange) || mayBeStale) {
    return earned === undefined ? 0 : Math.min(earned * 4 || 1, FULL_TRUST);
  }

  // Half of a compressed or unframed body can pass for the whole too, though seldom. After a
  // redirect, a second look shows whether its target varies.
  const isUnframed = lacksLength(exchange) && !headers.has('transfer-encoding');
  const needsSecondLook = isUnframed || headers.has('content-encoding') || redirected;
  return needsSecondLook && earned === undefined ? 0 : FULL_TRUST;
}

function lacksLength({ hasBody, response }: Exchange): boolean {
  return hasBody && !response.headers.has('content-length');
}

/** Node's fetch takes a closed connection for the end of such a body, even amid its chunks. */
function mayBeCut(exchange: Exchange): boolean {
  return lacksLength(exchange) && /close/i.test(exchange.response.headers.get('connection') ?? '');
}

/** Two bodies show a condition to be broken only if neither can be a cut-off copy of the other. */
function brokenConditions(exchange: Exchange, earlier: Seen): Condition[] {
  const { asked, response, size, changed } = exchange;
  const isComparable =
    earlier.trust === FULL_TRUST &&
    !(mayBeCut(exchange) && size < earlier.size) &&
    isSameSource(response.url, earlier) &&
    variantOf(asked, earlier.vary) === earlier.variant;
  if (!changed || !isComparable) return earlier.broken;
  const stuck = earlier.conditions.filter(
    ([name, value]) =>
      value === response.headers.get(name === 'if-none-match' ? 'etag' : 'last-modified'),
  );
  return [...earlier.broken, ...stuck.map(([name]) => name)];
}

export function isPage(): boolean {
  return !!globalThis.location;
}

function isSameSource(url: string, seen: Seen): boolean {
  return seen.sourceVaries || digest(url) === seen.source;
}

function variantOf(asked: Headers, vary: string[]): string {
  if (!vary.length) return '';
  return digest(String([...asked].filter(([name]) => vary.includes(name) || vary.includes('*'))));
}

/** 32-bit FNV-1a, since pages served over plain HTTP have no `crypto.subtle`. */
function digest(text: string): string {
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return (hash >>> 0).toString(36);
}
