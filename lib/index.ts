export { createXb, Xb as default } from './polling/registry.js';
export { GiveUpError } from './retry/give-up-error.js';
export { makeBackoffMachine } from './retry/machine.js';
export { retry, until } from './retry/retry.js';
export type {
  Attempt,
  Backoff,
  BackoffMachine,
  Callback,
  CallReport,
  Limits,
  MachineOptions,
  Options,
  PolledValue,
  Registry,
  RetryOptions,
  Settings,
  Snapshot,
  TimingOptions,
  ValueBackoff,
  ValueOptions,
  ValueState,
} from './types.js';
export { pollValue } from './value/index.js';
