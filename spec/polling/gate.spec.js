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

  it('gives woken pollers the next free slots', async () => {
    start(1, 'abcd');
    await t.tick(50);
    ['d', 'c', 'd'].forEach(t.xb.wake);
    expect(await callsBy(310)).to.equal('a@10 d@110 c@210 b@310');
  });

  it('keeps for a woken poller a slot that is freed before the next timer turn', async () => {
    const free = occupy(1);
    start(1, 'xy');
    await t.tick(20);
    t.xb.wake('y');
    free();
    expect(await callsBy(21)).to.equal('y@20');
  });

  it('keeps no more slots than there are woken pollers', async () => {
    const free = occupy(3);
    start(3, 'wxyz');
    await t.tick(20);
    t.xb.wake('z');
    free();
    await turn();
    expect(calls).to.eql(['w@20', 'x@20']);
    expect(await callsBy(21)).to.equal('w@20 x@20 z@20');
  });

  it('does not hold back pollers that were woken earlier for one that is woken now', async () => {
    const free = occupy(2);
    start(2, 'wxyz');
    await t.tick(20);
    ['z', 'y'].forEach(t.xb.wake);
    await t.tick(10);
    t.xb.wake('x');
    free();
    await turn();
    expect(calls).to.eql(['z@30', 'y@30']);
    await callsBy(31);
  });

  it('does not starve a poller behind others that keep waking themselves', async () => {
    start(1, 'abcd', ({ id }) => id < 'c' && t.xb.wake(id));
    expect(await callsBy(710)).to.equal('a@10 b@110 a@210 b@310 c@410 a@510 b@610 d@710');
  });

  it('does not starve a poller behind an endless stream of woken ones', async () => {
    const many = Array.from({ length: 150 }, (_, index) => `w${index}`);
    start(1, ['first', 'patient', ...many]);
    await t.tick(20);
    many.forEach(t.xb.wake);
    expect((await callsBy(10_110)).split(' ').at(-1)).to.equal('patient@10110');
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
