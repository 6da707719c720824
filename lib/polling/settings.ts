import { abortSignal, text, type Rules } from '../options/rules.js';
import { CLASSIC_DEFAULTS, DURATIONS, inMs, POLL_RULES, resolve } from '../options/settings.js';
import { startOrSnapshot, type PollSettings, type Timing } from '../options/settings.js';
import type { Snapshot } from '../types.js';
import type { Group } from './group.js';

/** The options of `do`, once checked. */
export interface DoOptions extends PollSettings {
  id: string;
  group: string;
  signal: AbortSignal;
}

export const POLLER_RULES: Rules<DoOptions> = {
  ...POLL_RULES,
  start: startOrSnapshot,
  id: text,
  group: text,
  signal: abortSignal,
};

export type State = Snapshot['state'] | 'killed';

/** For what xb builds on pollers. It is told of each new state, due time or hold, and must not throw. */
export type OnTransition = (state: State) => void;

export type PollerOptions = Partial<DoOptions & { onTransition: OnTransition }>;

export interface PollerSettings extends PollSettings {
  group?: Group | undefined;
  signal?: AbortSignal;
  onTransition?: OnTransition;
}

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
  /** The unit of the default min and max of `do`. The first unit or bound that `init` gets fixes it. */
  #unitOfDefaults: number | undefined;
  /** One shared object for each set of defaults: `do` and `pollUrl` have different ones. */
  readonly #shared = new Map<PollSettings, PollSettings>();
  #latest: PollerSettings | undefined;

  init(changes: Partial<PollSettings>): void {
    const { unit, min, max } = changes;
    // After `init({ min: 1 })`, a lone `init({ unit: 's' })` says that the 1 was a second.
    if (unit && !this.#given.unit && !DURATIONS.some((name) => name in changes)) {
      this.#given = inMs(this.#given, (this.#unitOfDefaults = unit));
    }
    if (unit ?? min ?? max) this.#unitOfDefaults ??= unit ?? 1;
    this.#given = resolve(this.#given, this.inMs(changes));
    this.#shared.forEach((shared, defaults) => Object.assign(shared, this.#over(defaults)));
  }

  /** Converts durations that have no unit beside them by the registry's. */
  inMs<T extends Partial<PollSettings & { deadline: number }>>(given: T): T {
    return inMs(given, this.#given.unit);
  }

  forPoller(defaults: PollSettings, options?: PollerOptions, group?: Group): PollerSettings {
    let shared = this.#shared.get(defaults);
    if (!shared) this.#shared.set(defaults, (shared = this.#over(defaults)));
    if (!options) return shared;

    const { id: _id, group: _name, start: _start, ...own } = this.inMs(options);
    // With no min given anywhere, `{ unit: 's', max: 30 }` starts at 2 s, as it does in `init`.
    const usesDefaultMin = defaults === CLASSIC_DEFAULTS && !this.#given.min && own.max && own.unit;
    const inherited = usesDefaultMin ? { ...shared, min: defaults.min * own.unit! } : shared;
    return this.#inherit(shared, Object.assign(withCurve(inherited, own), group && { group }));
  }

  /** The settings that a poller has after `update`. */
  updated(settings: PollerSettings, timing: Partial<Timing>): PollerSettings {
    const changes = withCurve(settings, this.inMs(timing));
    const shared = Object.getPrototypeOf(settings) as PollSettings;
    // A poller that was given no options has the shared object itself.
    if (shared === Object.prototype) return this.#inherit(settings, changes);
    return this.#inherit(shared, { ...settings, ...changes });
  }

  /** Lets go of a killed poller's signal and handlers. */
  release(settings: PollerSettings): void {
    if (settings === this.#latest) this.#latest = undefined;
  }

  /** Pollers are often started in a loop. Sharing one object saves a fifth of their memory. */
  #inherit(shared: PollSettings, own: Partial<PollerSettings>): PollerSettings {
    if (!this.#latest || !consistsOf(this.#latest, shared, own)) {
      this.#latest = Object.assign(Object.create(shared) as PollerSettings, own);
    }
    return this.#latest;
  }

  #over(defaults: PollSettings): PollSettings {
    const unit = defaults === CLASSIC_DEFAULTS ? this.#unitOfDefaults : 1;
    return resolve(inMs(defaults, unit), this.#given);
  }
}

/** A poller with any timing of its own keeps its whole curve, whatever `init` does later. */
function withCurve<T extends Partial<Timing>>({ min, max, factor, jitter }: Timing, own: T): T {
  const hasCurve = (own.min ?? own.max ?? own.factor ?? own.jitter) !== undefined;
  return hasCurve ? resolve({ min, max, factor, jitter }, own) : own;
}

function consistsOf(
  settings: PollerSettings,
  shared: PollSettings,
  own: Partial<PollerSettings>,
): boolean {
  const names = Object.keys(settings) as (keyof PollerSettings)[];
  return (
    Object.getPrototypeOf(settings) === shared &&
    names.length === Object.keys(own).length &&
    names.every((name) => settings[name] === own[name])
  );
}
