import { expect } from 'chai';

/** A call may take a timer turn to start, and another where it waits behind a wake. */
const TURNS_MS = 2;

/**
 * The rules of polling, stated plainly and with no timers. It is told of every operation and every
 * call, and throws when a call comes that should not, or one that should does not.
 */
export class Model {
  pollers = new Map();
  /** Calls that hold a slot, those of killed pollers too. */
  calls = new Set();
  pausedAll = false;
  limit = Infinity;
  /** When a due poller last had a reason not to run. */
  blockedAt = -Infinity;

  constructor(clock) {
    this.clock = clock;
  }

  get now() {
    return this.clock.now;
  }

  do(id, options) {
    const poller = {
      id,
      ...options,
      delay: 0,
      attempt: 0,
      count: 0,
      heldUntil: 0,
      freedAt: 0,
      passed: 0,
    };
    this.pollers.set(id, poller);
    if (options.start === 'wait') this.backOff(poller);
    else this.dueIn(poller, 0, options.start === 'now' ? 0 : options.min);
    return poller;
  }

  dueIn(poller, earliest, latest) {
    Object.assign(poller, { earliest: this.now + earliest, latest: this.now + latest });
  }

  window({ min, max, jitter }, delay) {
    const low = Math.max(min, delay * (1 - jitter));
    return [low, Math.min(max, low + jitter * delay)].map(Math.ceil);
  }

  backOff(poller) {
    poller.delay = poller.delay ? Math.min(poller.delay * poller.factor, poller.max) : poller.min;
    this.dueIn(poller, ...this.window(poller, poller.delay));
  }

  reset(poller) {
    poller.attempt = 0;
    poller.delay = poller.call || !poller.delay ? 0 : poller.min;
    const [earliest, latest] = this.window(poller, poller.min);
    poller.earliest = Math.min(poller.earliest, this.now + earliest);
    poller.latest = Math.min(poller.latest, this.now + latest);
  }

  wake(poller) {
    if (!poller.woken) this.dueIn(poller, 0, 0);
    // A free slot may be kept for it until the next timer turn.
    if (!poller.woken && !poller.call && this.limit < Infinity) this.blockedAt = this.now;
    Object.assign(poller, { woken: true, delay: 0, attempt: 0, passed: 0 });
  }

  hold(poller, ms) {
    poller.heldUntil = Math.max(poller.heldUntil, this.now + ms);
    poller.passed = 0;
  }

  pause(poller) {
    poller.paused = true;
  }

  resume(poller) {
    if (poller.paused) Object.assign(poller, { paused: false, freedAt: this.now, passed: 0 });
  }

  kill(poller) {
    if (!poller.killed) this.pollers.delete(poller.id);
    poller.killed = true;
  }

  pauseAll() {
    this.pausedAll = true;
  }

  resumeAll() {
    if (!this.pausedAll) return;
    this.pausedAll = false;
    for (const poller of this.pollers.values())
      Object.assign(poller, { freedAt: this.now, passed: 0 });
  }

  killAll() {
    for (const poller of this.pollers.values()) this.kill(poller);
  }

  setLimit(limit) {
    this.noteFullness();
    this.limit = limit;
  }

  /** Forgets killed calls that have timed out, which nothing announces. */
  noteFullness() {
    for (const call of this.calls) {
      if (!call.poller.killed || call.timesOutAt > this.now) continue;
      this.blockedAt = Math.max(this.blockedAt, call.timesOutAt);
      this.calls.delete(call);
    }
    if (this.calls.size >= this.limit) this.blockedAt = this.now;
  }

  /** The time by which a poller's call must have started, if it had a slot. */
  dueBy(poller) {
    if (poller.call || poller.paused || this.pausedAll) return Infinity;
    const [low, high] = this.window(poller, poller.delay || poller.min);
    const afterHold = poller.heldUntil && poller.heldUntil + (poller.woken ? 0 : high - low);
    return Math.max(poller.latest, afterHold, poller.freedAt) + TURNS_MS;
  }

  started(poller, attempt) {
    this.check();
    expect(poller.killed, 'called after a kill').to.equal(undefined);
    expect(this.dueBy(poller), 'called while running or paused').to.be.below(Infinity);
    expect(this.now, 'called early').to.be.at.least(poller.earliest);
    expect(this.now, 'called during a hold').to.be.at.least(poller.heldUntil);
    expect(this.calls.size, 'called over the limit').to.be.below(this.limit);
    expect(attempt, 'attempt').to.equal(++poller.attempt);
    for (const other of this.pollers.values()) {
      // Each of n pollers ahead in line can be passed once by each of n woken ones.
      if (this.dueBy(other) < this.now) expect(++other.passed, 'starved').to.be.at.most(36);
    }
    const call = { poller, timesOutAt: this.now + (poller.timeout ?? Infinity) };
    Object.assign(poller, { call, woken: false, passed: 0, count: poller.count + 1 });
    this.calls.add(call);
    return call;
  }

  ended(call) {
    const { poller } = call;
    this.noteFullness();
    if (!this.calls.delete(call)) return;
    poller.call = undefined;
    if (poller.woken) this.dueIn(poller, 0, 0);
    else this.backOff(poller);
  }

  check() {
    this.noteFullness();
    for (const poller of this.pollers.values()) {
      const latest = Math.max(this.dueBy(poller), this.blockedAt + TURNS_MS);
      expect(this.now, `a call of ${poller.id} is late or lost`).to.be.at.most(latest);
      expect(this.now, 'a timeout is late').to.be.at.most(poller.call?.timesOutAt ?? Infinity);
    }
  }
}
