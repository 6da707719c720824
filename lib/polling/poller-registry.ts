import { refuse, type Rules } from '../options/rules.js';
import { checkDeadline, checkTiming, POLL_RULES } from '../options/timing.js';
import type { PollOptions, PollSettings } from '../options/timing.js';
import { after } from '../timers/timer.js';
import type { Callback } from '../types.js';
import { Gate, LIMIT_RULES, NO_LIMITS, type Limits } from './gate.js';
import { groupLimits, Groups, type LimitsOf } from './groups.js';
import { NO_OPTIONS, type PollerOptions } from './poller-options.js';
import { Poller } from './poller.js';
import { RegistrySettings } from './registry-settings.js';

const INIT_RULES: Rules<PollOptions & Limits & { groups: LimitsOf }> = {
  ...POLL_RULES,
  ...LIMIT_RULES,
  groups: groupLimits,
};

/** Counts across registries, so that one's id means nothing to another. */
let issuedIds = 0;

/** A value that another tab polls for. It has no poller here, but a kill or a pause must reach it. */
export interface Follower {
  readonly id?: string | undefined;
  kill(): void;
  syncPause?(): void;
}

/** The inside of a registry: its pollers by id, their settings and their gates. */
export class PollerRegistry {
  readonly byId = new Map<string, Poller>();
  readonly followers = new Set<Follower>();
  readonly gate = new Gate();
  readonly groups = new Groups(this.gate);
  readonly settings = new RegistrySettings();
  closing: Promise<number> | undefined;
  /** Killed pollers whose calls still have slots. */
  killedInCall = new WeakSet<Poller>();
  #limits = NO_LIMITS;
  #abortedByClose = 0;
  /** All pollers are paused while any reason stands, so that none undoes another. */
  readonly #reasonsToPause = new Set<unknown>();

  /** Checks options that come with no unit by this registry's. */
  check<T extends Partial<PollOptions>>(options: unknown, rules: Rules<T>): Partial<T> {
    return checkTiming(options, rules, this.settings.given.unit);
  }

  init(options: unknown): void {
    const {
      concurrency = this.#limits.concurrency,
      rate = this.#limits.rate,
      groups,
      ...changes
    } = this.check(options, INIT_RULES);
    // This comes first, since it may yet throw.
    if (groups) this.groups.setLimits(groups);
    this.gate.setLimits((this.#limits = { concurrency, rate }));
    this.settings.init(changes, options);
  }

  /** Makes a poller, which the caller must `start`. */
  add(callback: Callback, options: PollerOptions | undefined, defaults: PollSettings): Poller {
    let { id, group: name, start: _start, ...own } = options ?? NO_OPTIONS;
    const group = name ? this.groups.join(name) : undefined;
    if (id && this.byId.has(id)) {
      group?.removeMember();
      refuse('id', id, 'unique', RangeError);
    }
    while (!id || this.byId.has(id)) id = `xb${++issuedIds}`;
    const poller = new Poller(id, callback, group, this.settings.over(defaults), this);
    if (options) poller.configure(own, this.settings.curveFor(defaults, own));
    this.byId.set(id, poller);
    return poller;
  }

  /** Starts a poller, and returns its id. */
  start(callback: Callback, options: PollerOptions | undefined, defaults: PollSettings): string {
    const poller = this.add(callback, options, defaults);
    poller.start(options?.start);
    return poller.id;
  }

  kill(id: string | undefined): boolean {
    const found = this.byId.get(id!) ?? [...this.followers].find((each) => id && each.id === id);
    found?.kill();
    return !!found;
  }

  killAll(): void {
    // This goes over a copy, since abort listeners may start pollers.
    for (const each of [...this.byId.values(), ...this.followers]) each.kill();
  }

  get isPaused(): boolean {
    return this.#reasonsToPause.size > 0;
  }

  setAllPaused(reason: unknown, paused: boolean): void {
    this.#reasonsToPause[paused ? 'add' : 'delete'](reason);
    for (const each of [...this.byId.values(), ...this.followers]) each.syncPause?.();
  }

  /** Several at once end together, by the earliest deadline. */
  async close(options: unknown): Promise<number> {
    // Even with no deadline the timer holds the process, which a killed or unref'd call does not.
    const timer = after(checkDeadline(options, this.settings.given.unit), () => this.#abortCalls());
    const aborted = await (this.closing ??= this.#killWhenIdle());
    timer.clear();
    return aborted;
  }

  async #killWhenIdle(): Promise<number> {
    this.#abortedByClose = 0;
    this.setAllPaused('close', true);
    await this.gate.idle();
    this.killAll();
    // Abort listeners may have started pollers.
    this.killAll();
    this.groups.forEach((group) => group.close());
    this.closing = undefined;
    this.setAllPaused('close', false);
    return this.#abortedByClose;
  }

  #abortCalls(): void {
    const running = Array.from(this.byId.values()).filter(({ state }) => state === 'running');
    this.#abortedByClose += running.length;
    for (const poller of running) {
      poller.kill();
      poller.abortCall();
    }
    // Calls that were killed earlier may hang too, and would keep their slots for good.
    this.killedInCall = new WeakSet();
    this.groups.forEach((group) => group.releaseAll());
    this.gate.releaseAll();
  }
}
