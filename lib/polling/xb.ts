/** `Xb` and `createXb`: the public face of a `PollerRegistry`. */
import { callable, idOf, refuse, type Rules } from '../options/rules.js';
import { CLASSIC_DEFAULTS, groupOrNone, refuseAmbiguous, TIMING_RULES } from '../options/timing.js';
import type { Timing } from '../options/timing.js';
import type { Registry, Settings } from '../types.js';
import { POLLER_RULES } from './poller-options.js';
import { PollerRegistry } from './poller-registry.js';
import type { Poller } from './poller.js';

const UPDATE_RULES: Rules<Timing & { group: string | null }> = {
  ...TIMING_RULES,
  group: groupOrNone,
};

const insides = new WeakMap<object, PollerRegistry>();

/** Makes a registry of pollers that shares nothing with `Xb` or any other. */
export function createXb(settings?: Settings): Registry {
  const registry = new PollerRegistry();
  registry.init(settings);

  function find(id: string | undefined): Poller | undefined {
    return registry.byId.get(idOf(id!));
  }

  /** Makes a method that acts on one poller, and tells whether its id was live. */
  function byId(act: (poller: Poller) => void): (id: string | undefined) => boolean {
    return (id) => {
      const poller = find(id);
      if (poller) act(poller);
      return !!poller;
    };
  }

  const xb: Registry = {
    init: (changes) => registry.init(changes),
    do: (callback, options) =>
      registry.start(
        callable(callback, 'callback'),
        options === undefined ? options : registry.check(options, POLLER_RULES),
        CLASSIC_DEFAULTS,
      ),
    kill: (id) => registry.kill(idOf(id)),
    reset: byId((poller) => poller.reset()),
    wake: byId((poller) => poller.wake()),
    update(id, options) {
      const { unit: _unit, group, ...timing } = registry.check(options, UPDATE_RULES);
      const poller = find(id);
      refuseAmbiguous(options, poller?.options.unit, registry.settings.given.unit);
      poller?.update(timing, group);
      return !!poller;
    },
    pause: byId((poller) => poller.setPaused(true)),
    resume: byId((poller) => poller.setPaused(false)),
    pauseAll: () => registry.setAllPaused('pauseAll', true),
    resumeAll: () => registry.setAllPaused('pauseAll', false),
    killAll: () => registry.killAll(),
    idle: () => registry.gate.idle(),
    close: (options) => registry.close(options),
    inspect: (id) => find(id)?.snapshot(),
    list: () => Array.from(registry.byId.values(), (poller) => poller.snapshot()),
  };
  insides.set(xb, registry);
  return xb;
}

/** The registry that a whole program shares. */
export const Xb: Registry = /* @__PURE__ */ createXb();

/**
 * The rule for an option that is a registry. In a bundle, `require('xb')` has it as its `default`.
 * @internal
 */
export function registryOf(xb: unknown, name: string): PollerRegistry {
  const given = Object(xb) as { default: object };
  return (
    insides.get(given) ??
    insides.get(given.default) ??
    refuse(name, xb, 'Xb or a result of createXb')
  );
}

/**
 * For what polls in the registry that its option `xb` names, whose unit its other options are in.
 * @internal
 */
export function registryIn(options: unknown): PollerRegistry {
  const { xb = Xb } = Object(options) as { xb?: unknown };
  return registryOf(xb, 'xb');
}
