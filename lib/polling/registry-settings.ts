import { CLASSIC_DEFAULTS, DURATIONS, isBare, resolve } from '../options/timing.js';
import type { PollOptions, PollSettings } from '../options/timing.js';
import type { Curve } from '../schedule/curve.js';

/** What `init` was given, laid over each set of defaults: `do` and `pollUrl` have different ones. */
export class RegistrySettings {
  /** What `init` was given so far, in milliseconds. */
  given: Partial<PollOptions> = {};
  /** Which of those durations were written as bare numbers. */
  readonly #isBare: Partial<Record<keyof PollOptions, boolean>> = {};
  /** The unit of the default min and max of `do`. The first unit or bound that `init` gets fixes it. */
  #unitOfDefaults: number | undefined;
  /** `init` changes these in place, which is how running pollers follow it. */
  readonly #byDefaults = new Map<PollSettings, PollSettings>();

  /** `written` is what the user gave, and `changes` the same once checked. */
  init(changes: Partial<PollOptions>, written: unknown): void {
    const { unit, min, max } = changes;
    const durations = DURATIONS.filter((name) => name in changes);
    for (const name of durations) this.#isBare[name] = isBare((written as PollOptions)[name]);
    // In the classic API, `init({ min: 1 })` and then `init({ unit: 's' })` means a second.
    if (unit && !this.given.unit && !durations.length) {
      for (const name of DURATIONS) if (this.#isBare[name]) this.given[name]! *= unit;
      this.#unitOfDefaults = unit;
    }
    if (unit ?? min ?? max) this.#unitOfDefaults ??= unit ?? 1;
    this.given = resolve(this.given, changes);
    this.#byDefaults.forEach((settings, defaults) =>
      Object.assign(settings, this.#resolve(defaults)),
    );
  }

  over(defaults: PollSettings): PollSettings {
    if (!this.#byDefaults.has(defaults)) this.#byDefaults.set(defaults, this.#resolve(defaults));
    return this.#byDefaults.get(defaults)!;
  }

  /** What a new poller's curve starts from. With no min anywhere, `{ unit: 's', max: 30 }` starts at 2 s. */
  curveFor(defaults: PollSettings, { unit, max }: Partial<PollOptions>): Curve {
    const hasDefaultMin = defaults === CLASSIC_DEFAULTS && !this.given.min;
    const curve = this.over(defaults);
    return hasDefaultMin && unit && max ? { ...curve, min: defaults.min * unit } : curve;
  }

  #resolve(defaults: PollSettings): PollSettings {
    const unit = (defaults === CLASSIC_DEFAULTS && this.#unitOfDefaults) || 1;
    const bounds = { min: defaults.min * unit, defaultMax: defaults.defaultMax * unit };
    return resolve({ ...defaults, ...bounds }, this.given);
  }
}
