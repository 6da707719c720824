import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Booking } from '../call/arguments.js';
import { FIRST_REST_MS, LONGEST_REST_MS } from '../polling/group.js';
import { isWoken, type Entry } from './entry.js';
import { ARRIVAL_MS, BACK_OFF, BOOK_TURN, END_TURN, HELD_UNTIL } from './group-scripts.js';
import { HOLD, RESET, TAKE_TURN } from './group-scripts.js';
import { groupKeyOf, jobIdOf } from './keys.js';
import type { Script } from './lua.js';
import type { FleetRedis } from './redis.js';

/** A poller waits this long for its turn on the worker, which is quicker than going back in line. */
const SHORT_WAIT_MS = 10;
/** A turn that took this much longer than usual to reach the worker may have been overtaken. */
const STALE_MS = 50;
/** How often a worker asks for one turn before it puts the poller back in line. */
const MOST_REQUESTS = 3;

/** The permission to start one call. */
export interface Turn {
  /** Whether the group has a delay for a success to reset. */
  isBackedOff: boolean;
  /** Says that the call has ended. */
  end(): void;
}

/** A fleet's groups, as one process sees them. `group-scripts.ts` has the design. */
export class FleetGroups {
  /** Requests for a turn that are on their way. A hold from this process voids its group's. */
  readonly #requests = new Set<{ group: string; isVoid: boolean }>();
  readonly #alarms = new Set<NodeJS.Timeout>();
  #roundTripMs = 0;

  constructor(
    private readonly redis: FleetRedis,
    /** It throws if the user's function does, or gives a bad limit. */
    readonly rateOf: (group: string) => number,
  ) {}

  /** For placing a job, where 0 does no harm. A bad rate is reported when a turn is asked for. */
  spacingOf(group: string): number {
    try {
      return paceOf(this.rateOf(group))[0];
    } catch {
      return 0;
    }
  }

  /** Resolves with a turn, which must be used at once, or with nothing if the poller has to wait. */
  async takeTurn(group: string, entry: Entry): Promise<Turn | undefined> {
    const [key, turn] = [groupKeyOf(group), randomUUID()];
    const [spacing, most] = paceOf(this.rateOf(group));
    const args = [key, jobIdOf(entry.id), turn, Number(isWoken(entry)), spacing, most];

    for (let requests = 0; requests < MOST_REQUESTS; requests++) {
      const [request, sentAt] = [{ group, isVoid: false }, performance.now()];
      this.#requests.add(request);
      const [now, granted, opensAt, delay] = await this.redis
        .run<[number, number, number, number?]>(TAKE_TURN, ...args)
        .finally(() => this.#requests.delete(request));
      const isStale = this.#isSlow(performance.now() - sentAt);

      if (!granted) {
        if (opensAt - now > SHORT_WAIT_MS) break;
        await sleep(opensAt - now);
      } else if (!isStale && !request.isVoid) {
        if (opensAt) this.#wakeWorkerIn(opensAt - now);
        return {
          isBackedOff: !!delay,
          end: () => this.#endTurn(key, turn, most * spacing, sentAt),
        };
      }
    }
    return undefined;
  }

  /** For a further request of a running call, which does not stand in line. */
  async bookTurn(group: string, withinMs: number, isGuest: boolean): Promise<Booking> {
    const args = [withinMs, randomUUID(), ...paceOf(this.rateOf(group)), Number(isGuest)];
    const [, ms, booked] = await this.redis.run<number[]>(BOOK_TURN, groupKeyOf(group), ...args);
    return [ms!, !!booked];
  }

  hold(group: string, until: number): Promise<unknown> {
    return this.#shut(group, HOLD, until);
  }

  backOff(group: string): Promise<unknown> {
    return this.#shut(group, BACK_OFF, FIRST_REST_MS, LONGEST_REST_MS);
  }

  reset(group: string): Promise<unknown> {
    return this.redis.run(RESET, groupKeyOf(group));
  }

  heldUntil(group: string): Promise<number> {
    return this.redis.run(HELD_UNTIL, groupKeyOf(group));
  }

  close(): void {
    this.#alarms.forEach(clearTimeout);
  }

  #shut(group: string, script: Script, ...args: number[]): Promise<unknown> {
    for (const request of this.#requests) request.isVoid ||= request.group === group;
    return this.redis.run(script, groupKeyOf(group), ...args);
  }

  /** It goes by the round trip before, so that a distant Redis does not make every turn stale. */
  #isSlow(roundTripMs: number): boolean {
    const isSlow = roundTripMs > this.#roundTripMs + STALE_MS;
    this.#roundTripMs = roundTripMs;
    return isSlow;
  }

  /** Without this the call counts for a little longer, so a failure does not matter. */
  #endTurn(key: string, turn: string, windowMs: number, takenAt: number): void {
    if (!windowMs || performance.now() - takenAt >= ARRIVAL_MS) return;
    this.redis.run(END_TURN, key, turn, Math.ceil(windowMs)).catch(() => {});
  }

  /** An idle Redis ends a worker's wait up to 100 ms late, which would lower all but low rates. */
  #wakeWorkerIn(ms: number): void {
    if (ms > 2000) return;
    const alarm = setTimeout(() => {
      this.#alarms.delete(alarm);
      void this.redis.wakeWorker();
    }, ms + 1);
    this.#alarms.add(alarm.unref());
  }
}

/** At most `most` calls count at a time, each for as many spacings. The bounds keep times finite. */
function paceOf(rate: number): [spacingMs: number, most: number] {
  return [Math.min(1000 / rate, 2 ** 40), Math.min(Math.ceil(rate), 2 ** 31)];
}
