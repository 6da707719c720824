import { setImmediate as turn } from 'node:timers/promises';
import { expect } from 'chai';
import { onBothTimers } from '../support/clocks.js';

onBothTimers('The concurrency limit', (t) => {
  let calls;
  /** Starts pollers that are due at 10 ms, take 100 ms, and then rest for long. */
  function start(concurrency, ids, act) {
    calls = [];
    t.xb.init({ min: 10, max: 1e6, factor: 1e5, concurrency });
    for (const id of ids) {
      t.xb.do(
        (backoff) => {
          calls.push(`${id}@${t.clock.now}`);
          act?.(backoff);
          return t.sleep(100);
        },
        { id },
      );
    }
  }
  /** Takes slots with calls that end when the function it returns is called. */
  function occupy(count) {
    const ends = [];
    for (let i = 0; i < count; i++) t.xb.do(() => new Promise((resolve) => ends.push(resolve)));
    return () => ends.forEach((end) => end());
  }
  async function callsBy(ms) {
    await t.tick(ms - t.clock.now);
    t.xb.killAll();
    await t.tick(100);
    return calls.join(' ');
  }

  it('serves due pollers first come, first served', async () => {
    start(2, 'abcde');
    expect(await callsBy(300)).to.equal('a@10 b@10 c@110 d@110 e@210');
  });

  it('gives woken pollers every other free slot', async () => {
    start(1, 'abcd');
    await t.tick(50);
    ['d', 'c', 'd'].forEach(t.xb.wake);
    expect(await callsBy(310)).to.equal('a@10 d@110 b@210 c@310');
  });

  it('leaves no slot free for a woken poller that has yet to reach the line', async () => {
    const free = occupy(1);
    start(1, 'xy');
    await t.tick(20);
    t.xb.wake('y');
    free();
    await turn();
    expect(calls).to.eql(['x@20']);
    await callsBy(21);
  });

  it('goes on in a group whose idle members are woken all the time', async () => {
    t.xb.init({ groups: { concurrency: 1 }, min: 1e6 });
    const member = (start) => t.poll(() => t.sleep(10), { group: 'g', start });
    const [idle, due] = ['wait', 'now'].map((start) =>
      Array.from({ length: 500 }, () => member(start)),
    );
    for (const first of [0, 250]) {
      t.poll((_, call) => t.xb.wake(idle[first + (call % 250)].id), { min: 1, max: 1 });
    }
    await t.tick(1000);
    expect(due.filter(({ times }) => times.length)).to.have.length.within(50, 52);
    await callsBy(1000);
  });

  it('serves due pollers at every other turn beside 100 that keep waking themselves', async () => {
    t.xb.init({ concurrency: 1, min: 1e6, start: 'now' });
    for (let i = 0; i < 100; i++) t.poll(({ wake }) => t.sleep(10).then(wake));
    const due = Array.from({ length: 1000 }, () => t.poll(() => t.sleep(10)));
    await t.tick(22_000);
    // All 1,100 were due at first.
    expect(due.at(-1).times[0]).to.be.within(20_000, 2 * 1100 * 10);
    await callsBy(22_000);
  });

  it('starts an unref poller from a timer, so that the process can exit between two calls', async () => {
    const free = occupy(1);
    start(1, 'x');
    t.xb.init({ unref: true });
    await t.tick(20);
    free();
    await turn();
    expect(calls).to.eql([]);
    expect(await callsBy(21)).to.equal('x@20');
  });

  it('does not starve a poller behind others that keep waking themselves', async () => {
    start(1, 'abcd', ({ id }) => id < 'c' && t.xb.wake(id));
    expect(await callsBy(710)).to.equal('a@10 b@110 a@210 c@310 b@410 d@510 a@610 b@710');
  });

  it('does not starve a poller behind an endless stream of woken ones', async () => {
    const many = Array.from({ length: 150 }, (_, index) => `w${index}`);
    start(1, ['first', 'patient', ...many]);
    await t.tick(20);
    many.forEach(t.xb.wake);
    expect(await callsBy(310)).to.equal('first@10 w0@110 patient@210 w1@310');
  });

  it("keeps a killed call's slot until it ends, and skips killed and paused pollers", async () => {
    start(1, 'abcd');
    await t.tick(50);
    ['a', 'b'].forEach(t.xb.kill);
    t.xb.pause('c');
    await t.tick(100);
    t.xb.resume('c');
    expect(await callsBy(300)).to.equal('a@10 d@110 c@210');
  });

  it('follows init, and starts no call from inside it', async () => {
    start(1, 'abcde');
    await t.tick(50);
    t.xb.init({ concurrency: 3 });
    expect(calls).to.have.length(1);
    await t.tick(10);
    t.xb.init({ concurrency: '1' });
    expect(await callsBy(250)).to.equal('a@10 b@50 c@50 d@150 e@250');
  });

  it('serves a long line of quick calls without deep recursion', async () => {
    start(1, 'a');
    let served = 0;
    for (let i = 0; i < 20_000; i++) t.xb.do(() => served++);
    await t.tick(110);
    expect(served).to.equal(20_000);
  });
});
