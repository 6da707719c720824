/**
 * What callbacks are handed. One is made for each call and is soon garbage, so a waiting poller
 * holds none. Methods are getters, which lets them work detached and costs nothing if unread.
 */
import type { Leash } from './call.js';
import { number } from './checks.js';
import type { Attempt, Backoff } from './types.js';

export interface Holdable {
  readonly leash: Leash;
  hold(ms: number): void;
}

export interface Steerable extends Holdable {
  readonly id: string;
  reset(): void;
  abort(): void;
}

export class CallBackoff implements Backoff {
  readonly #owner: Steerable;
  #signal: AbortSignal | undefined;
  #reset: (() => void) | undefined;
  #kill: (() => void) | undefined;

  constructor(
    owner: Steerable,
    readonly attempt: number,
  ) {
    this.#owner = owner;
  }

  get id(): string {
    return this.#owner.id;
  }

  get signal(): AbortSignal {
    return (this.#signal ??= this.#owner.leash.controller.signal);
  }

  get holdMs(): Attempt['holdMs'] {
    return holder(this.#owner);
  }

  get reset(): () => void {
    return (this.#reset ??= () => this.#owner.reset());
  }

  get kill(): () => void {
    return (this.#kill ??= () => this.#owner.abort());
  }
}

/** With none alive, each full collection would make V8 drop the optimised code for calls. */
export const keptAlive: Backoff = /* @__PURE__ */ new CallBackoff(null!, 0);

export function holder(owner: Holdable): Attempt['holdMs'] {
  return (given = 0) => {
    const ms = number(given, 'holdMs', 'a finite number, 0 or more', (n) => n >= 0 && n < Infinity);
    if (ms) owner.hold(ms);
  };
}
