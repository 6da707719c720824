import { Timer } from './timer.js';

interface Zone {
  run(method: (now: number) => void, self: unknown, args: [number]): void;
}

/**
 * A timer that also keeps the zone it was made in. Zones are the async context of zone.js, by
 * which Angular knows when to update a view.
 */
export abstract class ZonedTimer extends Timer {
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
