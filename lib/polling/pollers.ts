import { check, number, refuse, type Rules } from '../options/rules.js';
import { checkTiming, POLL_RULES, TIMING_RULES, type PollSettings } from '../options/settings.js';
import { after } from '../timers/timer.js';
import type { Callback, OnCall } from '../types.js';
import { Gate, LIMIT_RULES, NO_LIMITS, type Limits } from './gate.js';
import { groupLimits, Groups, type LimitsOf } from './groups.js';
import { Poller, type PollerRegistry } from './poller.js';
import { RegistrySettings, type PollerOptions } from './settings.js';

const INIT_RULES: Rules<PollSettings & Limits & { groups: LimitsOf }> = {
  ...POLL_RULES,
  ...LIMIT_RULES,
  groups: groupLimits,
};

export const CLOSE_RULES = {
  deadline: /* @__PURE__ */ number('0 or more', (n) => n >= 0),
  unit: TIMING_RULES.unit,
};

/** Counts across registries, so that one's id means nothing to another. */
let issuedIds = 0;

/** The inside of a registry: its pollers by id, their settings and their gates. */
export class Pollers implements PollerRegistry {
  readonly byId = new Map<string, Poller>();
  readonly gate = new Gate();
  readonly groups = new Groups(this.gate);
  readonly settings = new RegistrySettings();
  onCall: OnCall | undefined;
  closing: Promise<void> | undefined;
  killedInCall = new WeakSet<Poller>();
  #limits = NO_LIMITS;
  readonly #paused = new Set<Poller>();
  /** All pollers are paused while any reason stands, so that none undoes another. */
  readonly #reasonsToPause = new Set<unknown>();

  init(changes: unknown): void {
    const { concurrency, rate, groups, onCall, ...settings } = checkTiming(changes, INIT_RULES);
    // This comes first, since it may yet throw.
    if (groups) this.groups.setLimits(groups);
    this.#limits = {
      concurrency: concurrency ?? this.#limits.concurrency,
      rate: rate ?? this.#limits.rate,
    };
    this.gate.setLimits(this.#limits);
    if (onCall) this.onCall = onCall;
    this.settings.init(settings);
  }

  /** Returns the id. Nothing starts if the `signal` option is aborted already. */
  start(callback: Callback, options: PollerOptions | undefined, defaults: PollSettings): string {
    let id = options?.id;
    if (id && this.byId.has(id)) refuse('id', id, 'unique', RangeError);
    while (!id || this.byId.has(id)) id = `xb${++issuedIds}`;
    if (!options?.signal?.aborted) {
      const group = options?.group ? this.groups.join(options.group) : undefined;
      const poller = new Poller(
        id,
        callback,
        this.settings.forPoller(defaults, options, group),
        this,
      );
      this.byId.set(id, poller);
      poller.start(options?.start);
    }
    return id;
  }

  remove(poller: Poller): void {
    this.byId.delete(poller.id);
    this.#paused.delete(poller);
    this.settings.release(poller.settings);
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
    poller.syncPause();
  }

  setAllPaused(reason: unknown, paused: boolean): void {
    this.#reasonsToPause[paused ? 'add' : 'delete'](reason);
    for (const poller of this.byId.values()) poller.syncPause();
  }

  /** Several at once end together, by the earliest deadline. */
  async close(options: unknown): Promise<void> {
    const { deadline = Infinity } = this.settings.inMs(check(options, CLOSE_RULES));
    // Even with no deadline it holds the process, which a killed or unref'd call does not.
    const timer = after(deadline, () => this.#abortCalls());
    await (this.closing ??= this.#killWhenIdle());
    timer.clear();
  }

  async #killWhenIdle(): Promise<void> {
    this.setAllPaused('close', true);
    await this.gate.idle();
    this.killAll();
    // Abort listeners may have started pollers.
    this.killAll();
    this.closing = undefined;
    this.setAllPaused('close', false);
  }

  #abortCalls(): void {
    for (const poller of Array.from(this.byId.values())) poller.abandon();
    // Calls that were killed earlier may hang too, and would keep their slots for good.
    this.killedInCall = new WeakSet();
    this.groups.releaseAll();
    this.gate.releaseAll();
  }
}
