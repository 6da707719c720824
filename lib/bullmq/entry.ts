/** A fleet's poller as it is stored, in its job's data, and every change to it as a pure function. */
import { randomUUID } from 'node:crypto';
import { format } from 'node:util';
import type { Outcome } from '../call/call.js';
import { resolve, type Timing } from '../options/timing.js';
import { randomUpTo, wholeMs, type Curve } from '../schedule/curve.js';
import * as schedules from '../schedule/schedule.js';
import type { Failure, FleetSnapshot } from './types.js';

/** An optional field needs no new version. Data that was stored without it must open all the same. */
const VERSION = 1;

/** JSON turns Infinity into null. */
type StoredTiming = Partial<Record<keyof Timing, number | null>>;

/** What `update` can change. Durations are in milliseconds, and a group of null is none. */
export interface Changes extends Partial<Timing> {
  data?: unknown;
  group?: string | null;
}

export type Change = (entry: Entry, now: number) => Entry;

/** Times are milliseconds since the epoch, on Redis's clock. */
export interface Entry {
  version: number;
  id: string;
  data?: unknown;
  saved?: unknown;
  group?: string | undefined;
  /** What the poller was given of its own. The rest comes from the fleet. */
  timing?: StoredTiming;
  /** The unit that `do` named, if any, in milliseconds. */
  unit?: number | undefined;
  /** Tells this poller from an earlier one with the same id. */
  life: string;
  /** Changes with every write. */
  stamp: string;
  /** Set if a kill could not delete the job at once, because it was running or queued. */
  killed?: true;
  /** The delay behind the current wait, before jitter. 0 makes the next one min. */
  delay: number;
  /** In the past for as long as a call runs. */
  due: number;
  /** When the wait began, and after how many calls. It counts only if that is still the number. */
  since?: [time: number, calls: number];
  heldUntil: number;
  attempt: number;
  calls: number;
  failures: number;
  lastError: Failure | null;
  /** Counts, by which a worker sees what was asked while its call ran. */
  resets: number;
  wakes: number;
  /** BullMQ counts takeovers over a job's whole life. This many came before the current row of them. */
  stalls?: number | undefined;
}

export function checkVersion(entry: Entry): Entry {
  if (entry.version === VERSION) return entry;
  throw new Error(`xb: a poller is stored in format ${entry.version}; this xb reads ${VERSION}`);
}

export function parse(json: string): Entry | undefined {
  return json ? checkVersion(JSON.parse(json) as Entry) : undefined;
}

function ownTiming({ timing = {} }: Entry): Partial<Timing> {
  return Object.fromEntries(Object.entries(timing).map(([name, n]) => [name, n ?? Infinity]));
}

/** The fleet's settings, with the poller's own timing laid over them. */
export function timingOf<Settings extends Curve>(entry: Entry, fleet: Settings): Settings {
  return entry.timing ? resolve(fleet, ownTiming(entry)) : fleet;
}

/** Only a wake takes the delay back to 0. */
export function isWoken(entry: Entry): boolean {
  return !entry.delay && entry.wakes > 0;
}

/** The entry after `change` has been made to its schedule. */
function rescheduled(entry: Entry, change: (schedule: schedules.Schedule) => void): Entry {
  const { delay, attempt, due, heldUntil } = entry;
  const schedule = { delay, attempt, since: 0, due, heldUntil, woken: isWoken(entry) };
  change(schedule);
  const changed = { ...entry };
  changed.delay = schedule.delay;
  changed.attempt = schedule.attempt;
  changed.due = Math.min(schedule.due, 2 ** 53);
  changed.heldUntil = schedule.heldUntil;
  if (schedule.since) changed.since = [schedule.since, entry.calls];
  return changed;
}

function withChanges(entry: Entry, { data, group, unit: _unit, ...timing }: Changes): Entry {
  const changed = { ...entry };
  if (data !== undefined) changed.data = data;
  if (group !== undefined) changed.group = group ?? undefined;
  if (Object.keys(timing).length) changed.timing = resolve(ownTiming(entry), timing);
  return changed;
}

export function created(
  id: string,
  own: Changes,
  start: schedules.Start,
  fleet: Curve,
  now: number,
): Entry {
  const blank = {
    version: VERSION,
    id,
    unit: own.unit,
    life: randomUUID(),
    stamp: '',
    delay: 0,
    due: 0,
    heldUntil: 0,
    attempt: 0,
    calls: 0,
    failures: 0,
    lastError: null,
    resets: 0,
    wakes: 0,
  };
  const entry = withChanges(blank, own);
  const curve = timingOf(entry, fleet);
  return rescheduled(entry, (schedule) => {
    schedules.start(schedule, start, curve, now);
    if (typeof start === 'string' || !start.groupHeldMs) return;
    // With no group, the hold is the poller's own. A group gets it only after the poller is stored.
    schedules[entry.group ? 'putOff' : 'hold'](schedule, curve, now + start.groupHeldMs);
  });
}

