/** A fleet's poller as it is stored, in its job's data, and every change to it as a pure function. */
import { randomUUID } from 'node:crypto';
import { format } from 'node:util';
import { draw, longestWait, nextDelay, shortestWait, wholeMs, type Curve } from '../delay.js';
import type { PollSettings } from '../settings.js';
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

/** When a wait that begins `now` may end. A hold slides the whole window, so jitter survives it. */
function dueWindow(delay: number, heldUntil: number, curve: Curve, now: number): [number, number] {
  const shortest = shortestWait(delay, curve);
  const earliest = Math.max(now + shortest, heldUntil);
  return [earliest, earliest + longestWait(delay, curve) - shortest];
}

export function created(id: string, data: unknown, settings: PollSettings, now: number): Entry {
  const { start, min } = settings;
  const delay = start === 'wait' ? min : 0;
  return {
    version: VERSION,
    id,
    data,
    life: randomUUID(),
    stamp: '',
    delay,
    due: delay
      ? draw(...dueWindow(delay, 0, settings, now))
      : now + (start === 'now' ? 0 : draw(0, wholeMs(min))),
    heldUntil: 0,
    attempt: 0,
    calls: 0,
    failures: 0,
    lastError: null,
    resets: 0,
    wakes: 0,
  };
}

/** A call that is due within min's window stays, or many resets would keep the earliest draw. */
export function reset(entry: Entry, curve: Curve, now: number): Entry {
  const [earliest, latest] = dueWindow(curve.min, entry.heldUntil, curve, now);
  const due = entry.due > latest ? draw(earliest, latest) : entry.due;
  return { ...entry, due, delay: entry.delay && curve.min, attempt: 0, resets: entry.resets + 1 };
}

export function woken(entry: Entry, now: number): Entry {
  const due = Math.max(Math.min(entry.due, now), entry.heldUntil);
  return { ...entry, due, delay: 0, attempt: 0, wakes: entry.wakes + 1 };
}

export function held(entry: Entry, until: number, curve: Curve): Entry {
  const width = entry.delay && longestWait(entry.delay, curve) - shortestWait(entry.delay, curve);
  const due = entry.due < until ? draw(until, until + width) : entry.due;
  return { ...entry, due, heldUntil: Math.max(entry.heldUntil, until) };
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
  failure: { error: unknown } | undefined,
  curve: Curve,
  now: number,
): Entry {
  const wasWoken = entry.wakes > before.wakes;
  const startOver = wasWoken || entry.resets > before.resets;
  const delay = wasWoken ? 0 : nextDelay(startOver ? 0 : entry.delay, curve);
  return {
    ...entry,
    delay,
    due: wasWoken
      ? Math.max(now, entry.heldUntil)
      : draw(...dueWindow(delay, entry.heldUntil, curve, now)),
    attempt: startOver ? 0 : entry.attempt + 1,
    calls: entry.calls + 1,
    failures: failure ? entry.failures + 1 : 0,
    lastError: failure ? summary(failure.error) : entry.lastError,
  };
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
    calls: entry.calls + Number(running),
    failures: entry.failures,
    lastError: lastError ?? undefined,
  };
}
