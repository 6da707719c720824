import { throwIfAborted } from '../call/aborts.js';
import { CallBackoff, type BackoffOwner } from '../call/arguments.js';
import { FIRST_REST_MS } from '../polling/group.js';
import { after, type Timer } from '../timers/timer.js';
import { discard, type Reply } from './body.js';
import { networkError } from './errors.js';
import { groupRestMs, restMs, retryAfterMs } from './headers.js';
import { isRedirect, MOST_REDIRECTS, redirect } from './redirects.js';
import { initFor, type HeaderValues, type HttpRequest } from './request.js';
import type { Fetch, PollBackoff } from './types.js';
import { checkUrl, isSameServer } from './url.js';

const LONGEST_WAIT_MS = 10_000;
/** If the next turn is another's, a request asks again this long after it. */
const ASK_AGAIN_MS = 10;

/**
 * Sends the requests of one poll, and keeps them within the servers' limits: each takes a turn of
 * its group's rate, and a rest that an answer asks for becomes a hold.
 */
export class HttpClient {
  /** The origin that was asked last, or that answered. */
  #origin: string | undefined;
  /** Whether the last request met a limit, so that no other should follow in its place. */
  isLimited = false;
  /** The origin of the URL that the user gave, which the poller's group stands for. */
  #home = '';
  #hasUsedCallsTurn = false;
  /** How much longer it may wait for turns. The rest of the timeout is for the requests. */
  #patienceMs: number;
  #wait: Timer | undefined;
  readonly #owner: BackoffOwner | undefined;

  constructor(
    private readonly fetch: Fetch,
    private readonly backoff: PollBackoff | undefined,
    private readonly signal: AbortSignal,
    timeout: number,
  ) {
    this.#owner = backoff && CallBackoff.ownerOf(backoff);
    const limit = Math.min(timeout, this.#owner?.timeout ?? Infinity);
    this.#patienceMs = Math.min(limit / 3, LONGEST_WAIT_MS);
  }

  /** Whom an error is about: the origin, and the poller if there is one. */
  get subject(): string {
    const [origin, id] = [this.#origin ?? 'the url function', this.backoff?.id];
    return id ? `${origin} (poller ${id})` : origin;
  }

  /** Call this first, once the URL is known. */
  open(origin: string): void {
    this.#origin = this.#home = origin;
  }

  close(): void {
    this.#wait?.clear();
  }

  /** Gives the answer that the request leads to, after any redirects. */
  async send(request: HttpRequest, conditions: HeaderValues | undefined): Promise<Reply> {
    for (let redirects = 0; ; redirects++) {
      this.#origin = request.origin;
      this.isLimited = false;
      const group = this.#groupOf(request.origin);
      if (this.#hasUsedCallsTurn || group !== this.#owner?.groupName) await this.#takeTurn(group);
      else this.#hasUsedCallsTurn = true;
      throwIfAborted(this.signal);

      try {
        const { fetch, signal } = this;
        const response = await fetch(request.url, initFor(request, conditions, signal));
        const reply = replyOf(response, request);
        this.#obey(reply);
        if (!isRedirect(reply)) return reply;
        discard(reply);
        if (redirects === MOST_REDIRECTS) throw new Error('too many redirects');
        request = redirect(reply);
      } catch (error) {
        throw networkError(this.subject, error);
      }
    }
  }

  /** Where groups are named after hosts, a request to another host counts in that one's group. */
  #groupOf(origin: string): string | undefined {
    const own = this.#owner?.groupName;
    if (!own || isSameServer(this.#home, origin)) return own;
    const home = new URL(this.#home);
    const part = (['host', 'hostname', 'origin'] as const).find((name) => home[name] === own);
    return part ? new URL(origin)[part] : own;
  }

  /**
   * A turn may be too far off to wait for. In its own group the call goes on, as it would during a
   * hold, or a low rate would let no redirect through. Another group's turn becomes a hold.
   */
  async #takeTurn(group: string | undefined): Promise<void> {
    const owner = this.#owner;
    if (!owner) return;
    const [ms, isBooked] = await owner.bookTurn(group, this.#patienceMs);
    throwIfAborted(this.signal);
    if (ms <= this.#patienceMs) {
      const waitMs = isBooked ? ms : ms + ASK_AGAIN_MS;
      this.#patienceMs = Math.max(this.#patienceMs - waitMs, 0);
      if (waitMs) await new Promise<void>((resolve) => (this.#wait = after(waitMs, resolve)));
      if (!isBooked) await this.#takeTurn(group);
    } else if (group !== owner.groupName) {
      this.isLimited = true;
      owner.hold(ms);
      throw new Error(`xb: ${this.subject} was not asked: its group has no turn for ${ms} ms`);
    }
  }

  /** Takes any rest that an answer asks for. Another origin speaks only for a group that is named after it. */
  #obey(reply: Reply): void {
    // Where the platform follows redirects, the URL is all that shows who answered.
    if (reply.url !== reply.request.url && reply.response.redirected !== false) {
      this.#origin = checkUrl(reply.url).origin;
    }
    const { backoff } = this;
    const isHome = isSameServer(this.#home, this.#origin!);
    const { status } = reply;
    const ms = retryAfterMs(reply);
    if (ms) backoff?.holdMs(ms);
    this.isLimited = status === 429 || !!(ms && restMs(reply));
    if (!this.isLimited) {
      if (isHome && (status < 300 || status === 304)) this.#owner?.resetGroup();
      return;
    }

    const groupMs = groupRestMs(reply);
    const isUnnamed = !groupMs && status === 429;
    const group = this.#groupOf(this.#origin!);
    const owner = isHome || group !== this.#owner?.groupName ? this.#owner : undefined;
    if (owner && isUnnamed) owner.backOffGroup(group);
    else if (owner && groupMs) owner.holdGroup(groupMs, group);
    else
      ((isHome && backoff?.holdGroupMs) || backoff?.holdMs)?.(isUnnamed ? FIRST_REST_MS : groupMs);
  }
}

function replyOf(response: Awaited<ReturnType<Fetch>>, request: HttpRequest): Reply {
  const { status, headers, url } = response;
  const redirected = response.redirected || !!request.redirects;
  return { status, headers, url: url || request.url, redirected, response, request };
}
