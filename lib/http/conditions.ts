/**
 * When a poll may be a conditional request.
 *
 * A 304 saves a download, but a wrong one hides a change. So only a limited number are believed in
 * a row, which is the content's trust, and then a full fetch checks on them.
 *
 *     rule              situation                                 full fetches
 *     FULL_TRUST        any server                                after 64 conditional requests
 *     stuckConditions   news under the same validator             it is no condition, for good
 *     afterRefusal      a condition is refused                    at once; for good if it recurs
 *     isPinned          Last-Modified is before 1990              it is no condition
 *     settlesAt         Last-Modified names the current second    until that is over
 *     mayBeStale        Last-Modified is under a day old          next, then after 1, 4 and 16
 *     mayBeCut          no length, and the connection closes      next, then after 1, 4 and 16
 *     needsSecondLook   compressed, unframed or redirected        next
 *
 * The three rules on Last-Modified also cover an ETag that is made of it, and spare any other ETag.
 */
import type { Reply } from './body.js';
import { parseDate, restMs } from './headers.js';
import { isBrowserFetch, type HeaderValues, type HttpRequest } from './request.js';
import { digestRequest, digestSource, FORMAT, FULL_TRUST, isNews, isValidator } from './seen.js';
import { VALIDATORS, type Condition, type Content, type Seen } from './seen.js';

/** How long a cache on the way is assumed to keep a copy. */
const CACHE_LIFE_MS = 24 * 60 * 60 * 1000;
const BEFORE_THE_WEB = Date.UTC(1990, 0);

/** A request, as the user gave it, that was answered with content. */
export interface Exchange {
  request: HttpRequest;
  /** An epoch time. */
  sentAt: number;
  conditional: boolean;
  reply: Reply;
  content: Content;
}

/** A content, with where it came from and its validators. */
type Version = Content & Pick<Seen, 'source' | 'etag' | 'modified'>;

/** The conditions for the next request, or `undefined` if it must be a full fetch. */
export function conditionsFor(request: HttpRequest, seen: Seen): HeaderValues | undefined {
  const isRead = request.method === 'GET' || request.method === 'HEAD';
  if (!isRead || seen.streak >= seen.trust || !isSameRequest(request, seen)) return undefined;
  const conditions: HeaderValues = {};
  for (const name of seen.conditions) conditions[name] = seen[VALIDATORS[name]]!;
  return conditions;
}

/** A 304 is about other content if a redirect now leads elsewhere, or an older file was put back. */
export function confirms(request: HttpRequest, reply: Reply, seen: Seen): boolean {
  const modified = reply.headers.get('last-modified') ?? seen.modified;
  return (
    isSameSource(digestSource(request, seen.salt, reply.url), seen) &&
    (!!seen.etag || modified === seen.modified)
  );
}

/** Makes the next request a full fetch. */
export function distrust(seen: Seen): Seen {
  return { ...seen, streak: seen.trust };
}

/**
 * What holds if a full fetch succeeds where a conditional request was refused. The conditions are
 * to blame unless they have worked since the last full fetch, so a passing fault does not end them.
 */
export function afterRefusal(seen: Seen): Seen {
  return distrust(seen.streak ? seen : { ...seen, broken: [...seen.broken, ...seen.conditions] });
}

/** What is known after an exchange. */
export function remember(exchange: Exchange, seen: Seen | undefined): Seen {
  const { request, reply, conditional } = exchange;
  const salt = seen?.salt ?? Math.random().toString(36).slice(2);
  const version = versionOf(exchange, salt);
  const vary =
    reply.headers
      .get('vary')
      ?.toLowerCase()
      .match(/[^\s,]+/g) ?? [];
  // What was learnt of another URL or variant says nothing of this one, unless a server was caught out.
  const earlier = seen && (conditional || isSameRequest(request, seen)) ? seen : undefined;
  const unchanged = earlier && isSameVersion(version, earlier) ? earlier : undefined;

  const broken = [...(seen?.broken ?? []), ...stuckConditions(exchange, version, earlier)];
  const settled = settlesAt(reply, version, earlier);
  const conditions = usableConditions(version, broken, exchange.sentAt >= settled);
  return {
    format: FORMAT,
    ...version,
    salt,
    request:
      String(vary) === earlier?.vary.join() ? earlier.request : digestRequest(request, salt, vary),
    sourceVaries: sourceVaries(version, earlier, !!unchanged),
    vary,
    settlesAt: settled,
    conditions,
    broken,
    trust: needsFullFetch(reply, version, conditions, broken)
      ? 0
      : trustIn(exchange, version, conditions, unchanged?.trust),
    // In a browser a 304 arrives as a 200, so any conditional request without news counts.
    streak: unchanged && conditional ? unchanged.streak + 1 : 0,
  };
}

