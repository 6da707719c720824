/**
 * Many timers on one host timer.
 *
 * A host timer costs an allocation and a trip through the runtime's bookkeeping for each wait.
 * Here timers wait in batches, and the host timer is set for the earliest batch.
 *
 * The price is a little lateness: a batch waits for the last of its timers, since none may ring early.
 */
import { draw } from '../delay.js';
import { Batches } from './batches.js';
import { LONGEST_TIMEOUT } from './host.js';
import type { Timer } from './timer.js';

/** The runtime's clock and timers. */
export interface Clock {
  now(this: void): number;
  setTimeout(callback: () => void, ms: number): NodeJS.Timeout;
  clearTimeout(handle: NodeJS.Timeout | undefined): void;
  setImmediate(callback: () => void): unknown;
  nextTick(this: void, callback: () => void): void;
}

/**
 * A batch spans a millisecond, or one tick of it for waits so short that the difference shows.
 * Ticks for all would cost memory, since fewer of the long waits would share a batch.
 */
const TICKS_PER_MS = 4;
const SHORT_WAIT_MS = 250;
/** How long timers may ring before the event loop gets a turn. */
const SLICE_MS = 4;
/**
 * Timers ring in bursts of at most this many. Promise reactions run between bursts, so that their
 * time counts toward the slice. As that time is unknown, a slice's first burst is allowed only two
 * unfinished calls, the next one four, and so on.
 */
const LONGEST_BURST = 64;
/** Timers with a window meet on a grid, to share wake-ups. A window has this many points or more. */
const GRID_POINTS = 15;
const COARSEST_GRID_MS = 32;

const settled = Promise.resolve();

export class Queue {
  readonly #clock: Clock;
  readonly #unref: boolean;
  readonly #batches = new Batches(() => this.#letGo());
  #handle: NodeJS.Timeout | undefined;
  /** The key that the host timer is set for. */
  #armedFor = 0;
  #draining = false;
  #disarming = false;
  /** The clock as `add` last read it. It tells a burst, for free, that a call was slow. */
  #reading = 0;
  #busySince: number | undefined;

  constructor(clock: Clock, unref: boolean) {
    this.#clock = clock;
    this.#unref = unref;
  }

  now(): number {
    return this.#clock.now();
  }

  add(timer: Timer, shortest: number, longest: number, now = this.#clock.now()): void {
    this.#reading = now;
    const due =
      longest - shortest >= 2 * GRID_POINTS
        ? drawOnGrid(now + shortest, now + longest)
        : // As on the host, no wait is zero while timers ring, or one could ring for ever.
          now + (draw(shortest, longest) || Number(this.#draining));
    timer.due = Math.ceil(due);
    const key = Math.ceil((longest < SHORT_WAIT_MS ? due : timer.due) * TICKS_PER_MS);
    const batch = this.#batches.at(key);
    if (due > batch.due) batch.due = due;
    batch.push(timer);
    if (this.#draining) return;
    if (!this.#handle || key < this.#armedFor) this.#arm(now);
    else if (this.#disarming && !this.#unref) this.#handle.ref();
  }

  /** Whether callers have kept asking for a whole slice, with no turn of the event loop between. */
  isSliceSpent(): boolean {
    const now = this.#clock.now();
    if (this.#busySince === undefined) {
      this.#busySince = now;
      this.#clock.setImmediate(() => (this.#busySince = undefined));
    }
    return now - this.#busySince > SLICE_MS;
  }

  /** Lets go of the process now, but clears the host timer only if no timer follows straight away. */
  #letGo(): void {
    this.#handle?.unref();
    if (this.#disarming || !this.#handle) return;
    this.#disarming = true;
    void settled.then(() => {
      this.#disarming = false;
      if (!this.#batches.earliest()) this.#disarm();
    });
  }

  #disarm(): void {
    if (this.#handle) this.#clock.clearTimeout(this.#handle);
    this.#handle = undefined;
  }

  #arm(now: number): void {
    this.#disarm();
    const batch = this.#batches.earliest();
    if (!batch) return;
    const ms = Math.min(Math.max(Math.ceil(batch.due - now), 0), LONGEST_TIMEOUT);
    this.#armedFor = batch.key;
    this.#handle = this.#clock.setTimeout(this.#wake, ms);
    if (this.#unref) this.#handle.unref();
  }

  readonly #wake = (): void => {
    this.#handle = undefined;
    this.#draining = true;
    const now = this.#clock.now();
    this.#drain(now, now + SLICE_MS, 2);
  };

  /** Rings what was due by `cutoff`. Later timers wait for the host timer, so a drain always ends. */
  #drain(cutoff: number, sliceEnd: number, allowance: number): void {
    for (let rings = 0, unfinished = 0; rings < LONGEST_BURST && unfinished < allowance; rings++) {
      const batch = this.#batches.earliest();
      if (!batch || batch.due > cutoff) return this.#rest();
      const timer = batch.first!;
      timer.ring();
      // A timer that is set again already has no reactions to come.
      if (!timer.place) unfinished++;
      if (this.#reading > sliceEnd) break;
    }
    const goOn = (): void => {
      if (this.#clock.now() <= sliceEnd) {
        this.#drain(cutoff, sliceEnd, Math.min(2 * allowance, LONGEST_BURST));
      } else if (this.#unref) {
        // An immediate would hold the process, and an unref'd one would not wake it.
        this.#rest();
      } else {
        this.#clock.setImmediate(() => this.#drain(cutoff, this.#clock.now() + SLICE_MS, 2));
      }
    };
    // A tick that a reaction asks for comes after all other reactions, however long their chains.
    void settled.then(() => this.#clock.nextTick(goOn));
  }

  #rest(): void {
    this.#draining = false;
    this.#arm(this.#clock.now());
  }
}

function drawOnGrid(earliest: number, latest: number): number {
  const room = Math.min((latest - earliest) / GRID_POINTS, COARSEST_GRID_MS);
  // A power of two, so that finer grids include the points of coarser ones.
  const step = 1 << (31 - Math.clz32(room));
  return step * draw(Math.ceil(earliest / step), Math.floor(latest / step));
}
