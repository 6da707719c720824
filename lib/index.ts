export { createXb, Xb as default } from './polling/xb.js';
export { GiveUpError } from './retry/give-up-error.js';
export { makeBackoffMachine } from './retry/machine.js';
export { retry, until } from './retry/retry.js';
export type {
  Attempt,
  Backoff,
  BackoffMachine,
  Callback,
  CallReport,
  Changes,
  Duration,
  Limits,
  MachineOptions,
  Options,
  Registry,
  RetryOptions,
  Settings,
  Snapshot,
  TimingOptions,
} from './types.js';
export { pollValue } from './value/poll-value.js';
export type {
  PolledValue,
  ValueBackoff,
  ValueOptions,
  ValuesByKey,
  ValueState,
} from './value/types.js';
export { valuesByKey } from './value/values-by-key.js';
