import { expect } from 'chai';
import { createXb, makeBackoffMachine, pollValue, retry, until } from '../../lib/index.js';
import { gaps, hang, onBothTimers } from '../support/clocks.js';

onBothTimers('Durations', (t) => {
  for (const [ms, ...spellings] of [
    [250, '250ms', '250 MS', ' 250 millis ', '250 milliseconds', '.25s', '250 msec'],
    [30_000, '30s', '30 S', '30 sec', '30 Secs', '30 seconds', '0.5 min', '30\u00a0s'],
    [300_000, '5m', '5 min', '5 MINS', '5 minutes'],
    [5_400_000, '1.5h', '1.5 hr', '1.5 Hours'],
    [3_960_000, '1.1 hour'],
    [172_800_000, '2d', '2 day', '2 DAYS'],
  ]) {
    it(`of ${ms} ms may be written in any of their ways, whatever unit says`, () => {
      for (const min of spellings) {
        const [, amount, unit] = /([\d.]+)(.*)/.exec(min);
        for (const options of [{ min }, { min, unit: 'h' }, { min: amount, unit }]) {
          const xb = createXb({ unit: 's', max: Infinity });
          expect(xb.inspect(xb.do(hang, options)).dueInMs, min).to.equal(ms);
          xb.killAll();
        }
      }
    });
  }

  /** Each uses the durations that it is given, and tells `note` of each call or end. */
  const USES = {
    init: (min, note) => (t.xb.init({ min }), t.xb.do(note)),
    do: (min, note) => t.xb.do(note, { min }),
    update: (min, note) => t.xb.update(t.xb.do(note), { min }),
    pollValue: (min, note, signal) =>
      pollValue(note, { xb: t.xb, min, jitter: 0, start: 'wait', signal }).subscribe(() => {}),
    retry: (min, note, signal) =>
      retry(() => Promise.reject(note()), { min, jitter: 0, start: 'wait', signal }),
    until: (min, note, signal) => until(note, { min, jitter: 0, start: 'wait', signal }),
    async 'the machine'(firstDuration, note, signal) {
      for (const machine = makeBackoffMachine({ firstDuration, signal }); ;)
        note(await machine.wait());
    },
  };
  for (const [name, use] of Object.entries(USES)) {
    it(`in ${name}: a lone min backs off to ten times itself`, async () => {
      const [times, controller] = [[], new AbortController()];
      t.track(Promise.resolve(use('1 min', () => void times.push(t.clock.now), controller.signal)));
      await t.tick(40 * 60_000);
      controller.abort();
      const minutes = gaps(times).map((ms) => ms / 60_000);
      // A value's first result is news.
      expect(minutes.slice(name === 'pollValue' ? 1 : 0)).to.eql([1, 2, 4, 8, 10, 10]);
    });
  }

  it('serve for every timeout, deadline and ceiling', async () => {
    const machine = makeBackoffMachine({
      firstDuration: '1s',
      durationCeiling: '1.5s',
      maxTimeElapsedBeforeReject: '2s',
    });
    const ends = [
      retry(hang, { timeout: '1s', attempts: 1 }),
      until(hang, { deadline: '2s' }),
      machine.wait().then(machine.wait).then(machine.wait),
      pollValue(hang, { xb: t.xb, timeout: '3s', onError() {} }).refresh(),
    ].map(t.track);
    t.poll(hang);
    await t.tick(3000);
    ends.push(t.track(t.xb.close({ deadline: '1s' })));
    await t.tick(1000);
    expect(ends.map(({ at }) => at)).to.eql([1000, 2000, 2500, 3000, 4000]);
  });

  it('in any other form get an error that shows the accepted one', () => {
    for (const min of [
      '5 months',
      '1m30s',
      '1,5h',
      's',
      '-5s',
      '5 s s',
      '1.2.3s',
      '1:30',
      'PT5S',
    ]) {
      expect(() => t.xb.do(hang, { min }), min).to.throw(
        TypeError,
        '(ms, s, min, h or days) such as "30s"',
      );
    }
    expect(() => t.xb.do(hang, { min: 1e308, unit: 'days' })).to.throw(RangeError);
  });

  it('stay numbers where the name ends in Ms', async () => {
    expect(() => t.poll(hang, { start: { delayMs: '1s', dueInMs: 0 } })).to.throw('start.delayMs');
    t.poll(({ holdMs }) => holdMs('1s'));
    await t.tick(2);
    expect(t.logged.pop().message).to.include('holdMs must be');
  });
});
