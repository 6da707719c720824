import { callable, idOf, refuse } from '../options/rules.js';
import { checkTiming, CLASSIC_DEFAULTS, TIMING_RULES } from '../options/settings.js';
import type { Registry, Settings } from '../types.js';
import type { Poller } from './poller.js';
import { Pollers } from './pollers.js';
import { POLLER_RULES } from './settings.js';

/** `_pollers` is no part of the public type. It is how the optional entry points get inside. */
type OpenRegistry = Registry & { _pollers: Pollers };

/** Makes a registry of pollers that shares nothing with `Xb` or any other. */
export function createXb(settings?: Settings): Registry {
  const pollers = new Pollers();
  pollers.init(settings);

  function find(id: string | undefined): Poller | undefined {
    return pollers.byId.get(idOf(id!));
  }

  /** Makes a method that acts on one poller, and tells whether its id was live. */
  function byId(act: (poller: Poller) => void): (id: string | undefined) => boolean {
    return (id) => {
      const poller = find(id);
      if (poller) act(poller);
      return !!poller;
    };
  }

  const registry: OpenRegistry = {
    init: (changes) => pollers.init(changes),
    do: (callback, options) =>
      pollers.start(
        callable(callback, 'callback'),
        options === undefined ? options : checkTiming(options, POLLER_RULES),
        CLASSIC_DEFAULTS,
      ),
    kill: byId((poller) => poller.kill()),
    reset: byId((poller) => poller.reset()),
    wake: byId((poller) => poller.wake()),
    update(id, timing) {
      const checked = checkTiming(timing, TIMING_RULES);
      const poller = find(id);
      if (!poller) return false;
      poller.settings = pollers.settings.updated(poller.settings, checked);
      if (checked.min ?? checked.max) poller.retime();
      return true;
    },
    pause: byId((poller) => pollers.setPaused(poller, true)),
    resume: byId((poller) => pollers.setPaused(poller, false)),
    pauseAll: () => pollers.setAllPaused('pauseAll', true),
    resumeAll: () => pollers.setAllPaused('pauseAll', false),
    killAll: () => pollers.killAll(),
    idle: () => pollers.gate.idle(),
    close: (options) => pollers.close(options),
    inspect: (id) => find(id)?.snapshot(),
    list: () => Array.from(pollers.byId.values(), (poller) => poller.snapshot()),
    _pollers: pollers,
  };
  return registry;
}

/** The registry that a whole program shares. */
export const Xb: Registry = /* @__PURE__ */ createXb();

/**
 * The rule for an option that is a registry.
 * @internal
 */
export function pollersOf(registry: unknown, name: string): Pollers {
  const pollers = (registry as Partial<OpenRegistry> | undefined)?._pollers;
  return pollers ?? refuse(name, registry, 'Xb or a result of createXb');
}
