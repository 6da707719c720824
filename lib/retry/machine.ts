import { throwIfAborted, unwatch, watch, type Abortable } from '../call/aborts.js';
import { abortSignal, check, duration, fraction, number, ordered } from '../options/rules.js';
import { positive, type Rules } from '../options/rules.js';
import type { Curve } from '../schedule/curve.js';
import { advance, createSchedule } from '../schedule/schedule.js';
import { clock, msUntil, wakeAt } from '../timers/timer.js';
import type { BackoffMachine, MachineOptions } from '../types.js';
import { GiveUpError } from './give-up-error.js';

interface MachineSettings {
  firstDuration: number;
  durationCeiling: number;
  jitter: number;
  signal: AbortSignal;
  maxCallsBeforeReject: number | null;
  maxTimeElapsedBeforeReject: number | null;
}

type Settle = (rejection?: Promise<never>) => void;

const countFromZero = /* @__PURE__ */ number(
  'a whole number, 0 or more',
  (n) => n >= 0 && n === Math.floor(n),
);

const RULES: Rules<MachineSettings> = {
  firstDuration: duration,
  durationCeiling: positive,
  jitter: fraction,
  signal: abortSignal,
  maxCallsBeforeReject: (value, name) => (value === null ? value : countFromZero(value, name)),
  maxTimeElapsedBeforeReject: (value, name) => (value === null ? value : positive(value, name)),
};

/** Makes the waits of one hand-written retry loop: 100, 200, 400, … 6400, 10000, 10000 ms. */
export function makeBackoffMachine(options?: MachineOptions): BackoffMachine {
  const given = check(options, RULES);
  ordered(given, 'firstDuration', 'durationCeiling');
  const { signal, maxCallsBeforeReject: mostWaits, maxTimeElapsedBeforeReject: mostTime } = given;
  const max = given.durationCeiling ?? Math.max(given.firstDuration ?? 0, 10_000);
  const min = given.firstDuration ?? Math.min(max, 100);
  const curve: Curve = { min, max, factor: 2, jitter: given.jitter ?? 0 };
  /** A wait that begins while one is pending ends with it. */
  const pending: Settle[] = [];
  let schedule = createSchedule();
  let cancelTimer: (() => void) | undefined;
  let begun = 0;
  let completed = 0;
  let beganAt = 0;
  let elapsed = 0;
  let elapsedAtEnd = 0;

  const watcher: Abortable = { abort: (reason) => end(Promise.reject(reason)) };

  function onTimer(): void {
    completed = begun;
    // A host timer can be a little ahead of the clock, and a fake one far ahead.
    elapsed = Math.max(elapsed, elapsedAtEnd);
    end();
  }

  function elapsedMs(): number {
    return begun && (elapsed = Math.max(elapsed, clock() - beganAt));
  }

  function beginWait(settle: Settle): void {
    throwIfAborted(signal);
    if (begun >= (mostWaits ?? Infinity)) throw new GiveUpError('attempts', begun + 1);
    if (mostTime && elapsedMs() >= mostTime) throw new GiveUpError('deadline', begun + 1);
    const now = clock();
    if (!begun++) beganAt = now;
    if (pending.push(settle) > 1) return;
    advance(schedule, curve, now);
    elapsedAtEnd = elapsed + msUntil(schedule.due, now);
    watch(signal, watcher);
    cancelTimer = wakeAt(schedule.due, now, onTimer);
  }

  function end(rejection?: Promise<never>): void {
    cancelTimer?.();
    unwatch(signal, watcher);
    for (const settle of pending.splice(0)) settle(rejection);
  }

  return {
    wait: () => new Promise(beginWait),
    elapsedMs,
    waitsCompleted: () => completed,
    reset() {
      end();
      schedule = createSchedule();
      begun = completed = elapsed = 0;
    },
  };
}
