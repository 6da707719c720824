/** What `require('xb')` gives: the registry itself, as the classic API has it, with the named exports on it. */
import api = require('../index.js');

const xb: api.Registry & typeof api = Object.assign(api.default, api);

declare namespace xb {
  type Attempt = api.Attempt;
  type Backoff = api.Backoff;
  type BackoffMachine = api.BackoffMachine;
  type Callback = api.Callback;
  type CallReport = api.CallReport;
  type Changes = api.Changes;
  type Duration = api.Duration;
  type GiveUpError = api.GiveUpError;
  type Limits = api.Limits;
  type MachineOptions = api.MachineOptions;
  type Options = api.Options;
  type PolledValue<T, Empty = undefined> = api.PolledValue<T, Empty>;
  type Registry = api.Registry;
  type RetryOptions = api.RetryOptions;
  type Settings = api.Settings;
  type Snapshot = api.Snapshot;
  type TimingOptions = api.TimingOptions;
  type ValueBackoff<T, Empty = undefined> = api.ValueBackoff<T, Empty>;
  type ValueOptions<T> = api.ValueOptions<T>;
  type ValuesByKey<Key, Value> = api.ValuesByKey<Key, Value>;
  type ValueState<T, Empty = undefined> = api.ValueState<T, Empty>;
}

export = xb;
