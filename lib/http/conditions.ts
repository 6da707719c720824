/**
 * When a poll may be a conditional request.
 *
 * A 304 saves a download, but a wrong one hides a change. So only a limited number are believed in
 * a row, which is the content's trust, and then a full fetch checks on them.
 */
import { parseDate, restMs } from './headers.js';
import { isBrowserFetch, type HeaderValues } from './request.js';
import { digestRequest, digestSource, FORMAT, FULL_TRUST, isNews, isValidator } from './seen.js';
import { VALIDATORS, type Asked, type Condition, type Content, type Seen } from './seen.js';

/** How long a cache on the way is assumed to keep a copy. */
const CACHE_LIFE_MS = 24 * 60 * 60 * 1000;

/** A request that was answered with content. */
export interface Exchange {
  asked: Asked;
  /** An epoch time. */
  askedAt: number;
  conditional: boolean;
  response: Response;
  content: Content;
}

/** A content, with where it came from and its validators. */
type Version = Content & Pick<Seen, 'source' | 'etag' | 'modified'>;

/** The conditions for the next request, or `undefined` if it must be a full fetch. */
export function conditionsFor(asked: Asked, seen: Seen): HeaderValues | undefined {
  const isRead = asked.method === 'GET' || asked.method === 'HEAD';
  if (!isRead || seen.streak >= seen.trust || !isSameRequest(asked, seen)) return undefined;
  return Object.fromEntries(seen.conditions.map((name) => [name, seen[VALIDATORS[name]]!]));
}

/** A 304 is about other content if a redirect now leads elsewhere, or an older file was put back. */
export function confirms(asked: Asked, response: Response, seen: Seen): boolean {
  const modified = response.headers.get('last-modified') ?? seen.modified;
  return (
    isSameSource(digestSource(asked, seen.salt, response), seen) &&
    (!!seen.etag || modified === seen.modified)
  );
}

/** What is known after an exchange. */
export function remember(exchange: Exchange, seen: Seen | undefined): Seen {
  const { asked, askedAt, response, content, conditional } = exchange;
  const { headers } = response;
  const salt = seen?.salt ?? Math.random().toString(36).slice(2);
  const vary =
    headers
      .get('vary')
      ?.toLowerCase()
      .match(/[^\s,]+/g) ?? [];
  const source = digestSource(asked, salt, response);
  const [etag, modified] = [validator(headers, 'etag'), validator(headers, 'last-modified')];
  const version = { ...content, source, etag, modified };

  // What was learnt of another URL or variant says nothing of this one, unless a server was caught out.
  const earlier = seen && (conditional || isSameRequest(asked, seen)) ? seen : undefined;
  const unchanged = earlier && isSameVersion(version, earlier) ? earlier : undefined;
  const broken = [...(seen?.broken ?? []), ...stuckConditions(exchange, version, earlier)];

  // Last-Modified counts whole seconds, so a second edit within one leaves it the same. It is used
  // only from a request that began after its second was over. So is an ETag made of it, as nginx's
  // is. Date is hidden across origins, and then the edit is taken to be new.
  const modifiedAt = parseDate(modified);
  const sinceEdit = parseDate(modified && headers.get('date')) - modifiedAt || 0;
  const isSameEdit =
    earlier?.modified === modified && isSameSource(source, earlier) && sinceEdit >= 0;
  const settlesAt = Math.min(
    Date.now() + 1000 - sinceEdit,
    isSameEdit ? earlier.settlesAt : Infinity,
  );
  const canUseDate = askedAt >= settlesAt && !broken.includes('if-modified-since');
  const canUseEtag = !!etag && !broken.includes('if-none-match');
  const hasExactEtag =
    canUseEtag && ![10, 16].some((base) => etag.includes((modifiedAt / 1000).toString(base)));

  const conditions: Condition[] = [];
  if (canUseEtag && (hasExactEtag || canUseDate)) conditions.push('if-none-match');
  if (modified && canUseDate) conditions.push('if-modified-since');

  // A browser's cache sends a broken ETag too, and adds a stored request for a rest to every 304.
  const needsFullFetch =
    ((etag || modified) && !conditions.length) ||
    (isBrowserFetch() && (broken.includes('if-none-match') || restMs(headers)));
  // A cache may still be serving the first of two edits, and need not show the age of its copy.
  const mayBeStale = !!modified && !hasExactEtag && sinceEdit < CACHE_LIFE_MS;
  return {
    format: FORMAT,
    ...version,
    salt,
    request:
      String(vary) === earlier?.vary.join() ? earlier.request : digestRequest(asked, salt, vary),
    sourceVaries: !!earlier && source !== earlier.source && (!!unchanged || earlier.sourceVaries),
    vary,
    settlesAt,
    conditions,
    broken,
    trust: needsFullFetch ? 0 : trustAfter(exchange, mayBeStale, unchanged?.trust),
    // In a browser a 304 arrives as a 200, so any conditional request without news counts.
    streak: unchanged && conditional ? unchanged.streak + 1 : 0,
  };
}

/** `earned` is the trust that the same version had before, if it is the same. */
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

/**
 * The conditions that would have hidden this news. Other bytes without news are no fault of the
 * server's, and nor is news in the same bytes, which comes of a new `fingerprint` function. A body
 * that may be a cut-off copy of the earlier one proves nothing.
 */
function stuckConditions(exchange: Exchange, version: Version, earlier?: Seen): Condition[] {
  const isEvidence =
    earlier?.trust === FULL_TRUST &&
    isNews(version, earlier) &&
    version.body !== earlier.body &&
    !(mayBeCut(exchange) && version.size < earlier.size) &&
    isSameSource(version.source, earlier);
  if (!isEvidence) return [];
  return earlier.conditions.filter(
    (name) => version[VALIDATORS[name]] === earlier[VALIDATORS[name]],
  );
}

/** Other bytes under other validators are a version that has yet to earn trust, even with no news. */
function isSameVersion(version: Version, earlier: Seen): boolean {
  const hasSameValidators = version.etag === earlier.etag && version.modified === earlier.modified;
  return !isNews(version, earlier) && (version.body === earlier.body || hasSameValidators);
}

/** Validators say nothing of another URL, or of another variant such as another language. */
function isSameRequest(asked: Asked, seen: Seen): boolean {
  return digestRequest(asked, seen.salt, seen.vary) === seen.request;
}

function isSameSource(source: string, seen: Seen): boolean {
  return seen.sourceVaries || source === seen.source;
}

function validator(headers: Headers, name: string): string | null {
  const value = headers.get(name);
  return isValidator(value) ? value : null;
}

function lacksLength({ asked, response }: Exchange): boolean {
  const hasBody = asked.method !== 'HEAD' && response.status !== 204;
  return hasBody && !response.headers.has('content-length');
}

/** Node's fetch takes a closed connection for the end of such a body, even amid its chunks. */
function mayBeCut(exchange: Exchange): boolean {
  return lacksLength(exchange) && /close/i.test(exchange.response.headers.get('connection') ?? '');
}
