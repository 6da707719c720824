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
  MachineOptions,
  Options,
  Registry,
  RetryOptions,
  Settings,
  Snapshot,
} from './types.js';
export { pollValue } from './value/index.js';
export type { PolledValue, ValueBackoff, ValueOptions, ValueState } from './value/types.js';
