import { expect } from 'chai';

/** How far xb's readings of the clock may be from the model's. */
const READINGS_MS = 0.2;
/** A timer rounds up and runs late, and a call may need a turn for itself, its group and a wake ahead of it. */
export const TURNS_MS = 5;
/** What a rate above 20 may make up for. */
const CATCH_UP_MS = 10;
/** Of 5 pollers, 4 can be ahead of one, and a woken one between each two, in its group's line and in the registry's. */
const MOST_PASSES = 16;

/** The limits of the registry or of one group. */
class Limits {
  concurrency = Infinity;
  rate = Infinity;
  heldUntil = 0;
  /** The calls that have a slot, those of killed pollers too. */
  calls = new Set();
  /** Until when a due poller had a reason not to start. */
  blockedUntil = 0;
  lastStart = -Infinity;
  /** The earliest that the last start may count as. */
  lastTurn = -Infinity;
  /** Once the rate has been high, a pause may pay for what was made up. */
  mostPause = 0;

  set({ concurrency = Infinity, rate = Infinity }, now) {
    this.blockedUntil = Math.max(now, this.heldUntil);
    if (rate !== this.rate) this.lastTurn = -Infinity;
    if (rate > 20 && rate < Infinity) this.mostPause = CATCH_UP_MS;
    Object.assign(this, { concurrency, rate });
  }

  blockedAt(now) {
    if (this.calls.size >= this.concurrency) this.blockedUntil = now;
    const spacing = this.rate < Infinity ? 1000 / this.rate + this.mostPause : 0;
    return Math.max(this.blockedUntil, this.heldUntil, spacing && this.lastStart + spacing);
  }

  start(call, now) {
    const turn = this.lastTurn + 1000 / this.rate;
    expect(this.calls.size, 'called over the concurrency').to.be.below(this.concurrency);
    expect(now + READINGS_MS, 'called over the rate').to.be.at.least(turn);
    expect(now, "called during a group's hold").to.be.at.least(this.heldUntil);
    this.lastTurn = Math.max(turn, now - (this.rate > 20 ? CATCH_UP_MS : 0));
    this.lastStart = now;
    this.calls.add(call);
  }

  end(call, now) {
    this.blockedAt(now);
    this.calls.delete(call);
  }
}

/**
 * The rules of polling, stated plainly and with no timers. It is told of every operation and every
 * call, and throws when a call comes that should not, or one that should does not.
 *
 * A poller's call is due between `earliest` and `latest`, unless a hold puts it off, and then
 * within `width` of the hold's end.
 */
export class Model {
  pollers = new Map();
  /** The calls that have not been reported. */
  calls = new Set();
  registry = new Limits();
  groups = { g: new Limits(), h: new Limits() };
  pausedAll = false;
  /** Its deadline, while the registry is closing. */
  closingBy;

  constructor(clock) {
    this.clock = clock;
  }

  get now() {
    return this.clock.now;
  }

  do(id, options) {
    const { start, group, min } = options;
    const counts = { delay: 0, attempt: 0, count: 0, heldUntil: 0, freedAt: 0, passed: 0 };
    const poller = {
      id,
      ...options,
      ...counts,
      limits: this.limitsOf(group),
      since: this.now,
      width: 0,
    };
    this.pollers.set(id, poller);
    if (start === 'wait') this.backOff(poller);
    else if (start.delayMs) {
      poller.delay = this.clamp(poller, start.delayMs);
      poller.since += Math.min(start.dueInMs - poller.delay, 0);
      this.dueIn(poller, start.dueInMs, start.dueInMs);
    } else this.dueIn(poller, 0, start === 'now' ? 0 : min);
    return poller;
  }

  limitsOf(group) {
    return group ? [this.groups[group], this.registry] : [this.registry];
  }

  /** A running call stays in the group that it began in. */
  move(poller, group) {
    if ((group ?? undefined) === poller.group) return;
    const { since, delay, min, width, limits } = poller;
    // What the old group's hold did to its call is undone, but for the jitter.
    if (limits[0].heldUntil) {
      poller.earliest = Math.min(poller.earliest, since + min - 1);
      poller.latest = Math.max(
        poller.latest,
        since + Math.max(delay, min) + 2,
        this.now + width + 1,
      );
    }
    Object.assign(poller, { group: group ?? undefined, limits: this.limitsOf(group) });
    Object.assign(poller, { freedAt: this.now, passed: 0 });
  }

