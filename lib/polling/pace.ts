/** Above this rate, timers are too coarse to start each call on time. */
const HIGH_RATE = 20;
/** The most lateness that later starts make up for. */
const MOST_CATCH_UP_MS = 10;

/**
 * Spaces the starts of calls evenly, for a rate in calls a second.
 *
 * At a high rate, a late timer would lower the rate. So a call that waited for its turn counts as
 * started when that turn came, and the next may follow it at once. That alone could squeeze an
 * extra call into some second, so after each second's calls there is a gap of the longest such
 * lateness.
 */
export class Pace {
  #lastStart = -Infinity;
  #starts = 0;
  #longestCatchUp = 0;

  nextStart(rate: number): number {
    return this.#lastStart + 1000 / rate;
  }

  /** A call starts now, `lateMs` after its turn came. */
  count(rate: number, now: number, lateMs: number): void {
    const catchUp = rate > HIGH_RATE ? Math.min(lateMs, MOST_CATCH_UP_MS) : 0;
    this.#lastStart = now - catchUp;
    this.#longestCatchUp = Math.max(this.#longestCatchUp, catchUp);
    if (++this.#starts < rate) return;
    this.#lastStart += this.#longestCatchUp;
    this.#starts = this.#longestCatchUp = 0;
  }
}
