import { notify } from '../call/report.js';
import { hurry, type Schedule } from '../schedule/schedule.js';
import { clock } from '../timers/timer.js';
import type { ValueState } from '../types.js';
import { copySchedule, Source, type LastCall, type Recipe } from '../value/source.js';
import { packError, unpackError, type PackedError } from './cloning.js';
import { elect } from './election.js';

/** All that a tab needs to show the value and to take over. The leader sends it at each change. */
interface Update<T> {
  state: ValueState<T> & { error: PackedError };
  last: LastCall;
  /** In epoch milliseconds, since each tab has a clock of its own. */
  schedule: Schedule | undefined;
  /** The ids of the refreshes that the leader has yet to answer. */
  refreshes: number[];
}

/** Asks the leader for an update, and to answer the refreshes with these ids. */
type Question = number[];

/**
 * A source that takes part in the election while it is wanted. The leader polls and sends updates.
 * The others stand by, and ask again for any refresh that an update does not know of, so that none
 * is lost with a leader.
 */
export class SharedSource<T> extends Source<T> {
  protected override standby = true;
  readonly #name: string;
  #membership: { channel: BroadcastChannel; withdraw: () => void } | undefined;
  #isAsking = false;

  constructor(recipe: Recipe<T>, name: string) {
    super(recipe);
    this.#name = name;
  }

  protected override wake(): void {
    if (this.standby) this.#ask();
    else super.wake();
  }

  protected override startOrStop(): void {
    super.startOrStop();
    // One that `until` has ended stays, to tell new tabs of its value.
    const takesPart = this.isWanted() && !this.killed;
    if (takesPart === !!this.#membership) return;
    if (takesPart) this.#join();
    else this.#leave();
  }

  protected override share(): void {
    const { poller, last, store } = this;
    if (this.standby) {
      if (poller) this.recipe.pollers.setPaused(poller, true);
    } else if (this.isWanted()) {
      const schedule = poller ?? this.schedule;
      // A kill ends the value in this tab only.
      const done = store.state.done && !this.killed;
      this.#post({
        state: { ...store.state, done, error: packError(store.state.error) },
        last,
        schedule: schedule && copySchedule(schedule, Date.now() - clock()),
        refreshes: [...this.refreshes.keys()],
      });
    }
  }

  #join(): void {
    const channel = new BroadcastChannel(this.#name);
    const informed = new Promise<void>((resolve) => {
      channel.onmessage = ({ data }: MessageEvent<Update<T> | Question>) => {
        if (Array.isArray(data)) return this.#onQuestion(data);
        this.#onUpdate(data);
        resolve();
      };
    });
    const withdraw = elect(this.#name, informed, (leads) => this.#setLead(leads));
    this.#membership = { channel, withdraw };
    this.#ask();
  }

  #leave(): void {
    this.#membership!.channel.close();
    this.#membership!.withdraw();
    this.#membership = undefined;
    this.standby = true;
    this.refreshes.clear();
  }

  #setLead(leads: boolean): void {
    const { poller, schedule } = this;
    // It was woken while it stood by, as `pauseWhenAway` does when its tab shows again.
    if (leads && poller?.woken && schedule) hurry(schedule, poller.settings);
    this.stop(!leads);
    this.startOrStop();
    if (this.store.state.done) this.share();
  }

  /** Refreshes that come at once go in one question, and so share a call. */
  #ask(): void {
    if (this.#isAsking) return;
    this.#isAsking = true;
    queueMicrotask(() => {
      this.#isAsking = false;
      this.#post([...this.refreshes.keys()]);
    });
  }

  #onQuestion(ids: Question): void {
    if (this.standby) return;
    const unknown = ids.filter(
      (id) => !this.refreshes.has(id) && !this.last.refreshIds.includes(id),
    );
    for (const id of unknown) this.refreshes.set(id, undefined);
    if (unknown.length) this.wake();
    this.share();
    this.startOrStop();
  }

  #onUpdate(update: Update<T>): void {
    if (this.store.state.done) return;
    // Around a change of leader, an update may come from a tab that knows less than this one, or
    // reach a leader that knows less. A time that has yet to come means that the clock was set back.
    const [ours, theirs] = [this.last.endedAt, update.last.endedAt];
    const isCurrent = this.standby && (theirs === ours || ours > Date.now());
    if (theirs > ours || isCurrent || update.state.done) this.#adopt(update);
    const known = new Set(update.refreshes);
    if (this.standby && [...this.refreshes.keys()].some((id) => !known.has(id))) this.#ask();
  }

  #adopt({ state, last, schedule }: Update<T>): void {
    if (!this.standby) this.stop();
    const { value, error } = this.store.state;
    // Each update brings new copies, but what has not changed must keep its identity.
    const isSameError = last.failed && this.last.failed && last.endedAt === this.last.endedAt;
    this.store.set({
      ...state,
      value: last.valueId === this.last.valueId ? value : state.value,
      error: isSameError ? error : unpackError(state.error),
    });
    this.last = last;
    this.schedule = schedule && copySchedule(schedule, clock() - Date.now());
    // A call that was running is lost if this tab takes over, so it is due again.
    if (this.schedule?.due === Infinity) this.schedule.due = 0;
    this.publish();
  }

  #post(message: Update<T> | Question): void {
    notify(() => this.#membership?.channel.postMessage(message));
  }
}
