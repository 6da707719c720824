/**
 * What callbacks are handed. One is made for each call, so a waiting poller holds none. The methods
 * are getters, which lets them work detached and costs nothing for those that are not read.
 */
import { finiteTime } from '../options/rules.js';
import type { Attempt, Backoff } from '../types.js';
import type { Call } from './call.js';
import { signalsOf, type HasSignals } from './signals.js';

/** What the callback of a retry can steer. */
export interface AttemptOwner extends HasSignals {
  hold(ms: number): void;
  reset(): void;
}

/** The time until the next turn, and whether the request has got that turn. */
export type Booking = [ms: number, isBooked: boolean];

/** What the callback of a poller can steer. */
export interface BackoffOwner extends AttemptOwner {
  readonly id: string;
  readonly groupName: string | undefined;
  readonly timeout: number | undefined;
  /**
   * Counts a further request of the call against a rate, if its turn comes `withinMs`. It goes ahead
   * of the line, but in another group than the call's it takes at most every other turn.
   */
  bookTurn(group: string | undefined, withinMs: number): Booking | Promise<Booking>;
  /** With no group, this and the next hold only the poller. */
  holdGroup(ms: number, group: string | undefined): void;
  /** A server has refused a call and named no time: the group's hold doubles from 1 s to a minute. */
  backOffGroup(group: string | undefined): void;
  /** A server has served a call, so that doubling starts over. */
  resetGroup(): void;
  wake(): void;
  kill(): void;
}

type CallState = Pick<Call<Backoff>, 'outcome' | 'onSuccess'>;

export class CallAttempt implements Attempt {
  readonly #owner: AttemptOwner;
  #signal: AbortSignal | undefined;

  constructor(
    owner: AttemptOwner,
    readonly attempt: number,
  ) {
    this.#owner = owner;
  }

  get signal(): AbortSignal {
    return (this.#signal ??= signalsOf(this.#owner).controller.signal);
  }

  get holdMs(): Attempt['holdMs'] {
    return checkedHold('holdMs', (ms) => this.#owner.hold(ms));
  }

  get reset(): () => void {
    return () => this.#owner.reset();
  }
}

export class CallBackoff extends CallAttempt implements Backoff {
  readonly #owner: BackoffOwner;
  readonly #call: CallState;
  /** The poller may have moved by the time that the call asks for a hold. */
  readonly #group: string | undefined;

  constructor(owner: BackoffOwner, call: CallState, attempt: number) {
    super(owner, attempt);
    this.#owner = owner;
    this.#call = call;
    this.#group = owner.groupName;
  }

  /** How the optional entry points reach what users do not see. */
  static ownerOf(backoff: object): BackoffOwner | undefined {
    return #owner in backoff ? backoff.#owner : undefined;
  }

  get id(): string {
    return this.#owner.id;
  }

  get holdGroupMs(): Attempt['holdMs'] {
    return checkedHold('holdGroupMs', (ms) => this.#owner.holdGroup(ms, this.#group));
  }

  /** Until the call has succeeded, its own wake is only a reset. One that wakes and fails would spin. */
  get wake(): () => void {
    return () => {
      if (this.#call.outcome) return this.#owner.wake();
      this.#owner.reset();
      this.#call.onSuccess = () => this.#owner.wake();
    };
  }

  get kill(): () => void {
    return () => this.#owner.kill();
  }
}

function checkedHold(name: string, hold: (ms: number) => void): Attempt['holdMs'] {
  return (given) => {
    const ms = finiteTime(given ?? 0, name);
    if (ms) hold(ms);
  };
}
