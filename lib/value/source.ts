import { namedError, reasonOf } from '../call/aborts.js';
import { log } from '../call/report.js';
import { NETWORK_DEFAULTS, type PollSettings } from '../options/settings.js';
import type { Poller } from '../polling/poller.js';
import type { Pollers } from '../polling/pollers.js';
import type { DoOptions, State } from '../polling/settings.js';
import { advance, hurry, type Schedule } from '../schedule/schedule.js';
import { clock } from '../timers/timer.js';
import type { Backoff, ValueBackoff, ValueState } from '../types.js';
import { deepEqual } from './equal.js';
import { Store, type Listener } from './store.js';

const DEFAULTS: PollSettings = { ...NETWORK_DEFAULTS, timeout: 30_000 };

/** What `pollValue` was given, once checked. */
export interface Recipe<T> {
  callback: (backoff: ValueBackoff<T>) => T | PromiseLike<T>;
  equals: (last: T, next: T) => unknown;
  until: ((value: T) => unknown) | undefined;
  pollers: Pollers;
  options: Partial<DoOptions>;
}

/** The last call that succeeded or failed. */
export interface LastCall {
  /** In epoch milliseconds, or -Infinity if there was none: a fake clock may start at 0. */
  endedAt: number;
  failed: boolean;
  /** The ids of the refreshes that it answers. */
  refreshIds: number[];
  /** A random number that changes with each piece of news, in every tab. It is 0 before the first. */
  valueId: number;
}

interface Refresh<T> {
  resolve: (value: T) => void;
  reject: (error: unknown) => void;
}

interface RunningCall<T> {
  refreshIds: number[];
  failuresBefore: number;
  result?: { value: T; done: boolean; valueId: number };
}

/** Copies a schedule, with its times moved by `ms`. */
export function copySchedule(schedule: Schedule, ms = 0): Schedule {
  const { delay, attempt, since, due, heldUntil, woken } = schedule;
  return { delay, attempt, woken, since: since + ms, due: due + ms, heldUntil: heldUntil + ms };
}

/**
 * The inside of a polled value. It has an ordinary poller while it is wanted, which is while it has
 * a subscriber or a refresh of its own, and keeps that poller's schedule for the next one.
 *
 *     stopped ◄──► polling ── until, or a kill from outside ──► done
 *
 * Listeners may call back in, so each method runs them last, through `publish`.
 */
export class Source<T> {
  readonly store = new Store<T>();
  last: LastCall = { endedAt: -Infinity, failed: false, refreshIds: [], valueId: 0 };
  /** Set if it is done for another cause than `until`. */
  killed: { reason: unknown } | undefined;
  protected poller: Poller | undefined;
  protected schedule: Schedule | undefined;
  /** The refreshes that wait, by an id that is unique across tabs. Another tab's is `undefined`. */
  protected readonly refreshes = new Map<number, Refresh<T> | undefined>();
  /** Whether the calls are made elsewhere. The poller is then paused, and only waits for a kill. */
  protected standby = false;
  #call: RunningCall<T> | undefined;

  constructor(readonly recipe: Recipe<T>) {}

  subscribe(listener: Listener<T>): () => void {
    return this.store.subscribe(listener, () => this.startOrStop());
  }

  refresh(): Promise<T> {
    const promise = new Promise<T>((resolve, reject) => {
      this.refreshes.set(Math.random(), { resolve, reject });
    });
    // The error goes to `onError` as well, so a click handler need not catch it.
    promise.catch(() => {});
    this.wake();
    this.startOrStop();
    return promise;
  }

  protected wake(): void {
    this.poller?.wake();
  }

  protected isWanted(): boolean {
    for (const refresh of this.refreshes.values()) if (refresh) return true;
    return this.store.subscribers.size > 0;
  }

  protected startOrStop(): void {
    if (this.store.state.done) this.#settle(this.refreshes.keys(), this.killed);
    const needsPoller = this.isWanted() && !this.store.state.done;
    if (needsPoller === !!this.poller) return;
    if (needsPoller) this.#start();
    else this.stop();
    this.publish();
  }

