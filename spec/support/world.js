import { expect } from 'chai';
import { createXb } from '../../lib/index.js';
import { hang } from './clocks.js';
import { Model } from './model.js';

/** Applies operations to a registry and to the model alike, and compares the two. */
export class World {
  controller = new AbortController();
  backoffs = new Map();
  /** What went wrong inside a callback, where xb would catch a throw. */
  violations = [];
  idlers = 0;
  counts = { calls: 0, registryReports: 0, failures: 0, errors: 0 };
  xb = createXb({
    onCall: () => this.counts.registryReports++,
    onError: () => this.counts.errors++,
  });

  constructor(clock) {
    this.clock = clock;
    this.model = new Model(clock);
  }

  apply([name, ...args]) {
    const { xb, model } = this;
    const poller = model.pollers.get(args[0]);
    if (name in this) return this[name](...args);
    if (name.startsWith('backoff.')) return this.useBackoff(name.slice(8), ...args);
    if (!args.length || poller) model[name](poller, args[1]);
    return expect(xb[name](...args)).to.equal(args.length ? !!poller : undefined);
  }

  useBackoff(method, key, ms) {
    const [poller, backoff, call] = this.backoffs.get(key) ?? [];
    if (!poller) return;
    this.model[method === 'wake' && poller.call ? 'ownWake' : method.replace('Ms', '')](
      poller,
      ms,
      call,
    );
    backoff[method](ms);
  }

  limit(limits) {
    this.model.registry.set(limits, this.clock.now);
    this.xb.init(limits);
  }

  limitGroups(byName) {
    for (const name in byName) this.model.groups[name].set(byName[name], this.clock.now);
    this.xb.init({ groups: (name) => byName[name] });
  }

  pauseAndResume(key, times) {
    while (times--) for (const method of ['pause', 'resume']) this.apply([method, key]);
  }

  abort() {
    for (const poller of this.model.pollers.values()) if (poller.signal) this.model.kill(poller);
    this.controller.abort();
    this.controller = new AbortController();
  }

  idle() {
    this.idlers++;
    void this.xb.idle().then(() => this.idlers--);
  }

  close(deadline) {
    this.model.close(deadline);
    void this.xb.close({ deadline }).then(() => this.guard(() => this.model.closed()));
  }

  do(key, options, script) {
    const { xb, model } = this;
    if (model.pollers.has(key)) return expect(() => xb.do(hang, { id: key })).to.throw(RangeError);
    const poller = model.do(key, options);
    const onCall = (report) => {
      this.counts.failures += report.failed;
      this.guard(() => model.reported(poller, report));
    };
    const signal = options.signal ? this.controller.signal : undefined;
    const callback = (backoff) => this.call(poller, backoff, script[poller.count % script.length]);
    return xb.do(callback, { ...options, id: key, signal, onCall });
  }

  call(poller, backoff, { ending, after, inside }) {
    let call = {};
    this.counts.calls++;
    this.guard(() => {
      call = this.model.started(poller, backoff.attempt);
      this.backoffs.set(poller.id, [poller, backoff, call]);
      for (const each of inside) this.apply(each);
    });
    const failed = /throw|reject|fail/.test(ending);
    const [error, value] = failed ? [new Error('scripted')] : [undefined, after];
    const end = () => {
      call.outcome = { failed, error, value };
      if (failed) throw error;
      return value;
    };
    if (ending === 'hang') return hang();
    if (ending === 'return' || ending === 'throw') return end();
    if (!ending.endsWith('late')) return Promise.resolve().then(end);
    return new Promise((resolve) => this.clock.setTimeout(resolve, after)).then(end);
  }

  guard(action) {
    try {
      action();
    } catch (error) {
      this.violations.push(error);
    }
  }

  async tick(ms) {
    const { xb, model, counts } = this;
    await this.clock.tick(ms);
    if (this.violations.length) throw this.violations[0];
    model.check();
    expect(
      [...model.calls].filter(({ outcome }) => outcome),
      'unreported calls',
    ).to.eql([]);
    expect(counts.registryReports, "the registry's reports").to.equal(
      counts.calls - model.calls.size,
    );
    expect(counts.errors, 'errors').to.equal(counts.failures);
    if (!model.registry.calls.size) {
      expect([this.idlers, model.closingBy], 'idle or close is pending').to.eql([0, undefined]);
    }
    expect(xb.list().map(({ id }) => id)).to.eql([...model.pollers.keys()]);
    for (const poller of model.pollers.values()) {
      const { state, calls, group, dueInMs } = xb.inspect(poller.id);
      const expected = poller.call ? 'running' : model.isPaused(poller) ? 'paused' : 'waiting';
      expect([state.replace('queued', 'waiting'), calls, group]).to.eql([
        expected,
        poller.count,
        poller.group,
      ]);
      if (!poller.call) model.checkWait(poller, dueInMs, 'dueInMs');
    }
  }
}
