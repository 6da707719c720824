import { signalsOf } from '../call/signals.js';
import { callable, type Rules } from '../options/rules.js';
import { NETWORK_DEFAULTS } from '../options/timing.js';
import type { Poller } from '../polling/poller.js';
import type { PollerRegistry } from '../polling/poller-registry.js';
import { registryIn, registryOf } from '../polling/xb.js';
import { POLLER_RULES, type DoOptions } from '../polling/poller-options.js';
import type { Backoff, Callback, Options, Registry } from '../types.js';
import { findChange, type Finding, type Poll } from './change.js';
import { HTTP_RULES, type HttpOptions, type HttpSettings } from './options.js';
import { checkFixedRequest } from './request.js';
import { forgetContent, type Seen } from './seen.js';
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
  const settings = { target, request, fetch, fingerprint, maxBytes };
  const callback = deliverChanges(
    (backoff, seen) => pollIn(pollers.byId.get(backoff.id)!, settings, backoff, seen),
    handler,
  );
  return pollers.start(callback, own, NETWORK_DEFAULTS);
}

/**
 * Polls within a poller's call, whose abort controller it borrows: a second one would add over a
 * tenth to the cost of a poll.
 */
async function pollIn(
  poller: Poller,
  settings: HttpSettings & Pick<Poll, 'target'>,
  backoff: Backoff,
  seen: Seen | undefined,
): Promise<Finding> {
  const { target, request, fetch, fingerprint, maxBytes } = settings;
  const { controller } = signalsOf(poller);
  // A timeout that the user gave covers the whole call, in place of the poll's own.
  const timeout = poller.timeout ? Infinity : undefined;
  try {
    return await findChange(
      { target, request, fetch, fingerprint, maxBytes, timeout, backoff, controller },
      seen,
    );
  } finally {
    // The handler gets a new signal, and a kill from `onError` spares the body of the error's response.
    if (!controller.signal.aborted) poller.signals = undefined;
  }
}

/** Makes a poller's callback, which hands each change that `poll` finds to `handler`. */
function deliverChanges(
  poll: (backoff: Backoff, seen: Seen | undefined) => Promise<Finding>,
  handler: Handler,
): Callback {
  let seen: Seen | undefined;
  /** Handlers that ended after their timeout, and so may have overwritten newer content. */
  let lateHandlers = 0;

  return async (backoff) => {
    const lateBefore = lateHandlers;
    const found = await poll(backoff, seen);
    if (found.changed) {
      const { signal } = backoff;
      if (signal.aborted) return;
      // Nothing counts as delivered until the handler succeeds: it may do half its work.
      seen = forgetContent(found.seen);
      try {
        await handler(found.response, backoff);
      } finally {
        if (signal.aborted) lateHandlers++;
        seen = forgetContent(seen);
      }
      if (signal.aborted) return;
      backoff.reset();
    }
    if (lateHandlers === lateBefore) seen = found.seen;
  };
}
