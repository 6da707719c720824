import type { Outcome } from '../call/call.js';
import { isThenable, log } from '../call/notify.js';
import { NETWORK_DEFAULTS, type PollSettings } from '../options/timing.js';
import type { Transition } from '../polling/poller-options.js';
import type { Poller } from '../polling/poller.js';
import { hurry, isRunning, wake, type Schedule } from '../schedule/schedule.js';
import { clock, msUntil } from '../timers/timer.js';
import type { Backoff } from '../types.js';
import { killReason, type Driver, type Settle, type ValueConfig } from './driver.js';
import { deepEqual } from './equal.js';
import { AT_REST, type Store } from './store.js';

const DEFAULTS: PollSettings = { ...NETWORK_DEFAULTS, timeout: 30_000 };

/** A handler that clears at every 401 would call without end, so only this many clears in a row call at once. */
const MOST_QUICK_CLEARS = 2;

interface ValueCall<T> {
  /** In epoch milliseconds. */
  startedAt: number;
  refreshes: Settle[];
  result?: { value: T; isNews: boolean; done: boolean };
}

/** Feeds a store from an ordinary poller, which lives from `start` to `stop`. */
export class PollerDriver<T> implements Driver<T> {
  /** The schedule that the next poller goes on from. There is none before the first call. */
  schedule: Schedule | undefined;
  #isStarted = false;
  #poller: Poller | undefined;
  /** The running call. One that has timed out or was aborted is not here any more, and changes nothing. */
  #call: ValueCall<T> | undefined;
  readonly #refreshes = new Set<Settle>();
  /** The clears that have followed a call, with no success between them. */
  #clearsInARow = 0;
  #hasCalled = false;

  constructor(
    private readonly config: ValueConfig<T>,
    private readonly store: Store<T>,
    /** If a call has just succeeded or failed, it is told when that began. */
    private readonly publish: (callStartedAt?: number) => void,
  ) {}

  start(): void {
    this.#isStarted = true;
    if (this.store.state.done) return;
    const { registry, options } = this.config;
    const listener = (event: Transition): void => {
      if (poller === this.#poller) this.#onTransition(event);
    };
    let poller: Poller;
    try {
      poller = registry.add((backoff) => this.#run(backoff), { ...options, listener }, DEFAULTS);
    } catch (error) {
      // The id is taken, or the group's limits are bad.
      log(error);
      this.store.update({ error });
      this.store.kill(error);
      return this.publish();
    }
    const { schedule } = this;
    if (schedule)
      schedule.due = Math.max(isRunning(schedule) ? 0 : schedule.due, schedule.heldUntil, clock());
    (this.#poller = poller).start(options.start, schedule);
    if (this.#refreshes.size) this.#poller?.wake();
  }

  /** Leaves a schedule by which the next poller calls as soon as min and holds allow. */
  stop(): void {
    const { schedule, store } = this;
    if (schedule && this.#poller) {
      if (this.#call) schedule.since = clock();
      // With nothing to show, it need not wait for min.
      if (!store.valueId && !store.state.error) schedule.due = 0;
      hurry(schedule, this.#poller.curve);
    }
    this.#isStarted = false;
    this.#killPoller();
  }

  refresh(settle: Settle): void {
    this.#refreshes.add(settle);
    this.#poller?.wake();
  }

  catchUp(): void {
    this.#poller?.catchUp();
  }

  set(value: T, valueId = this.store.nextId()): void {
    const verdict = this.config.until?.(value);
    this.store.put(value, valueId);
    const judge = (isDone: unknown): void => {
      if (isDone && valueId === this.store.valueId) this.#finish();
    };
    if (isThenable(verdict)) Promise.resolve(verdict).then(judge, log);
    else judge(verdict);
    if (this.schedule) this.schedule.delay = 0;
    this.#supersedeCall(this.#refreshes.size > 0);
  }

  clear(): void {
    this.store.clear();
    if (this.#hasCalled) this.#clearsInARow++;
    this.#hasCalled = false;
    if (this.schedule) wake(this.schedule, 0);
    if (this.#isStarted && !this.#poller) this.start();
    this.#supersedeCall(this.#clearsInARow <= MOST_QUICK_CLEARS || this.#refreshes.size > 0);
  }

  /** The store has newer knowledge than a running call can bring, and the backoff starts over. */
  #supersedeCall(callsAtOnce: boolean): void {
    this.#call = undefined;
    if (callsAtOnce) this.#poller?.wake();
    else this.#poller?.reset();
    this.#poller?.abortCall();
    this.publish();
  }

  #finish(): void {
    this.store.update({ done: true });
    this.#killPoller();
    this.publish();
  }

  #killPoller(): void {
    const poller = this.#poller;
    this.#poller = this.#call = undefined;
    this.#refreshes.clear();
    this.store.update(AT_REST);
    poller?.kill();
  }

  async #run(backoff: Backoff): Promise<T | undefined> {
    const { callback, equals, until } = this.config;
    const call = this.#call;
    // A listener has put an end to it as it began.
    if (!call) return undefined;
    const last = this.store.state.value as T;
    const next = await callback(Object.assign(backoff, { last }));
    if (call !== this.#call) return next;
    const done = !!(until && (await until(next)));
    // The value that ends the polling is kept even if `equals` sees no news in it.
    const isNews = !this.store.valueId || !(await (done ? deepEqual : equals)(last, next));
    if (call !== this.#call) return next;
    call.result = { value: isNews ? next : last, isNews, done };
    if (isNews) backoff.reset();
    if (done) backoff.kill();
    return call.result.value;
  }

  #onTransition({ state, outcome, schedule }: Transition): void {
    const call = this.#call;
    const hasBegun = state === 'running' && !(this.schedule && isRunning(this.schedule));
    if (hasBegun || this.schedule) this.schedule = schedule;
    if (hasBegun) {
      this.#call = { startedAt: Date.now(), refreshes: [...this.#refreshes] };
      this.#hasCalled = true;
    } else if (state !== 'running') {
      this.#call = undefined;
    }
    const hasResult = call && !this.#call && this.#record(call, outcome);

    if (state === 'killed') {
      this.store.kill(killReason(this.config.options));
      this.#killPoller();
    } else {
      const isWaiting = state === 'waiting' || state === 'queued';
      const nextCallAt = isWaiting ? Date.now() + msUntil(schedule.due, clock()) : undefined;
      this.store.update({ running: !!this.#call, paused: state === 'paused', nextCallAt });
    }
    this.publish(hasResult ? call.startedAt : undefined);
  }

  /** Stores a call's value or error, if it has one, and answers the refreshes that came before it. */
  #record({ refreshes, result }: ValueCall<T>, outcome?: Outcome): boolean {
    if (result) {
      this.store.put(result.value, result.isNews ? this.store.nextId() : this.store.valueId);
      this.store.update({ done: result.done });
      this.#clearsInARow = 0;
    } else if (outcome?.failed) {
      // Pages test `error` for truth.
      const { error } = outcome;
      this.store.update({
        error: error || new Error('xb: the call failed with no error', { cause: error }),
      });
    } else {
      return false;
    }
    for (const settle of refreshes) {
      this.#refreshes.delete(settle);
      settle(result ? undefined : { reason: this.store.state.error });
    }
    return true;
  }
}
