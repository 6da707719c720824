/** The rules for the options of a fleet and of its pollers. */
import type { ConnectionOptions } from 'bullmq';
import { refuse, type Rule, type Rules } from '../options/rules.js';
import { groupOrNone, NETWORK_DEFAULTS, POLL_RULES, startOrSnapshot } from '../options/timing.js';
import {
  TIMING_RULES,
  type PollOptions,
  type PollSettings,
  type Timing,
} from '../options/timing.js';
import { groupLimits } from '../polling/groups.js';
import type { Start } from '../schedule/schedule.js';
import { checkData } from './data.js';
import type { Changes } from './entry.js';
import { checkConnection } from './bullmq-options.js';

type RateOf = (group: string) => number;

export const DEFAULTS: PollSettings = { ...NETWORK_DEFAULTS, start: 'spread' };

/** What a function gives can only be checked when it is asked. */
const groupRates: Rule<RateOf> = (value, name) => {
  const limitsOf = groupLimits(value, name);
  const rateOf: RateOf = (group) => {
    const { concurrency, rate } = limitsOf(group);
    const accepted = "left out: a fleet's groups have only a rate";
    return concurrency < Infinity ? refuse(`${name}.concurrency`, concurrency, accepted) : rate;
  };
  if (typeof value !== 'function') rateOf('');
  return rateOf;
};

const { unref: _unref, ...SHARED_RULES } = POLL_RULES;

export const FLEET_RULES: Rules<
  Omit<PollOptions, 'unref'> & { connection: ConnectionOptions; groups: RateOf }
> = { ...SHARED_RULES, connection: checkConnection, groups: groupRates };

export const DO_RULES: Rules<Timing & { start: Start; group: string | null }> = {
  ...TIMING_RULES,
  start: startOrSnapshot,
  group: groupOrNone,
};

export const UPDATE_RULES: Rules<Changes> = {
  ...TIMING_RULES,
  data: checkData,
  group: groupOrNone,
};
