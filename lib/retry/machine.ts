import { throwIfAborted, unwatch, watch, type Abortable } from '../call/aborts.js';
import { bound, duration } from '../options/duration.js';
import { abortSignal, check, fraction, number, ordered } from '../options/rules.js';
import type { Curve } from '../schedule/curve.js';
import { advance, createSchedule } from '../schedule/schedule.js';
import { CallbackTimer, clock, msUntil } from '../timers/timer.js';
import type { BackoffMachine, MachineOptions } from '../types.js';
import { GiveUpError } from './give-up-error.js';

type Settle = (rejection?: Promise<never>) => void;

const countFromZero = /* @__PURE__ */ number(
  'a whole number, 0 or more',
  (n) => n >= 0 && n === Math.floor(n),
);

const RULES = {
  firstDuration: duration,
  durationCeiling: bound,
  jitter: fraction,
  signal: abortSignal,
  maxCallsBeforeReject: (value: unknown, name: string) => countFromZero(value ?? Infinity, name),
  maxTimeElapsedBeforeReject: (value: unknown, name: string) => bound(value ?? Infinity, name),
};

/** Makes the waits of one hand-written retry loop: 100, 200, 400, … 6400, 10000, 10000 ms. */
export function makeBackoffMachine(options?: MachineOptions): BackoffMachine {
  const given = check(options, RULES);
  ordered(given, 'firstDuration', 'durationCeiling');
  const { signal, maxCallsBeforeReject: mostWaits, maxTimeElapsedBeforeReject: mostTime } = given;
  const {
    durationCeiling: max,
    firstDuration: min = Math.min(max ?? 100, 100),
    jitter = 0,
  } = given;
  const curve: Curve = { min, max, defaultMax: 10_000, factor: 2, jitter };
  const timer = new CallbackTimer(onTimer);
  /** A wait that begins while one is pending ends with it. */
  const pending: Settle[] = [];
  let schedule = createSchedule();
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
    timer.set(schedule.due, now, false, true);
  }

  function end(rejection?: Promise<never>): void {
    timer.clear();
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
