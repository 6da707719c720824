import { count, refuse, type Rules } from '../options/rules.js';
import { checkTiming, POLL_RULES, type PollSettings } from '../options/settings.js';
import type { Callback } from '../types.js';
import { Gate, type Limits } from './gate.js';
import { Poller, type PollerRegistry } from './poller.js';
import { RegistrySettings, type PollerOptions } from './settings.js';

const INIT_RULES: Rules<PollSettings & Limits> = { ...POLL_RULES, concurrency: count };

/** Counts across registries, so that one's id means nothing to another. */
let issuedIds = 0;

/** The inside of a registry: its pollers by id, their settings and their gate. */
export class Pollers implements PollerRegistry {
  readonly byId = new Map<string, Poller>();
  readonly gate = new Gate();
  readonly #settings = new RegistrySettings();
  readonly #paused = new Set<Poller>();
  /** All pollers are paused while any reason stands, so that none undoes another. */
  readonly #reasonsToPause = new Set<unknown>();

  init(changes: unknown): void {
    const { concurrency, ...settings } = checkTiming(changes, INIT_RULES);
    this.#settings.init(settings);
    if (concurrency) this.gate.setLimits({ concurrency });
  }

  /** Returns the id. Nothing starts if the `signal` option is aborted already. */
  start(callback: Callback, options: PollerOptions | undefined, defaults: PollSettings): string {
    let id = options?.id;
    if (id && this.byId.has(id)) refuse('id', id, 'unique', RangeError);
    while (!id || this.byId.has(id)) id = `xb${++issuedIds}`;
    if (!options?.signal?.aborted) {
      const settings = this.#settings.forPoller(defaults, options);
      this.byId.set(id, new Poller(id, callback, settings, this));
    }
    return id;
  }

  remove(poller: Poller): void {
    this.byId.delete(poller.id);
    this.#paused.delete(poller);
    this.#settings.release(poller.settings);
  }

  killAll(): void {
    // This goes over a copy, since abort listeners may start pollers.
    for (const poller of Array.from(this.byId.values())) poller.kill();
  }

  isPaused(poller: Poller): boolean {
    return this.#reasonsToPause.size > 0 || (this.#paused.size > 0 && this.#paused.has(poller));
  }

  setPaused(poller: Poller, paused: boolean): void {
    this.#paused[paused ? 'add' : 'delete'](poller);
    poller.followPause();
  }

  setAllPaused(reason: unknown, paused: boolean): void {
    this.#reasonsToPause[paused ? 'add' : 'delete'](reason);
    for (const poller of this.byId.values()) poller.followPause();
  }
}