  clamp({ min, max }, delay) {
    return Math.min(Math.max(delay, min), max);
  }

  window(poller, delay) {
    const low = Math.max(poller.min, this.clamp(poller, delay) * (1 - poller.jitter));
    const high = Math.min(poller.max, low + poller.jitter * this.clamp(poller, delay));
    return [low, high].map(Math.ceil);
  }

  noteWidth(poller) {
    const [low, high] = this.window(poller, poller.delay);
    poller.width = poller.woken ? 0 : Math.max(poller.width, high - low);
  }

  dueIn(poller, earliest, latest) {
    Object.assign(poller, { earliest: this.now + earliest, latest: this.now + latest });
    this.noteWidth(poller);
  }

  backOff(poller) {
    poller.delay = this.clamp(poller, poller.delay * poller.factor);
    this.dueIn(poller, ...this.window(poller, poller.delay));
  }

  reset(poller) {
    poller.attempt = 0;
    poller.delay = poller.call || !poller.delay ? 0 : poller.min;
    const [earliest, latest] = this.window(poller, poller.min);
    poller.earliest = Math.min(poller.earliest, this.now + earliest);
    poller.latest = Math.min(poller.latest, this.now + latest);
    this.noteWidth(poller);
  }

  wake(poller) {
    if (!poller.woken) poller.latest = this.now;
    Object.assign(poller, { woken: true, delay: 0, attempt: 0, passed: 0, width: 0 });
    poller.earliest = Math.min(poller.earliest, this.now);
  }

  /** Until a call has succeeded, its own wake is a reset. */
  ownWake(poller) {
    this.reset(poller);
    poller.call.wakes = true;
  }

  update(poller, { group, ...timing }) {
    if (group !== undefined) this.move(poller, group);
    const hasNewBounds = ['min', 'max'].some(
      (name) => name in timing && timing[name] !== poller[name],
    );
    Object.assign(poller, timing, hasNewBounds && { freedAt: this.now, passed: 0 });
    const { since, min, max } = poller;
    if (hasNewBounds) poller.delay &&= this.clamp(poller, poller.delay);
    this.noteWidth(poller);
    if (poller.woken || !hasNewBounds) return;
    const retimed = (due, from) => Math.min(Math.max(due, poller.delay && from + min), from + max);
    // xb keeps the wait's beginning in whole milliseconds.
    poller.earliest = retimed(poller.earliest, since - 1);
    poller.latest = retimed(poller.latest, since + 1);
  }

  hold(poller, ms) {
    poller.heldUntil = Math.max(poller.heldUntil, this.now + ms);
    poller.passed = 0;
  }

  holdGroup(poller, ms, call) {
    const group = this.groups[call.group];
    if (group) group.heldUntil = Math.max(group.heldUntil, this.now + ms);
    else this.hold(poller, ms);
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
    for (const poller of this.pollers.values()) {
      Object.assign(poller, { freedAt: this.now, passed: 0 });
    }
  }

  killAll() {
    for (const poller of this.pollers.values()) this.kill(poller);
  }

  close(deadline = Infinity) {
    this.closingBy = Math.min(this.closingBy ?? Infinity, this.now + deadline);
  }

  closed() {
    if (this.registry.calls.size) expect(this.now, 'closed early').to.be.at.least(this.closingBy);
    for (const call of this.registry.calls) this.freeSlots(call);
    this.killAll();
    this.closingBy = undefined;
  }

  isPaused(poller) {
    return poller.paused || this.pausedAll || this.closingBy !== undefined;
  }

  /** The earliest and the latest that a poller's call may be due. */
  dueWithin({ earliest, latest, heldUntil, width, limits }) {
    const held = Math.max(heldUntil, limits[0].heldUntil);
    // A hold's end is rounded up to a whole millisecond.
    const afterHold = held && held + 1 + width;
    return [Math.max(earliest, heldUntil) - READINGS_MS, Math.max(latest, afterHold) + READINGS_MS];
  }

