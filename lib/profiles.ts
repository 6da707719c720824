import type { Home, Profile } from './poller.js';
import { CLASSIC_DEFAULTS, inMs, mergeInto, type PollSettings } from './settings.js';

/** Completes the settings that a user gave a registry, and puts them in milliseconds. */
export type Defaults = (given: Partial<PollSettings>) => PollSettings;

/** The classic defaults are settings like any other: after `init({ unit: 's' })`, min is 2 s. */
export const classic: Defaults = (given) => inMs(mergeInto({ ...CLASSIC_DEFAULTS }, given));

/**
 * Decides the settings of a registry's pollers. Those without options share a base profile, which
 * `init` changes in place. Those with options get an object that inherits from it, so they follow
 * `init` in all that they did not set.
 */
export class Profiles {
  readonly #home: Home;
  readonly #bases = new Map<Defaults, Profile>();
  readonly #given: Partial<PollSettings> = {};
  /** Pollers started in a row with equal options share a profile. */
  #recent: Profile | undefined;

  constructor(home: Home) {
    this.#home = home;
  }

  init(settings: Partial<PollSettings>): void {
    mergeInto(this.#given, settings);
    this.#bases.forEach((base, defaults) => Object.assign(base, defaults(this.#given)));
  }

  get(defaults: Defaults, options?: Partial<Profile & { id: string }>): Profile {
    let base = this.#bases.get(defaults);
    if (!base) this.#bases.set(defaults, (base = { ...defaults(this.#given), home: this.#home }));
    if (!options) return base;

    let { id: _id, ...own } = inMs(options, this.#given.unit);
    if ((own.min ?? own.max ?? own.factor ?? own.jitter) !== undefined) {
      // A poller with timing of its own keeps all of its curve, whatever `init` does later.
      const { min, max, factor, jitter } = base;
      own = mergeInto<Partial<Profile>>({ min, max, factor, jitter }, own);
    }
    const recent = this.#recent!;
    const names = Object.keys(recent ?? {}) as (keyof Profile)[];
    const isAlike =
      base.isPrototypeOf(recent) &&
      names.length === Object.keys(own).length &&
      names.every((name) => recent[name] === own[name]);
    return isAlike ? recent : (this.#recent = Object.assign(Object.create(base) as Profile, own));
  }

  /** Lets go of a killed poller's signal and error handler. */
  release(profile: Profile): void {
    if (profile === this.#recent) this.#recent = undefined;
  }
}