function versionOf({ request, reply, content }: Exchange, salt: string): Version {
  const { body, size, fingerprint } = content;
  const source = digestSource(request, salt, reply.url);
  const [etag, modified] = [validator(reply, 'etag'), validator(reply, 'last-modified')];
  return { body, size, fingerprint, source, etag, modified };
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

/**
 * When the second that Last-Modified names is over, by our clock. A second edit within it would
 * leave the header the same, so that is used only from a request that began later.
 */
function settlesAt(reply: Reply, version: Version, earlier: Seen | undefined): number {
  const sinceEdit = msSinceEdit(reply, version);
  const isSameEdit =
    earlier?.modified === version.modified &&
    isSameSource(version.source, earlier) &&
    sinceEdit >= 0;
  return Math.min(Date.now() + 1000 - sinceEdit, isSameEdit ? earlier.settlesAt : Infinity);
}

function usableConditions(version: Version, broken: Condition[], isSettled: boolean): Condition[] {
  const canUseDate = isSettled && !isPinned(version) && !broken.includes('if-modified-since');
  const canUseEtag = !broken.includes('if-none-match') && (canUseDate || !hasDatedEtag(version));
  const conditions: Condition[] = [];
  if (version.etag && canUseEtag) conditions.push('if-none-match');
  if (version.modified && canUseDate) conditions.push('if-modified-since');
  return conditions;
}

/** Reproducible builds give every file one date, in 1970, 1980 or 1985. */
function isPinned({ modified }: Version): boolean {
  return parseDate(modified) < BEFORE_THE_WEB;
}

/**
 * Whether the ETag is made of the time in Last-Modified: nginx's holds its seconds, Express's its
 * milliseconds, and Caddy's its nanoseconds in base 36. A time as short as 0 must stand alone, or
 * any hash has it.
 */
function hasDatedEtag({ etag, modified }: Version): boolean {
  if (!etag) return false;
  const seconds = Math.floor(parseDate(modified) / 1000);
  if (Number.isNaN(seconds)) return false;
  return [1, 1e3, 1e6, 1e9]
    .flatMap((scale) =>
      [10, 16, 36].map((base) => (BigInt(seconds) * BigInt(scale)).toString(base)),
    )
    .some((time) => (time.length > 5 ? etag : etag.split(/\W/)).includes(time));
}

/**
 * A browser's cache would send the validators that xb leaves out, a broken ETag among them. It also
 * adds a stored request for a rest to every 304.
 */
function needsFullFetch(
  reply: Reply,
  { etag, modified }: Version,
  conditions: Condition[],
  broken: Condition[],
): boolean {
  if ((etag || modified) && !conditions.length) return true;
  return isBrowserFetch() && (broken.includes('if-none-match') || !!restMs(reply));
}

/** `earned` is the trust that the same version had before, if it is the same. */
function trustIn(
  exchange: Exchange,
  version: Version,
  conditions: Condition[],
  earned: number | undefined,
): number {
  if (exchange.conditional && earned) return earned;
  // A cut can come at the same byte again, just as a stale copy comes again, so trust grows in steps.
  if (mayBeCut(exchange) || mayBeStale(exchange.reply, version, conditions)) {
    return earned === undefined ? 0 : Math.min(earned * 4 || 1, FULL_TRUST);
  }
  return earned === undefined && needsSecondLook(exchange) ? 0 : FULL_TRUST;
}

/** A cache may still be serving the first of two edits, and need not show the age of its copy. */
function mayBeStale(reply: Reply, version: Version, conditions: Condition[]): boolean {
  const hasExactEtag = conditions.includes('if-none-match') && !hasDatedEtag(version);
  return !!version.modified && !hasExactEtag && msSinceEdit(reply, version) < CACHE_LIFE_MS;
}

/** Node's fetch takes a closed connection for the end of such a body, even amid its chunks. */
function mayBeCut(exchange: Exchange): boolean {
  return lacksLength(exchange) && /close/i.test(exchange.reply.headers.get('connection') ?? '');
}

/**
 * Half of a compressed or unframed body can pass for the whole too, though seldom. After a
 * redirect, a second look shows whether its target varies.
 */
function needsSecondLook(exchange: Exchange): boolean {
  const { headers, redirected } = exchange.reply;
  const isUnframed = lacksLength(exchange) && headers.get('transfer-encoding') === null;
  return isUnframed || headers.get('content-encoding') !== null || redirected;
}

/** Whether the URL that answers changes while the content stays, as a signed one does. */
function sourceVaries({ source }: Version, earlier: Seen | undefined, isSame: boolean): boolean {
  return !!earlier && source !== earlier.source && (isSame || earlier.sourceVaries);
}

/** Other bytes under other validators are a version that has yet to earn trust, even with no news. */
function isSameVersion(version: Version, earlier: Seen): boolean {
  const hasSameValidators = version.etag === earlier.etag && version.modified === earlier.modified;
  return !isNews(version, earlier) && (version.body === earlier.body || hasSameValidators);
}

/** Validators say nothing of another URL, or of another variant such as another language. */
export function isSameRequest(request: HttpRequest, seen: Seen): boolean {
  return digestRequest(request, seen.salt, seen.vary) === seen.request;
}

function isSameSource(source: string, seen: Seen): boolean {
  return seen.sourceVaries || source === seen.source;
}

/** A browser hides Date across origins, and then the edit is taken to be new. */
function msSinceEdit({ headers }: Reply, { modified }: Version): number {
  return parseDate(modified && headers.get('date')) - parseDate(modified) || 0;
}

function validator({ headers }: Reply, name: string): string | null {
  const value = headers.get(name);
  return isValidator(value) ? value : null;
}

function lacksLength({ request, reply }: Exchange): boolean {
  const hasBody = request.method !== 'HEAD' && reply.status !== 204;
  return hasBody && reply.headers.get('content-length') === null;
}
