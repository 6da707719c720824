/** The back end with many timers on one host timer. `timer.ts` has the overview. */
import { timeoutFor, type TimerNode, type Handle } from './back-end.js';
import { Heap, type HeapItem } from './heap.js';
import { List } from './list.js';

/** The runtime's clock and timers. */
export interface EventLoop {
  now(): number;
  setTimeout(callback: () => void, ms: number): NodeJS.Timeout;
  clearTimeout(timeout: NodeJS.Timeout | undefined): void;
  setImmediate(callback: () => void): unknown;
  nextTick(callback: () => void): void;
}

/** How long timers may keep firing before the event loop gets a turn. */
const SLICE_MS = 4;
/** The most timers that fire before promise reactions get to run. */
const LONGEST_BURST = 64;
/** From this many timers on, waking the process costs more than their calls, so they share wake-ups. */
const CROWD = 300;
const GRID_STEPS = [126, 42, 21, 7];
const MOST_SPARES = 100;

const resolved = Promise.resolve();

/**
 * The step of the grid that a wait may be rounded up to, or 0. With 2 ms for the host timer, it is
 * at most 5% of the wait and 128 ms. Each step divides those before, so that their points coincide.
 */
function gridStep(waitMs: number): number {
  return GRID_STEPS.find((step) => step + 2 <= waitMs / 20) ?? 0;
}

/** The timers that fire together, in the order they were set. */
class Batch extends List<TimerNode> implements Handle, HeapItem {
  index = 0;
  /** The millisecond by which all of them are due. */
  key = 0;
  /** When the last of them is due. The others wait for it, since none may fire early. */
  due = 0;
  onGrid = false;

  constructor(private readonly onRemove: (batch: Batch) => void) {
    super();
  }

  override remove(timer: TimerNode): void {
    super.remove(timer);
    this.onRemove(this);
  }
}

export class Queue {
  readonly #batches = new Map<number, Batch>();
  readonly #heap = new Heap<Batch>();
  /** Empty batches, for reuse. Timers that point at new ones make a poll a tenth slower to collect. */
  readonly #spares: Batch[] = [];
  #size = 0;
  #timeout: NodeJS.Timeout | undefined;
  /** The key of the batch that the host timer is set for. */
  #timeoutKey = 0;
  #draining = false;
  /** The latest reading of the clock. A call that sets its next wait brings one for free. */
  #now = 0;
  #busySince: number | undefined;

  constructor(
    readonly loop: EventLoop,
    private readonly unref: boolean,
  ) {}

  add(timer: TimerNode, due: number, now: number, loose: boolean): Handle {
    this.#now = now;
    const step = ++this.#size >= CROWD && loose ? gridStep(due - now) : 0;
    if (step) due = Math.ceil(due / step) * step;
    // As on the host, a timer that another one sets waits at least 1 ms, so it cannot fire for ever.
    if (due <= now) due = this.#draining ? now + 1 : now;
    const key = Math.ceil(due);
    const batch = this.#batches.get(key) ?? this.#open(key);
    if (due > batch.due) batch.due = due;
    if (step) batch.onGrid = true;
    batch.push(timer);
    if (!this.#draining && (!this.#timeout || key < this.#timeoutKey)) this.#setHostTimer(now);
    return batch;
  }

  /** Whether callers have kept asking for a whole slice, with no turn of the event loop between. */
  shouldYield(now: number): boolean {
    if (this.#busySince === undefined) {
      this.#busySince = now;
      this.loop.setImmediate(() => (this.#busySince = undefined));
    }
    return now - this.#busySince > SLICE_MS;
  }

  #open(key: number): Batch {
    const batch = this.#spares.pop() ?? new Batch(this.#onRemove);
    batch.key = key;
    batch.due = -Infinity;
    batch.onGrid = false;
    this.#batches.set(key, batch);
    this.#heap.add(batch);
    return batch;
  }

  readonly #onRemove = (batch: Batch): void => {
    this.#size--;
    if (batch.first) return;
    this.#batches.delete(batch.key);
    this.#heap.remove(batch);
    if (this.#spares.length < MOST_SPARES) this.#spares.push(batch);
    if (!this.#heap.top) this.#clearHostTimer();
  };

  #clearHostTimer(): void {
    if (this.#timeout) this.loop.clearTimeout(this.#timeout);
    this.#timeout = undefined;
  }

  #setHostTimer(now: number): void {
    this.#clearHostTimer();
    const batch = this.#heap.top;
    if (!batch) return;
    this.#timeoutKey = batch.key;
    // A host timer can fire a millisecond early. For a rounded batch, one more avoids a second wake-up.
    const due = batch.onGrid ? batch.due + 1 : batch.due;
    this.#timeout = this.loop.setTimeout(this.#onHostTimer, timeoutFor(due, now));
    if (this.unref) this.#timeout.unref();
  }

  readonly #onHostTimer = (): void => {
    this.#timeout = undefined;
    this.#draining = true;
    this.#startSlice();
  };

  readonly #startSlice = (cutoff?: number): void => {
    const now = (this.#now = this.loop.now());
    this.#drain(cutoff ?? now, now + SLICE_MS, 2);
  };

  /**
   * Fires a burst of the timers that were due by `cutoff`. Later ones wait for the next host timer.
   *
   * Promise reactions run between bursts, so that their time counts toward the slice. That time is
   * unknown beforehand, so a slice's first burst may leave only two calls unfinished, the next one
   * four, and so on.
   */
  #drain(cutoff: number, sliceEnd: number, mostUnfinished: number): void {
    for (let fired = 0, unfinished = 0; fired < LONGEST_BURST; fired++) {
      const batch = this.#heap.top;
      if (!batch || batch.due > cutoff) return this.#stopDraining();
      const timer = batch.first!;
      timer.fire(this.#now);
      if (!timer.isSet() && ++unfinished >= mostUnfinished) break;
      if (this.#now > sliceEnd) break;
    }
    const goOn = (): void => {
      this.#now = this.loop.now();
      if (this.#now <= sliceEnd) this.#drain(cutoff, sliceEnd, 2 * mostUnfinished);
      // An immediate would hold the process, and an unref'd one would not wake it.
      else if (this.unref) this.#stopDraining();
      else this.loop.setImmediate(() => this.#startSlice(cutoff));
    };
    // This goes on after all pending promise callbacks, however long their chains.
    void resolved.then(() => this.loop.nextTick(goOn));
  }

  #stopDraining(): void {
    this.#draining = false;
    this.#setHostTimer(this.loop.now());
  }
}
