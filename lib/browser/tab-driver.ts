import { unwatch, watch, type Abortable } from '../call/aborts.js';
import type { Follower } from '../polling/poller-registry.js';
import { CallbackTimer, clock, setIn } from '../timers/timer.js';
import { killReason, type Driver, type Settle, type ValueConfig } from '../value/driver.js';
import { PollerDriver } from '../value/poller-driver.js';
import type { Store } from '../value/store.js';
import { TabChannel } from './channel.js';
import { clone, packError, unpackError } from './cloning.js';
import { elect, type Candidacy } from './election.js';
import { shifted, supersedes } from './messages.js';
import type { Message, Update, Version, Write } from './messages.js';
import { Watchdog } from './watchdog.js';

/**
 * Feeds a store that tabs share. While it is started, it stands for election. The leader polls with
 * a `PollerDriver` and sends updates. The others follow those, and ask again for any refresh that
 * an update does not know of, so that none is lost with a leader.
 */
export class TabDriver<T> implements Driver<T>, Follower, Abortable {
  readonly id: string | undefined;
  readonly #tabId = crypto.randomUUID();
  /** It is started only while this tab leads, but it applies writes throughout. */
  readonly #local: PollerDriver<T>;
  readonly #version: Version = { asOf: -Infinity, writtenAt: -Infinity };
  /** Of the last write that was applied here. The version may know of one that is still on its way. */
  #appliedAt = -Infinity;
  /** The refreshes that wait, by id. A leader has those of other tabs too, with nothing to settle. */
  readonly #refreshes = new Map<string, Settle | undefined>();
  #answered: string[] = [];
  readonly #channel: TabChannel<T>;
  /** There is one from `start` to `stop`. */
  #candidacy: Candidacy | undefined;
  #onInformed: (() => void) | undefined;
  #leads = false;
  /** Whether it was paused while it followed, as when hidden, so that it catches up if it takes over. */
  #isBehind = false;
  #isAsking = false;
  readonly #watchdog = new Watchdog(
    () => this.#channel.post({ type: 'ping' }),
    () => this.#candidacy!.seize(),
  );
  /** A ping is answered from a timer: in Firefox, a tab in `confirm()` gets messages but runs no timers. */
  readonly #pingTimer = new CallbackTimer(() => this.#share());

  constructor(
    private readonly name: string,
    private readonly config: ValueConfig<T>,
    private readonly store: Store<T>,
    private readonly publish: () => void,
  ) {
    this.id = config.options.id;
    this.#channel = new TabChannel(name, config.registry, this);
    this.#local = new PollerDriver(config, store, (callStartedAt) => {
      if (callStartedAt !== undefined)
        this.#version.asOf = Math.max(callStartedAt, this.#version.asOf + 1);
      this.#share();
      publish();
    });
  }

  start(): void {
    const { registry, options } = this.config;
    if (options.signal?.aborted && !this.store.state.done) return this.kill();
    watch(options.signal, this);
    registry.followers.add(this);
    this.#channel.open();
    const informed = new Promise<void>((resolve) => (this.#onInformed = resolve));
    this.#candidacy = elect(this.name, informed, (leads) => this.#setLead(leads));
    this.#ask();
    this.syncPause();
  }

  stop(): void {
    unwatch(this.config.options.signal, this);
    this.config.registry.followers.delete(this);
    this.#candidacy?.withdraw();
    this.#candidacy = undefined;
    this.#leads = false;
    this.#refreshes.clear();
    this.#pingTimer.clear();
    this.#watchdog.stop();
    this.#local.stop();
    this.#closeIfUnneeded();
  }

  refresh(settle: Settle): void {
    const id = crypto.randomUUID();
    this.#refreshes.set(id, settle);
    if (this.#leads) this.#serve(id);
    else this.#ask();
  }

  set(value: T): void {
    this.#write({ valueId: crypto.randomUUID(), value: clone(value, 'value') });
  }

  clear(): void {
    this.#write({ valueId: undefined, value: undefined });
  }

  /** A kill ends the value in this tab only. */
  kill(): void {
    this.store.kill(killReason(this.config.options));
    this.publish();
  }

  /** The `signal` option was aborted. */
  abort(): void {
    if (!this.#leads) this.kill();
  }

  syncPause(): void {
    if (this.#leads || this.store.state.done) return;
    const paused = this.config.registry.isPaused;
    this.#isBehind ||= paused;
    this.store.update({ paused });
    this.publish();
  }

  onMessage(message: Message<T>): void {
    if (message.type === 'write') return this.#onWrite(message);
    if (!this.#candidacy) return;
    if (message.type === 'request') this.#onRequest(message.refreshIds);
    else if (message.type === 'ping') setIn(this.#pingTimer, 0, true);
    else this.#onUpdate(message);
  }

  /** A value that is killed or not in use goes on hearing writes, if it holds something that they would outdate. */
  #closeIfUnneeded(): void {
    if (!this.#candidacy && !this.store.valueId) this.#channel.kill();
  }

  #write(content: Pick<Write<T>, 'valueId' | 'value'>): void {
    const writtenAt = Math.max(Date.now(), this.#version.asOf + 1);
    const write: Write<T> = { type: 'write', writtenAt, ...content };
    this.#channel.post(write);
    this.#onWrite(write);
    // Only the leader can make the next call, so it must show that it has heard.
    this.#ask();
  }

  #onWrite({ writtenAt, valueId, value }: Write<T>): void {
    // Of two writes that cross, the later stands. A time yet to come, as after a clock change, proves nothing.
    if (writtenAt < this.#appliedAt && this.#appliedAt <= Date.now()) return;
    this.#appliedAt = writtenAt;
    this.#advanceTo({ asOf: writtenAt, writtenAt });
    if (valueId) this.#local.set(value as T, valueId);
    else this.#local.clear();
    this.#closeIfUnneeded();
  }

  #setLead(leads: boolean): void {
    this.#leads = leads;
    this.#watchdog.stop();
    this.#local.stop();
    for (const [id, settle] of this.#refreshes) {
      if (!settle) this.#refreshes.delete(id);
      else if (leads) this.#serve(id);
    }
    if (leads) this.#local.start();
    else this.#ask();
    if (leads && this.#isBehind) this.#local.catchUp();
    this.#isBehind = false;
    if (this.store.state.done) this.#share();
    this.syncPause();
    this.publish();
  }

  // As the leader.

  #onRequest(refreshIds: string[]): void {
    if (!this.#leads) return;
    for (const id of refreshIds) {
      if (this.store.state.done || this.#refreshes.has(id) || this.#answered.includes(id)) continue;
      this.#refreshes.set(id, undefined);
      this.#serve(id);
    }
    this.#share();
  }

  #serve(id: string): void {
    this.#local.refresh(() => {
      this.#answered.push(id);
      this.#settle(id);
    });
  }

  #share(): void {
    if (!this.#leads) return;
    const { state, killed } = this.store;
    this.#channel.post({
      type: 'update',
      ...this.#version,
      state: { ...state, done: state.done && !killed, error: packError(state.error) },
      valueId: this.#valueId(),
      schedule: shifted(this.store.pacing.schedule, Date.now() - clock()),
      pending: [...this.#refreshes.keys()],
      answered: this.#answered,
    });
    // The next call answers other refreshes.
    if (state.running) this.#answered = [];
  }

  // As a follower.

  /** Refreshes that come at once go in one request, and so share a call. */
  #ask(): void {
    if (this.#isAsking) return;
    this.#isAsking = true;
    queueMicrotask(() => {
      this.#isAsking = false;
      if (!this.#candidacy || this.#leads) return;
      this.#channel.post({ type: 'request', refreshIds: [...this.#refreshes.keys()] });
      this.#watchdog.expectAnswer();
    });
  }

  #onUpdate(update: Update<T>): void {
    this.#onInformed?.();
    if (!this.#leads) this.#watchdog.hear(update.state);
    if (supersedes(update, this.#version, this.store.state.done, this.#leads)) this.#adopt(update);
    for (const id of update.state.done ? this.#refreshes.keys() : update.answered) this.#settle(id);
    const pending = new Set(update.pending);
    if ([...this.#refreshes.keys()].some((id) => !pending.has(id))) this.#ask();
    this.publish();
  }

  #adopt(update: Update<T>): void {
    const { store } = this;
    if (this.#leads) this.#local.stop();
    // What has not changed must keep its identity.
    const isNews = update.valueId && update.valueId !== this.#valueId();
    const { value } = isNews ? update.state : store.state;
    const sentError = unpackError(update.state.error);
    const error =
      (update.asOf === this.#version.asOf && sentError && store.state.error) || sentError;
    const paused = store.state.paused && !update.state.done;
    store.update({ ...update.state, value, error, paused });
    if (isNews) store.valueId = update.valueId;
    this.#advanceTo(update);
    this.store.pacing.schedule = shifted(update.schedule, clock() - Date.now());
    if (this.#leads) this.#setLead(true);
  }

  // In either role.

  #settle(id: string): void {
    this.#refreshes.get(id)?.();
    this.#refreshes.delete(id);
  }

  #advanceTo({ asOf, writtenAt }: Version): void {
    this.#version.asOf = Math.max(this.#version.asOf, asOf);
    this.#version.writtenAt = Math.max(this.#version.writtenAt, writtenAt);
  }

  /** The store counts its own news, and takes the ids of other tabs' as they come. */
  #valueId(): string | undefined {
    const { valueId } = this.store;
    return typeof valueId === 'number' ? `${this.#tabId} ${valueId}` : valueId;
  }
}
