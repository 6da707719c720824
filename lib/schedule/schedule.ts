/**
 * When the next call is. Every rule of backoff is here, and pollers, retries, the machine and
 * fleets all follow it. No function sets a timer or reads a clock: the caller gives the time.
 *
 *     start ──► beginCall ──► advance ──► beginCall ──► …    at any point: reset, wake, hold, retime
 *
 * Each function changes the schedule that it is given, and nothing else. Returning a new one would
 * make a poll about 50% slower, since the garbage collector would have to move one for each poller.
 */
import { clamp, maxOf, randomUpTo, shortestWait, wholeMs, windowWidth } from './curve.js';
import type { Curve } from './curve.js';

export interface Schedule {
  /** The delay that the backoff has reached, before jitter and holds. 0 makes the next one min. */
  delay: number;
  /** How many calls have begun since the start, or since the last reset or wake. */
  attempt: number;
  /** When the running call began, or else the wait. */
  since: number;
  /** When the next call is due. It is Infinity during a call, since no wait has begun. */
  due: number;
  /** No call may start before this. */
  heldUntil: number;
  /** Whether there is a wake that no call has answered yet. */
  woken: boolean;
}

/** Where a poller left off. A group's hold is no part of a schedule: whoever has the group restores it. */
export interface Saved {
  delayMs: number;
  dueInMs: number;
  heldMs: number;
  groupHeldMs: number;
}

/** When the first call comes: after min, at once, at a random point within min, or as was saved. */
export type Start = 'wait' | 'now' | 'spread' | Saved;

export function createSchedule(): Schedule {
  return { delay: 0, attempt: 0, since: 0, due: 0, heldUntil: 0, woken: false };
}

export function start(schedule: Schedule, how: Start, curve: Curve, now: number): void {
  if (how === 'wait') return advance(schedule, curve, now);
  if (typeof how === 'string') {
    schedule.since = Math.ceil(now);
    schedule.due = how === 'now' ? now : now + randomUpTo(wholeMs(curve.min));
  } else {
    schedule.delay = clamp(how.delayMs, curve);
    schedule.due = now + wholeMs(how.dueInMs);
    schedule.since = Math.ceil(Math.min(now, schedule.due - schedule.delay));
    if (how.heldMs) hold(schedule, curve, now + how.heldMs);
  }
}

export function beginCall(schedule: Schedule, now: number): void {
  schedule.attempt++;
  schedule.since = Math.ceil(now);
  schedule.due = Infinity;
  schedule.heldUntil = 0;
  schedule.woken = false;
}

/** From `beginCall` to `advance`, even if its poller is killed meanwhile. */
export function isRunning(schedule: Schedule): boolean {
  return schedule.due === Infinity;
}

/** A call has ended, so the delay grows and the next wait begins. */
export function advance(schedule: Schedule, curve: Curve, now: number): void {
  schedule.since = Math.ceil(now);
  if (schedule.woken) {
    schedule.due = Math.max(now, schedule.heldUntil);
  } else {
    const delay = (schedule.delay = clamp(schedule.delay * curve.factor, curve));
    const earliest = Math.max(now + shortestWait(delay, curve), schedule.heldUntil);
    schedule.due = earliest + randomUpTo(windowWidth(delay, curve));
  }
}

/** There was news, so the delay starts over, and the next call comes within min. */
export function reset(schedule: Schedule, curve: Curve, now: number): void {
  schedule.attempt = 0;
  if (isRunning(schedule)) {
    schedule.delay = 0;
  } else {
    schedule.delay &&= curve.min;
    const earliest = Math.max(now + shortestWait(curve.min, curve), schedule.heldUntil);
    const width = windowWidth(curve.min, curve);
    // A call that is soon enough stays, so a stream of resets neither delays nor hurries it.
    if (schedule.due > earliest + width) schedule.due = earliest + randomUpTo(width);
  }
}

/** The next call comes at `time`, or right after the running one, and the delay starts over. */
export function wake(schedule: Schedule, time: number): void {
  schedule.delay = schedule.attempt = 0;
  schedule.woken = true;
  if (isRunning(schedule)) return;
  schedule.due = Math.min(schedule.due, Math.max(time, schedule.heldUntil));
}

/** No call starts before `until`. */
export function hold(schedule: Schedule, curve: Curve, until: number): void {
  schedule.heldUntil = Math.max(schedule.heldUntil, Math.ceil(until));
  putOff(schedule, curve, schedule.heldUntil);
}

/** Moves a call that is due before `until` past it. Such calls keep their jitter, so they do not crowd. */
export function putOff(schedule: Schedule, curve: Curve, until: number): void {
  if (schedule.due >= until) return;
  const width = schedule.woken ? 0 : windowWidth(clamp(schedule.delay, curve), curve);
  schedule.due = Math.ceil(until) + randomUpTo(width);
}

/** If the bounds differ from those `before`, the delay and the wait in progress are brought within them. */
export function retime(schedule: Schedule, curve: Curve, before: Curve): void {
  if (curve.min === before.min && maxOf(curve) === maxOf(before)) return;
  const { since, due, heldUntil } = schedule;
  const delay = (schedule.delay &&= clamp(schedule.delay, curve));
  if (isRunning(schedule) || schedule.woken) return;
  // `since` is rounded up, so a wait of min can look shorter by a fraction.
  if (delay && due <= since + wholeMs(curve.min) - 1) schedule.due = since + wholeMs(curve.min);
  const afterHold = heldUntil && heldUntil + windowWidth(clamp(delay, curve), curve);
  schedule.due = Math.min(schedule.due, Math.max(since + wholeMs(maxOf(curve)), afterHold));
}

/** The next call comes by `time`, or else as soon as a wait of min and any hold allow. */
export function hurry(schedule: Schedule, curve: Curve, time = 0): void {
  const earliest = Math.max(schedule.since + wholeMs(curve.min), schedule.heldUntil);
  schedule.due = Math.min(schedule.due, Math.max(time, earliest));
}
