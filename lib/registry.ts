import { abortSignal, callable, count, refuse, text, type Rules } from './checks.js';
import { Poller, type Home } from './poller.js';
import { classic, Profiles, type Defaults } from './profiles.js';
import { checkTiming, POLL_RULES, type PollSettings } from './settings.js';
import { Slots } from './slots.js';
import type { Callback, Registry, Settings } from './types.js';

/** @internal */
export interface CheckedOptions extends PollSettings {
  id?: string;
  signal?: AbortSignal;
}

/** @internal */
export const DO_RULES: Rules<CheckedOptions> = { ...POLL_RULES, id: text, signal: abortSignal };
const INIT_RULES: Rules<PollSettings & { concurrency: number }> = {
  ...POLL_RULES,
  concurrency: count,
};

/** @internal What `xb/http` and `xb/browser` need of a registry beyond its public methods. */
export interface Internals {
  start(callback: Callback, options: Partial<CheckedOptions>, defaults: Defaults): string;
  /** The registry is paused while any reason stands, so none undoes another. */
  setPaused: (reason: unknown, paused: boolean) => void;
}

/** Keyed by a method, since a bundler's `require('xb')` gives a copy of the registry's methods. */
const internals = new WeakMap<Registry['idle'], Internals>();

/** @internal */
export function internalsOf(registry: unknown, name: string): Internals {
  const found = internals.get((Object(registry) as Registry).idle);
  return found ?? refuse(name, registry, 'Xb or a result of createXb');
}

let issued = 0;

/** Makes a registry of pollers that shares nothing with `Xb` or any other. */
export function createXb(settings?: Settings): Registry {
  const pollers = new Map<string, Poller>();
  const slots = new Slots();
  const pauses = new Set<unknown>();
  const home: Home = {
    slots,
    pauses,
    forget(poller) {
      pollers.delete(poller.id);
      profiles.release(poller.settings);
    },
  };
  const profiles = new Profiles(home);

  function start(
    callback: Callback,
    options?: Partial<CheckedOptions>,
    defaults: Defaults = classic,
  ): string {
    let id = options?.id;
    if (id && pollers.has(id)) refuse('id', id, 'unique', RangeError);
    // V8 caches decimal strings, which is slow for ones used once. Letters could spell a user's id.
    while (!id || pollers.has(id)) id = `xb${(++issued).toString(8)}`;
    if (!options?.signal?.aborted) {
      pollers.set(id, new Poller(id, callback, profiles.get(defaults, options)));
    }
    return id;
  }

  function setPaused(reason: unknown, paused: boolean): void {
    if (paused) pauses.add(reason);
    else pauses.delete(reason);
    pollers.forEach((poller) => poller.followPauses());
  }

  function byId(act: (poller: Poller) => void): (id: string | undefined) => boolean {
    return (id) => {
      const poller = pollers.get(id!);
      if (poller) act(poller);
      return !!poller;
    };
  }

  const registry: Registry = {
    init(changes) {
      const { concurrency = slots.limit, ...rest } = checkTiming(changes, INIT_RULES);
      profiles.init(rest);
      slots.limit = concurrency;
      slots.serveNextTurn();
    },
    do: (callback, options) =>
      start(
        callable(callback, 'callback'),
        options === undefined ? options : checkTiming(options, DO_RULES),
      ),
    kill: byId((poller) => poller.abort()),
    reset: byId((poller) => poller.reset()),
    wake: byId((poller) => poller.wake()),
    pause: byId((poller) => poller.setPaused(true)),
    resume: byId((poller) => poller.setPaused(false)),
    pauseAll: () => setPaused(registry, true),
    resumeAll: () => setPaused(registry, false),
    // Over a copy, since abort listeners may start pollers.
    killAll: () => [...pollers.values()].forEach((poller) => poller.abort()),
    idle: () => slots.idle(),
    inspect: (id) => pollers.get(id!)?.snapshot(),
    list: () => [...pollers.values()].map((poller) => poller.snapshot()),
  };
  registry.init(settings);
  internals.set(registry.idle, { start, setPaused });
  return registry;
}
