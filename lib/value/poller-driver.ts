import type { Outcome } from '../call/call.js';
import { isThenable, log } from '../call/notify.js';
import { NETWORK_DEFAULTS, type PollSettings } from '../options/timing.js';
import type { Transition } from '../polling/poller-options.js';
import type { Poller } from '../polling/poller.js';
import { hurry, isRunning, wake } from '../schedule/schedule.js';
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
  #isStarted = false;
  #poller: Poller | undefined;
  /** The running call. One that has timed out or was aborted is not here any more, and changes nothing. */
  #call: ValueCall<T> | undefined;
  readonly #refreshes = new Set<Settle>();
  /** Since the last clear. */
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
    const { schedule } = this.store.pacing;
    if (schedule)
      schedule.due = Math.max(isRunning(schedule) ? 0 : schedule.due, schedule.heldUntil, clock());
    (this.#poller = poller).start(options.start, schedule);
    if (this.#refreshes.size) this.#poller?.wake();
  }

  /** Leaves a schedule by which the next poller calls as soon as min and holds allow. */
  stop(): void {
    const { store } = this;
    const { schedule, clearsInARow } = store.pacing;
    if (schedule && this.#poller) {
      if (this.#call) schedule.since = clock();
      // With nothing to show, it need not wait for min.
      if (!store.valueId && !store.state.error && clearsInARow <= MOST_QUICK_CLEARS)
        schedule.due = 0;
      hurry(schedule, this.#poller.curve);
    }
    this.#isStarted = false;
    this.#refreshes.clear();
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
    const { schedule } = this.store.pacing;
    if (schedule) schedule.delay = 0;
    this.#supersedeCall(false);
  }

  clear(): void {
    const { pacing } = this.store;
    this.store.clear();
    if (this.#hasCalled) pacing.clearsInARow++;
    this.#hasCalled = false;
    if (pacing.schedule) wake(pacing.schedule, 0);
    // `onError` may have killed it just now.
    if (this.#poller?.state === 'killed') this.#poller = undefined;
    if (this.#isStarted && !this.#poller) this.start();
    this.#supersedeCall(pacing.clearsInARow <= MOST_QUICK_CLEARS);
  }

  /** The store has newer knowledge than a running call can bring, and the backoff starts over. */
  #supersedeCall(callsAtOnce: boolean): void {
    this.#endCall();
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
    this.store.update(AT_REST);
    poller?.kill();
  }

  async #run(backoff: Backoff): Promise<T | undefined> {
    const { callback, equals, until } = this.config;
    const call: ValueCall<T> = { startedAt: Date.now(), refreshes: [...this.#refreshes] };
    this.#call = call;
    this.#hasCalled = true;
    this.store.update({ ...AT_REST, running: true });
    this.publish();
    // A listener has put an end to it as it began.
    if (call !== this.#call) return undefined;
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
    const { pacing } = this.store;
    if (state === 'running' || pacing.schedule) pacing.schedule = schedule;
    // A call is about to begin, or has set a hold.
    if (state === 'running') return this.#call && this.publish();

    const call = this.#call;
    const hasResult = call && this.#record(call, outcome);
    if (hasResult) this.#endCall();
    if (state === 'killed') {
      this.store.kill(killReason(this.config.options));
      this.#killPoller();
    } else {
      const paused = state === 'paused';
      const nextCallAt = paused ? undefined : Date.now() + msUntil(schedule.due, clock());
      this.store.update({ running: false, paused, nextCallAt });
    }
    this.publish(hasResult ? call.startedAt : undefined);
  }

  /** Stores a call's value or error, and tells whether it had one. */
  #record({ result }: ValueCall<T>, outcome: Outcome | undefined): boolean {
    if (result) {
      this.store.put(result.value, result.isNews ? this.store.nextId() : this.store.valueId);
      this.store.update({ done: result.done });
      this.store.pacing.clearsInARow = 0;
    } else if (outcome?.failed) {
      // Pages test `error` for truth.
      const cause = outcome.error;
      this.store.update({
        error: cause || new Error('xb: the call failed with no error', { cause }),
      });
    }
    return !!(result ?? outcome?.failed);
  }

  /** Answers the refreshes that came before the running call. */
  #endCall(): void {
    for (const settle of this.#call?.refreshes ?? []) {
      this.#refreshes.delete(settle);
      settle();
    }
    this.#call = undefined;
  }
}
