import type { Schedule } from '../schedule/schedule.js';
import { Timer } from './timer.js';

/** The async context of zone.js, by which Angular knows when to update a view. */
interface Zone {
  run(method: (now: number) => void, self: unknown, args: [number]): void;
}

/**
 * What pollers and retries are made of: a timer that is its own schedule, which saves each of them
 * an object. Since it calls users' code, it also keeps the zone that it was made in.
 */
export abstract class ScheduledTimer extends Timer implements Schedule {
  delay = 0;
  attempt = 0;
  since = 0;
  due = 0;
  heldUntil = 0;
  woken = false;
  /** It is only declared, so that it takes no memory without zone.js. */
  declare private readonly zone?: Zone;

  constructor() {
    super();
    const zone = (globalThis as { Zone?: { current: Zone } }).Zone?.current;
    if (zone) this.zone = zone;
  }

  override runInAsyncScope<This>(
    method: (this: This, now: number) => void,
    self: This,
    now: number,
  ): void {
    const { zone } = this;
    super.runInAsyncScope(zone ? () => zone.run(method, self, [now]) : method, self, now);
  }
}
