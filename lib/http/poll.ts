import { reasonOf, unwatch, watch, type Abortable } from '../call/aborts.js';
import { Call, type CallArgument, type Caller, type Outcome } from '../call/call.js';
import { Signals } from '../call/signals.js';
import { findChange, type PollResult } from './change.js';
import { HttpClient } from './client.js';
import type { HttpSettings } from './options.js';
import { makeRequest } from './request.js';
import type { Seen } from './seen.js';
import type { Fetch, PollBackoff } from './types.js';
import { checkUrl, type Target } from './url.js';

const TIMEOUT_MS = 30_000;

export interface UrlSettings extends Partial<HttpSettings> {
  /** A checked URL, or the user's function that gives one. */
  target: Target | (() => unknown);
}

/**
 * One poll of a URL, as a call with a signal and a timeout of its own. So a handler that runs
 * afterwards has all the time it needs, and a later kill spares the body of an error's response.
 */
export class Poll implements Caller<CallArgument>, Abortable {
  readonly signals: Signals;
  readonly #call = new Call<CallArgument>(this, 0, 0);
  readonly #client: HttpClient;
  readonly #followed: AbortSignal[] = [];
  #settle!: (outcome: Outcome) => void;

  constructor(
    private readonly settings: UrlSettings,
    backoff: PollBackoff | undefined,
    private readonly timeout = TIMEOUT_MS,
  ) {
    const { fetch = globalThis.fetch as Fetch } = settings;
    this.signals = new Signals(fetch.makeController?.());
    const { signal } = this.signals.controller;
    this.#call.argument = { signal, attempt: 1 };
    this.#client = new HttpClient(fetch, backoff, signal, timeout);
  }

  get subject(): string {
    return this.#client.subject;
  }

  /** It rejects as soon as it is aborted, as it is with `signal`, whatever still hangs. */
  run(seen?: Seen, movedTo?: Target, signal?: AbortSignal): Promise<PollResult> {
    return new Promise((resolve, reject) => {
      this.#settle = ({ failed, error, value }) =>
        failed ? reject(error) : resolve(value as PollResult);
      this.#call.setTimeout(this.timeout, false);
      this.#follow(signal);
      this.#call.run(() => this.#poll(seen, movedTo));
    });
  }

  abort(reason: unknown): void {
    this.#call.abort(reason, true);
  }

  onCallEnd(outcome: Outcome): void {
    for (const signal of this.#followed) unwatch(signal, this);
    this.#client.close();
    this.#settle(outcome);
  }

  async #poll(seen: Seen | undefined, movedTo: Target | undefined): Promise<PollResult> {
    const { settings } = this;
    const { target: url, request: init } = settings;
    const target = typeof url === 'function' ? checkUrl(await url()) : url;
    this.#client.open(target.origin);
    const request = makeRequest(
      target,
      typeof init === 'function' ? ((await init()) ?? null) : init,
    );
    this.#follow(request.init.signal);
    return findChange({ client: this.#client, request, settings }, seen, movedTo);
  }

  /** `AbortSignal.any` would leak on a long-lived signal, and React Native lacks it. */
  #follow(signal: AbortSignal | null | undefined): void {
    if (!signal || this.#call.outcome) return;
    if (signal.aborted) return this.abort(reasonOf(signal));
    this.#followed.push(signal);
    watch(signal, this);
  }
}
