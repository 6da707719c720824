import { expect } from 'chai';
import { createXb, makeBackoffMachine, retry, until } from '../../lib/index.js';
import { hang, TIMERS } from '../support/clocks.js';

describe('In the shared queue', () => {
  let clock, restore, xb;
  beforeEach(() => {
    ({ clock, restore } = TIMERS['the shared queue']());
    xb = createXb();
  });
  afterEach(() => restore(xb.killAll()));

  function startIdle(count, options) {
    return Array.from({ length: count }, () => xb.do(() => {}, { min: 1e7, ...options }));
  }

  /** Starts one wait of `min` in each of 250 milliseconds. Tells how late they were, and when they ended. */
  async function waits(min, wait = (end) => xb.do(({ kill }) => kill(end()), { min })) {
    const [late, ends] = [[], new Set()];
    for (let i = 0; i < 250; i++) {
      const due = clock.now + min;
      wait(() => (late.push(clock.now - due), ends.add(clock.now)));
      await clock.tickAsync(1);
    }
    await clock.tickAsync(min + 200);
    expect(late).to.have.length(250);
    return { least: Math.min(...late), most: Math.max(...late), wakeUps: ends.size };
  }

  for (const [min, mostLate, mostWakeUps] of [
    [30, 0, 250],
    [200, 10, 37],
    [1000, 50, 7],
    [60_000, 128, 3],
  ]) {
    it(`a crowd's waits of ${min} ms end at most ${mostLate} ms late, never early, and share wake-ups`, async () => {
      startIdle(300);
      const { least, most, wakeUps } = await waits(min);
      expect(least).to.be.at.least(0);
      expect(most).to.be.at.most(mostLate);
      expect(wakeUps).to.be.at.most(mostWakeUps);
    });
  }

  it('retries and machines share wake-ups too', async () => {
    startIdle(300);
    const again = (end) => until(({ attempt }) => attempt > 1 && end(), { min: 1000, jitter: 0 });
    const machine = (end) => makeBackoffMachine({ firstDuration: 1000 }).wait().then(end);
    for (const wait of [again, machine]) expect((await waits(1000, wait)).wakeUps).to.be.at.most(7);
  });

  it('a few waits are exact, also after a crowd has left', async () => {
    startIdle(1000).forEach(xb.kill);
    expect(await waits(1000)).to.eql({ least: 0, most: 0, wakeUps: 250 });
  });

  it("a crowd's deadlines, last looks, timeouts and rates are exact", async () => {
    startIdle(300);
    startIdle(300, { unref: true });
    const times = [];
    const note = (what) => void times.push(`${what}@${clock.now}`);
    const options = { min: 3001, jitter: 0, deadline: 7001 };
    until(() => note('look'), options).catch(() => note('deadline'));
    retry(hang, { timeout: 5003, attempts: 1 }).catch(() => note('timeout'));
    const paced = createXb({ rate: 0.25, start: 'now' });
    for (let i = 0; i < 2; i++) paced.do(({ kill }) => kill(note('paced')));
    await clock.tickAsync(8000);
    expect(times.join(' ')).to.equal(
      'look@0 paced@0 look@3001 paced@4000 timeout@5003 look@6751 deadline@7001',
    );
  });
});
