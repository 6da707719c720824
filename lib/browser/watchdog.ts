import { CallbackTimer, setIn, type Timer } from '../timers/timer.js';
import type { ValueState } from '../value/types.js';

/** A leader gets a ping if it is this late with a call, or has not spoken for this long during one. */
const SILENCE_MS = 1000;
/** A leader that does not answer within this is stuck. */
const ANSWER_MS = 2000;

/** How a follower notices a leader that keeps its lock but is stuck, as in `confirm()`. */
export class Watchdog {
  readonly #silenceTimer: Timer;
  readonly #answerTimer: Timer;

  constructor(ping: () => void, onStuck: () => void) {
    this.#answerTimer = new CallbackTimer(onStuck);
    this.#silenceTimer = new CallbackTimer(() => {
      ping();
      this.expectAnswer();
    });
  }

  /** The leader has been asked for something. */
  expectAnswer(): void {
    if (!this.#answerTimer.isSet()) setIn(this.#answerTimer, ANSWER_MS, true);
  }

  /** The leader has spoken. It should again when its next call begins, or its running one ends. */
  hear({ running, nextCallAt }: ValueState<unknown>): void {
    this.stop();
    const due = running ? 0 : nextCallAt;
    if (due === undefined) return;
    setIn(this.#silenceTimer, Math.max(due - Date.now(), 0) + SILENCE_MS, true);
  }

  stop(): void {
    this.#silenceTimer.clear();
    this.#answerTimer.clear();
  }
}
