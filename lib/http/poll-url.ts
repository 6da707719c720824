import { killedError, throwIfAborted } from '../call/aborts.js';
import { CallBackoff } from '../call/arguments.js';
import { callable, type Rules } from '../options/rules.js';
import { NETWORK_DEFAULTS } from '../options/timing.js';
import type { PollerRegistry } from '../polling/poller-registry.js';
import { registryIn, registryOf } from '../polling/xb.js';
import { POLLER_RULES, type DoOptions, type Transition } from '../polling/poller-options.js';
import type { Backoff, Options, Registry } from '../types.js';
import { replay } from './body.js';
import type { PollResult } from './change.js';
import { HttpError } from './errors.js';
import { HTTP_RULES, type HttpSettings } from './options.js';
import { Poll, type UrlSettings } from './poll.js';
import { checkFixedRequest } from './request.js';
import { forgetContent, type Seen } from './seen.js';
import type { HttpOptions } from './types.js';
import { checkUrl } from './url.js';

/** The options of `pollUrl`. */
export interface PollUrlOptions extends Options, HttpOptions {
  /** The registry to poll in. Default `Xb`. */
  xb?: Registry | undefined;
}

type Handler = (response: Response, backoff: Backoff) => unknown;

const RULES: Rules<DoOptions & HttpSettings & { xb: PollerRegistry }> = {
  ...POLLER_RULES,
  ...HTTP_RULES,
  xb: registryOf,
};

/**
 * Polls a URL, or the one that a function gives for each poll, and calls `handler` with the first
 * content and with each change. Returns the id of an ordinary poller. By default it starts now,
 * waits 1 s to 60 s, and gives a request 30 s.
 */
export function pollUrl(
  url: string | URL | (() => string | URL | PromiseLike<string | URL>),
  handler: Handler,
  options?: PollUrlOptions,
): string {
  const target = typeof url === 'function' ? url : checkUrl(url);
  callable(handler, 'handler');
  const pollers = registryIn(options);
  const { xb: _xb, request, fetch, fingerprint, maxBytes, ...own } = pollers.check(options, RULES);
  if (request !== undefined && typeof request !== 'function') checkFixedRequest(request);
  const watcher = new UrlWatcher({ target, request, fetch, fingerprint, maxBytes }, handler);
  const listener = (event: Transition): void => watcher.onTransition(event);
  return pollers.start((backoff) => watcher.call(backoff), { ...own, listener }, NETWORK_DEFAULTS);
}

/** What a poller of a URL keeps between its calls. */
class UrlWatcher {
  #seen: Seen | undefined;
  #movedTo: string | undefined;
  #running: Poll | undefined;
  /** Handlers that ended after their timeout, and so may have overwritten newer content. */
  #lateHandlers = 0;

  constructor(
    private readonly settings: UrlSettings,
    private readonly handler: Handler,
  ) {}

  /** Polls, and hands any change to the handler. */
  async call(backoff: Backoff): Promise<void> {
    const lateBefore = this.#lateHandlers;
    const { changed, seen, reply, body } = await this.#poll(backoff);
    if (changed) {
      const { handler } = this;
      const { signal } = backoff;
      if (signal.aborted) return;
      // Nothing counts as delivered until the handler succeeds: it may do half its work.
      this.#seen = forgetContent(seen);
      try {
        await handler(replay(reply, body), backoff);
      } finally {
        if (signal.aborted) this.#lateHandlers++;
        this.#seen = forgetContent(this.#seen);
      }
      if (signal.aborted) return;
      backoff.reset();
    }
    if (this.#lateHandlers === lateBefore) this.#seen = seen;
  }

  /** A kill or a timeout ends the poll. Following the call's signal would add a tenth to its cost. */
  onTransition({ state, outcome }: Transition): void {
    if (state === 'running') return;
    this.#running?.abort(outcome?.error ?? killedError());
  }

  async #poll(backoff: Backoff): Promise<PollResult> {
    // A timeout that the user gave covers the whole call, in place of the poll's own.
    const timeout = CallBackoff.ownerOf(backoff)!.timeout ? Infinity : undefined;
    const movedTo = this.#movedTo ? checkUrl(this.#movedTo) : undefined;
    this.#running = new Poll(this.settings, backoff, timeout);
    try {
      const result = await this.#running.run(this.#seen, movedTo);
      if (typeof this.settings.target !== 'function') this.#movedTo = result.movedTo;
      return result;
    } catch (error) {
      // The next poll starts from the given URL, unless the new address only asked for patience.
      if (!(error instanceof HttpError && error.status === 429)) this.#movedTo = undefined;
      throwIfAborted(backoff.signal);
      throw error;
    } finally {
      this.#running = undefined;
    }
  }
}
