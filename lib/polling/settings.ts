import { abortSignal, text, type Rules } from '../options/rules.js';
import { CLASSIC_DEFAULTS, DURATIONS, inMs, POLL_RULES, resolve } from '../options/settings.js';
import type { PollSettings } from '../options/settings.js';

export interface PollerSettings extends PollSettings {
  signal?: AbortSignal;
}

/** The options of `do`, once checked. */
export type PollerOptions = Partial<PollerSettings & { id: string }>;

export const POLLER_RULES: Rules<PollerSettings & { id: string }> = {
  ...POLL_RULES,
  id: text,
  signal: abortSignal,
};

/**
 * A registry's settings, and from them those of each poller.
 *
 *     defaults ◄── what init was given ◄── a poller's own options
 *     └────── a shared object ───────┘     └ an object that inherits from it ┘
 *
 * `init` changes the shared object in place, so pollers follow it in all that they did not set.
 */
export class RegistrySettings {
  /** What `init` was given so far, in milliseconds. */
  #given: Partial<PollSettings> = {};
  /** The unit of the classic 2 and 1000, which is fixed when `init` first gets a unit or a bound. */
  #classicUnit: number | undefined;
  /** One shared object for each set of defaults: `do` and `pollUrl` have different ones. */
  readonly #shared = new Map<PollSettings, PollSettings>();
  #latest: PollerSettings | undefined;

  init(changes: Partial<PollSettings>): void {
    const { unit, min, max } = changes;
    // A first unit that comes without a duration is meant for the numbers given before.
    if (unit && !this.#given.unit && !DURATIONS.some((name) => name in changes)) {
      this.#given = inMs(this.#given, (this.#classicUnit = unit));
    }
    if (unit ?? min ?? max) this.#classicUnit ??= unit ?? 1;
    this.#given = resolve(this.#given, this.inMs(changes));
    this.#shared.forEach((shared, defaults) => Object.assign(shared, this.#over(defaults)));
  }

  /** Converts durations that have no unit beside them by the registry's. */
  inMs<T extends Partial<PollSettings & { deadline: number }>>(given: T): T {
    return inMs(given, this.#given.unit);
  }

  forPoller(defaults: PollSettings, options?: PollerOptions): PollerSettings {
    let shared = this.#shared.get(defaults);
    if (!shared) this.#shared.set(defaults, (shared = this.#over(defaults)));
    if (!options) return shared;

    let { id: _id, ...own } = this.inMs(options);
    if ((own.min ?? own.max ?? own.factor ?? own.jitter) !== undefined) {
      // A poller with timing of its own keeps its whole curve, whatever `init` does later.
      let { min, max, factor, jitter } = shared;
      // As in `init`, the classic min is read in the unit that comes with max.
      if (defaults === CLASSIC_DEFAULTS && !this.#given.min && own.max && own.unit) {
        min = defaults.min * own.unit;
      }
      own = resolve({ min, max, factor, jitter }, own);
    }
    // Pollers are often started in a loop. Sharing one object saves a fifth of their memory.
    if (!this.#latest || !consistsOf(this.#latest, shared, own)) {
      this.#latest = Object.assign(Object.create(shared) as PollerSettings, own);
    }
    return this.#latest;
  }

  /** Lets go of a killed poller's signal and handlers. */
  release(settings: PollerSettings): void {
    if (settings === this.#latest) this.#latest = undefined;
  }

  #over(defaults: PollSettings): PollSettings {
    const unit = defaults === CLASSIC_DEFAULTS ? this.#classicUnit : 1;
    return resolve(inMs(defaults, unit), this.#given);
  }
}

function consistsOf(settings: PollerSettings, shared: PollSettings, own: PollerOptions): boolean {
  const names = Object.keys(settings) as (keyof PollerSettings)[];
  return (
    Object.getPrototypeOf(settings) === shared &&
    names.length === Object.keys(own).length &&
    names.every((name) => settings[name] === own[name])
  );
}