export function updated(entry: Entry, changes: Changes, fleet: Curve, now: number): Entry {
  const changed = withChanges(entry, changes);
  const [since, calls] = entry.since ?? [];
  return rescheduled(changed, (schedule) => {
    schedule.since =
      calls === entry.calls ? since! : Math.min(Math.ceil(entry.due - entry.delay), now);
    schedules.retime(schedule, timingOf(changed, fleet), timingOf(entry, fleet));
  });
}

export function reset(entry: Entry, fleet: Curve, now: number): Entry {
  const counted = { ...entry, resets: entry.resets + 1 };
  return rescheduled(counted, (schedule) => schedules.reset(schedule, timingOf(entry, fleet), now));
}

export function woken(entry: Entry, now: number): Entry {
  const counted = { ...entry, wakes: entry.wakes + 1 };
  return rescheduled(counted, (schedule) => schedules.wake(schedule, now));
}

export function held(entry: Entry, until: number, fleet: Curve): Entry {
  return rescheduled(entry, (schedule) => schedules.hold(schedule, timingOf(entry, fleet), until));
}

/** How long after the end of a hold its jitter would put the call. */
export function msAfterHold(entry: Entry, fleet: Curve): number {
  return held({ ...entry, due: 0, heldUntil: 0 }, 1, fleet).due - 1;
}

/** Frees the data. `killed` comes first in the JSON, which is where the store's script looks. */
export function killed(entry: Entry): Entry {
  const { killed: _killed, data: _data, saved: _saved, ...rest } = entry;
  return { killed: true, ...rest };
}

/** The entry after a call that began with `before`. Others may have changed it to `entry` since. */
export function called(
  entry: Entry,
  before: Entry,
  { failed, error }: Outcome,
  fleet: Curve,
  now: number,
): Entry {
  const curve = timingOf(entry, fleet);
  const counted = {
    ...entry,
    calls: entry.calls + 1,
    failures: failed ? entry.failures + 1 : 0,
    lastError: failed ? summary(error) : entry.lastError,
  };
  // Nothing is stored when a call begins, so all that happened since is played through now.
  return rescheduled(counted, (schedule) => {
    schedules.beginCall(schedule, now);
    schedules.hold(schedule, curve, entry.heldUntil);
    if (entry.resets > before.resets) schedules.reset(schedule, curve, now);
    if (entry.wakes > before.wakes) schedules.wake(schedule, now);
    schedules.advance(schedule, curve, now);
  });
}

/**
 * Pollers whose worker died are taken over together, and would die together again, whatever their
 * bounds and jitter. So each is put off at random, by up to a time that doubles from 1 s to a minute.
 */
export function scattered(entry: Entry): Entry {
  return { ...entry, due: entry.due + randomUpTo(Math.min(500 * 2 ** entry.failures, 60_000)) };
}

function summary(error: unknown): Failure {
  try {
    const { name, message } = Object(error) as Partial<Error>;
    const said = typeof message === 'string' ? message : format('%s', error);
    return { name: typeof name === 'string' ? name : 'Error', message: said.slice(0, 1000) };
  } catch {
    return { name: 'Error', message: 'xb: the call threw a value that cannot be read' };
  }
}

/** An entry, with what Redis knows of it besides. */
export interface Stored {
  entry: Entry;
  groupHeldUntil: number;
  runningSince?: number | undefined;
}

export function dueInMs({ entry, groupHeldUntil }: Stored, now: number, due = entry.due): number {
  return Math.max(due - now, groupHeldUntil - now, 0);
}

export function snapshot(stored: Stored, fleet: Curve, now: number): FleetSnapshot {
  const { entry, groupHeldUntil, runningSince } = stored;
  const waitMs = dueInMs(stored, now, runningSince ? entry.heldUntil : entry.due);
  return {
    id: entry.id,
    group: entry.group,
    data: entry.data,
    state: runningSince ? 'running' : waitMs ? 'waiting' : 'queued',
    delayMs: wholeMs(entry.delay || timingOf(entry, fleet).min),
    dueInMs: waitMs,
    heldMs: Math.max(entry.heldUntil - now, 0),
    groupHeldMs: Math.max(groupHeldUntil - now, 0),
    runningMs: runningSince ? Math.max(now - runningSince, 0) : 0,
    calls: entry.calls + (runningSince ? 1 : 0),
    failures: entry.failures,
    lastError: entry.lastError ?? undefined,
  };
}
