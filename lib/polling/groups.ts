import { check, type Rule } from '../options/rules.js';
import { LIMIT_RULES, NO_LIMITS, type Gate, type Limits } from './gate.js';
import { Group } from './group.js';

export type LimitsOf = (group: string) => Limits;

/** The rule for the setting `groups`. What a function gives can only be checked when it is asked. */
export const groupLimits: Rule<LimitsOf> = (value, name) => {
  const checked = (given: unknown): Limits => ({
    ...NO_LIMITS,
    ...check(given, LIMIT_RULES, name),
  });
  if (typeof value === 'function') return (group) => checked(value(group));
  const limits = checked(value);
  return () => limits;
};

/** A registry's groups by name. Each exists only while it has a poller, a call or a wait to keep. */
export class Groups {
  readonly #byName = new Map<string, Group>();
  readonly #parent: Gate;
  #limitsOf: LimitsOf = () => NO_LIMITS;

  constructor(parent: Gate) {
    this.#parent = parent;
  }

  /** If the user's function throws or gives a bad limit, nothing changes. */
  setLimits(limitsOf: LimitsOf): void {
    // Some may have had nothing left to remember since a `close`.
    this.forEach((group) => group.rearm());
    const changes = Array.from(this.#byName, ([name, group]) => [group, limitsOf(name)] as const);
    this.#limitsOf = limitsOf;
    for (const [group, limits] of changes) group.setLimits(limits);
  }

  /** Gives the group, with one more member. It throws if the user's function does. */
  join(name: string): Group {
    const existing = this.#byName.get(name);
    const group = existing ?? new Group(name, this.#parent, this.#byName);
    group.addMember();
    if (existing) return group;
    // It is listed before the function is asked, since that may start a poller in it.
    this.#byName.set(name, group);
    try {
      group.setLimits(this.#limitsOf(name));
    } catch (error) {
      group.removeMember();
      throw error;
    }
    return group;
  }

  /** It goes by name, since a killed poller may ask after its group has gone. */
  visit<T>(name: string, act: (group: Group) => T): T {
    const group = this.join(name);
    const result = act(group);
    group.removeMember();
    return result;
  }

  forEach(act: (group: Group) => void): void {
    this.#byName.forEach(act);
  }
}