  /** Brings the state up to date, and tells everyone who waits for it. */
  protected publish(): void {
    if (!this.standby || !this.poller) {
      const snapshot = this.poller?.snapshot();
      const isWaiting = snapshot && !this.#call && snapshot.state !== 'paused';
      const nextCallAt = isWaiting ? Date.now() + snapshot.dueInMs : undefined;
      this.store.set({ running: !!this.#call, nextCallAt });
    }
    this.share();
    const { refreshIds, failed } = this.last;
    this.#settle(refreshIds, failed ? { reason: this.store.state.error } : undefined);
    this.store.announce();
    this.startOrStop();
  }

  /** Called with each new state or hold, before any listener can stop the polling. */
  protected share(): void {}

  /** Kills the poller, and keeps its schedule for one that calls as soon as min and holds allow. */
  protected stop(standby = this.standby): void {
    const { poller } = this;
    const hasResult = this.last.endedAt > -Infinity;
    if (poller && !this.standby && (this.#call || hasResult)) {
      const schedule = (this.schedule = copySchedule(poller));
      if (this.#call) schedule.since = clock();
      // There is no result yet, so the next poller calls at once.
      if (!hasResult) schedule.due = 0;
      hurry(schedule, poller.settings);
    }
    this.poller = this.#call = undefined;
    this.standby = standby;
    poller?.kill();
  }

  #start(): void {
    const { schedule, recipe } = this;
    const { pollers, options } = recipe;
    let poller: Poller | undefined;
    const onTransition = (state: State): void => {
      if (poller && poller === this.poller) this.#onTransition(poller, state);
    };
    try {
      const run = (backoff: Backoff): unknown => poller === this.poller && this.#run(backoff);
      poller = pollers.byId.get(pollers.start(run, { ...options, onTransition }, DEFAULTS));
    } catch (error) {
      // The id is taken, or the group's limits are bad.
      log(error);
      this.store.set({ error });
      return this.#kill(error);
    }
    if (!poller) return this.#kill();
    if (!this.standby) {
      if (schedule) {
        poller.restore({ ...schedule, due: Math.max(schedule.due, schedule.heldUntil, clock()) });
      }
      if (this.refreshes.size) poller.wake();
    }
    this.poller = poller;
  }

  /** A call that has timed out or was aborted is not `#call` any more, and changes nothing. */
  async #run(backoff: Backoff): Promise<T> {
    const { callback, equals, until } = this.recipe;
    const call = this.#call!;
    const last = this.store.state.value as T;
    const next = await callback(Object.assign(backoff, { last }));
    if (call !== this.#call) return next;
    const { valueId } = this.last;
    const done = !!(until && (await until(next)));
    // The value that ends the polling is kept even if `equals` sees no news in it.
    const isNews = !valueId || !(await (done ? deepEqual : equals)(last, next));
    if (call !== this.#call) return next;
    const value = isNews ? next : last;
    call.result = { value, done, valueId: isNews ? 1 + Math.random() : valueId };
    if (isNews) backoff.reset();
    if (done) backoff.kill();
    return value;
  }

  #onTransition(poller: Poller, state: State): void {
    const call = this.#call;
    // The running call has set a hold.
    if (call && state === 'running') return this.share();
    const { failures, lastError } = poller.snapshot();
    const hasFailed = call && failures > call.failuresBefore;
    this.#call =
      state === 'running'
        ? { refreshIds: [...this.refreshes.keys()], failuresBefore: failures }
        : undefined;
    if (call?.result) {
      const { value, done, valueId } = call.result;
      this.#record(call, false, valueId, { value, done, error: undefined, updatedAt: Date.now() });
    } else if (hasFailed) {
      this.#record(call, true, this.last.valueId, { error: lastError });
    }
    if (state === 'killed') {
      this.schedule = copySchedule(poller);
      // `onError` has killed it before its next wait began, which a tab that takes over must keep.
      if (hasFailed) advance(this.schedule, poller.settings, clock());
      this.poller = undefined;
      if (!this.store.state.done) this.#kill();
    }
    this.publish();
  }

  #record(
    { refreshIds }: RunningCall<T>,
    failed: boolean,
    valueId: number,
    changes: Partial<ValueState<T>>,
  ): void {
    this.last = { endedAt: Date.now(), failed, refreshIds, valueId };
    this.store.set(changes);
  }

  #kill(reason: unknown = namedError('AbortError', 'the poller was killed')): void {
    const { signal } = this.recipe.options;
    this.killed = { reason: signal?.aborted ? reasonOf(signal) : reason };
    this.store.set({ done: true });
  }

  #settle(ids: Iterable<number>, failure: { reason: unknown } | undefined): void {
    for (const id of ids) {
      const refresh = this.refreshes.get(id);
      if (failure) refresh?.reject(failure.reason);
      else refresh?.resolve(this.store.state.value as T);
      this.refreshes.delete(id);
    }
  }
}
