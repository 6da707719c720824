/** A fleet's poller as it is stored, in its job's data, and every change to it as a pure function. */
import { randomUUID } from 'node:crypto';
import { format } from 'node:util';
import type { Outcome } from '../call/call.js';
import type { PollSettings } from '../options/settings.js';
import { wholeMs, type Curve } from '../schedule/curve.js';
import * as schedules from '../schedule/schedule.js';
import type { Snapshot } from '../types.js';

const VERSION = 1;

export interface Failure {
  name: string;
  message: string;
}

export interface FleetSnapshot extends Snapshot {
  lastError: Failure | undefined;
}

/** Times are milliseconds since the epoch, on Redis's clock. */
export interface Entry {
  version: number;
  id: string;
  data?: unknown;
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
  heldUntil: number;
  attempt: number;
  calls: number;
  failures: number;
  lastError: Failure | null;
  /** Counts, by which a worker sees what was asked while its call ran. */
  resets: number;
  wakes: number;
}

export function checkVersion(entry: Entry): Entry {
  if (entry.version === VERSION) return entry;
  throw new Error(`xb: a poller is stored in format ${entry.version}; this xb reads ${VERSION}`);
}

/** The entry after `change` has been made to its schedule. */
function rescheduled(entry: Entry, change: (schedule: schedules.Schedule) => void): Entry {
  const schedule = { ...entry, since: 0, woken: !entry.delay };
  change(schedule);
  const { delay, due, heldUntil, attempt } = schedule;
  return { ...entry, delay, due, heldUntil, attempt };
}

export function created(id: string, data: unknown, settings: PollSettings, now: number): Entry {
  const schedule = schedules.createSchedule();
  schedules.start(schedule, settings.start, settings, now);
  return {
    version: VERSION,
    id,
    data,
    life: randomUUID(),
    stamp: '',
    delay: schedule.delay,
    due: schedule.due,
    heldUntil: 0,
    attempt: 0,
    calls: 0,
    failures: 0,
    lastError: null,
    resets: 0,
    wakes: 0,
  };
}

export function reset(entry: Entry, curve: Curve, now: number): Entry {
  const counted = { ...entry, resets: entry.resets + 1 };
  return rescheduled(counted, (schedule) => schedules.reset(schedule, curve, now));
}

export function woken(entry: Entry, now: number): Entry {
  const counted = { ...entry, wakes: entry.wakes + 1 };
  return rescheduled(counted, (schedule) => schedules.wake(schedule, now));
}

export function held(entry: Entry, until: number, curve: Curve): Entry {
  return rescheduled(entry, (schedule) => schedules.hold(schedule, curve, until));
}

/** Frees the data. `killed` comes first in the JSON, which is where the store's script looks. */
export function killed(entry: Entry): Entry {
  const { killed: _killed, data: _data, ...rest } = entry;
  return { killed: true, ...rest };
}

/** The entry after a call that began with `before`. Others may have changed it to `entry` since. */
export function called(
  entry: Entry,
  before: Entry,
  { failed, error }: Outcome,
  curve: Curve,
  now: number,
): Entry {
  const counted = {
    ...entry,
    calls: entry.calls + 1,
    failures: failed ? entry.failures + 1 : 0,
    lastError: failed ? summary(error) : entry.lastError,
  };
  // Nothing is stored when a call begins, so all that happened since is played through now.
  return rescheduled(counted, (schedule) => {
    schedules.begin(schedule);
    schedules.hold(schedule, curve, entry.heldUntil);
    if (entry.resets > before.resets) schedules.reset(schedule, curve, now);
    if (entry.wakes > before.wakes) schedules.wake(schedule, now);
    schedules.advance(schedule, curve, now);
  });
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

export function snapshot(entry: Entry, running: boolean, curve: Curve, now: number): FleetSnapshot {
  const { id, lastError } = entry;
  const dueInMs = running ? 0 : Math.max(entry.due - now, 0);
  return {
    id,
    state: running ? 'running' : dueInMs ? 'waiting' : 'queued',
    delayMs: wholeMs(entry.delay || curve.min),
    dueInMs,
    group: undefined,
    runningMs: 0,
    calls: entry.calls + Number(running),
    failures: entry.failures,
    lastError: lastError ?? undefined,
  };
}