  /** The time by which a poller's call must have started, unless a limit is in its way. */
  startBy(poller) {
    if (poller.call || this.isPaused(poller)) return Infinity;
    return Math.max(this.dueWithin(poller)[1], poller.freedAt) + TURNS_MS;
  }

  /** Checks a time that xb gave for the next call, in whole milliseconds from now. */
  checkWait(poller, ms, what) {
    const [earliest, latest] = this.dueWithin(poller).map((time) => time - this.now);
    const held = poller.limits[0].heldUntil - this.now - READINGS_MS;
    expect(ms, what).to.be.within(Math.max(earliest, held), Math.max(Math.ceil(latest), 0));
  }

  started(poller, attempt) {
    const { now } = this;
    this.check();
    expect(poller.killed, 'called after a kill').to.equal(undefined);
    expect(this.startBy(poller), 'called while running, paused or closing').to.be.below(Infinity);
    expect(now, 'called early').to.be.at.least(this.dueWithin(poller)[0]);
    expect(attempt, 'attempt').to.equal(++poller.attempt);
    for (const other of this.pollers.values()) {
      // Waiting for its own group is no starving, unless that group is served meanwhile.
      const [own] = other.limits;
      const competes = poller.limits.includes(own) || own.blockedAt(now) + TURNS_MS < now;
      if (competes && this.startBy(other) < now) other.passed++;
      expect(other.passed, 'starved').to.be.at.most(MOST_PASSES);
    }
    const timesOutAt = now + (poller.timeout ?? Infinity);
    const call = { poller, attempt, startedAt: now, timesOutAt, due: this.dueWithin(poller) };
    Object.assign(call, { group: poller.group, limits: poller.limits });
    for (const limits of poller.limits) limits.start(call, now);
    Object.assign(poller, { call, woken: false, passed: 0, width: 0, count: poller.count + 1 });
    this.calls.add(call);
    return call;
  }

  /** `call.outcome` is set once the callback has ended by itself. */
  reported(poller, { durationMs, lateMs, waitMs, ...report }) {
    const [{ call, id, killed }, { now }] = [poller, this];
    expect(this.calls.delete(call), 'a second report').to.equal(true);
    const timedOut = now + READINGS_MS >= call.timesOutAt;
    const cutOff = timedOut || now >= this.closingBy;
    expect(!!call.outcome || cutOff, 'reported while running').to.equal(true);
    const failed = report.error?.name === 'TimeoutError' && timedOut && !killed;
    const { outcome = { failed, error: failed ? report.error : undefined, value: undefined } } =
      call;
    if (!call.outcome && !killed && this.closingBy === undefined) expect(failed).to.equal(true);
    expect(report).to.eql({ id, group: call.group, attempt: call.attempt, ...outcome });
    expect(durationMs, 'durationMs').to.be.closeTo(now - call.startedAt, READINGS_MS);
    expect(call.startedAt - lateMs, 'lateMs').to.be.within(...call.due);

    // A move that waited for the call to end does not happen after a kill, or at a deadline.
    if (killed || (!call.outcome && !failed)) poller.group = call.group;
    if (call.wakes && !report.failed) this.wake(poller);
    this.freeSlots(call);
    Object.assign(poller, { call: undefined, since: now });
    if (poller.woken) this.dueIn(poller, 0, 0);
    else this.backOff(poller);
    if (killed || this.closingBy !== undefined) expect(waitMs, 'waitMs').to.equal(undefined);
    else this.checkWait(poller, waitMs, 'waitMs');
  }

  freeSlots(call) {
    for (const limits of call.limits) limits.end(call, this.now);
  }

  check() {
    const { now } = this;
    for (const poller of this.pollers.values()) {
      const blockedAt = Math.max(...poller.limits.map((limits) => limits.blockedAt(now)));
      const latest = Math.max(this.startBy(poller), blockedAt + TURNS_MS);
      expect(now, `a call of ${poller.id} is late or lost, though a slot is free`).to.be.at.most(
        latest,
      );
    }
    for (const { timesOutAt } of this.calls) {
      expect(now, 'a timeout is late').to.be.at.most(timesOutAt + TURNS_MS);
    }
    expect(now, 'close is late').to.be.at.most((this.closingBy ?? Infinity) + TURNS_MS);
  }
}
