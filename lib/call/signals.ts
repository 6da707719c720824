/**
 * The abort signals that one poller or retry hands to its calls. A signal costs more than a whole
 * poll, so none is made until a call reads it.
 */
export class Signals {
  #current: AbortController | undefined;
  #previous: AbortController | undefined;
  /** Set once they are aborted for good. */
  aborted: { reason: unknown } | undefined;

  constructor(first?: AbortController) {
    this.#current = first;
  }

  /** For the call that asks now. */
  get controller(): AbortController {
    this.#current ??= new AbortController();
    if (this.aborted) this.#current.abort(this.aborted.reason);
    return this.#current;
  }

  /** The last signal that was handed out, if any. */
  get latest(): AbortSignal | undefined {
    return (this.#current ?? this.#previous)?.signal;
  }

  /** Gives the next call a signal of its own, so that listeners do not pile up on one. */
  renew(): void {
    this.#previous = this.#current ?? this.#previous;
    this.#current = undefined;
  }

  /** Aborts the latest signal, and any that is asked for later. */
  abort(reason: unknown): void {
    this.aborted = { reason };
    this.#previous?.abort(reason);
    this.#current?.abort(reason);
  }
}

export interface HasSignals {
  signals: Signals | undefined;
}

export function signalsOf(owner: HasSignals): Signals {
  return (owner.signals ??= new Signals());
}
