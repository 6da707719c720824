import { setTimeout as sleep } from 'node:timers/promises';
import { ConnectionClosedError } from 'bullmq';
import { expect } from 'chai';
import { eventually } from '../support/server.js';
import {
  interceptResults,
  interceptScripts,
  makeGate,
  QUICK_TAKEOVER,
  rested,
  useFleets,
} from './support/fleets.js';

const HOUR = 3_600_000;
/** Calls come at once and 30 ms later. The wait after the second is an hour, unless it is cut. */
const TIMING = { start: 'now', min: 30, max: HOUR, factor: 1e6, jitter: 0, groups: { rate: 100 } };

describe('A fleet, in forced races', () => {
  const t = useFleets();

  /** Brings a worker to a halt at a point of a poller's second call. With `crash`, it gets no further. */
  async function haltAt(point, crash, group) {
    const gate = makeGate();
    const [calls, saves] = [[], []];
    let halted = false;
    async function reach(here) {
      if (here !== point || calls.length !== 2 || halted) return;
      halted = true;
      await gate.pass();
      if (crash) throw new Error('crashed');
    }
    interceptResults(async (send) => {
      await reach('before the result is stored');
      const answer = await send();
      // The answer is a list if the result was stored.
      if (Array.isArray(answer)) await reach('after the result is stored');
      return answer;
    });
    const worker = t.fleet(TIMING);
    worker.work(
      async ({ attempt, saved, save }, data) => {
        saves.push(saved);
        save(calls.push(`${data} ${attempt}`));
        await reach('during the call');
      },
      { worker: crash && QUICK_TAKEOVER },
    );
    const other = t.fleet(TIMING);
    await other.do('a', 'old', { group });
    if (point === 'during the wait')
      await eventually(async () => (await other.inspect('a')).dueInMs > 30);
    else await gate.reached;
    return { other, calls, saves, proceed: gate.open };
  }

  const POINTS = [
    ['during the call'],
    ['before the result is stored'],
    ['after the result is stored'],
    ['during the wait'],
    ['before the result is stored', 'and the worker gets no further'],
    ['after the result is stored', 'and the worker gets no further'],
  ];
  // Each command's answer, and the calls that follow.
  const SCRIPTS = [
    [{ reset: true }, ['old 1']],
    [{ wake: true }, ['old 1', 'old 2']],
    [{ wake: true, reset: true }, ['old 1', 'old 2']],
    [{ kill: true }, []],
    [{ kill: true, reset: false, wake: false }, []],
    [{ wake: true, kill: true }, []],
    [{ do: false, reset: true }, ['old 1']],
    [{ kill: true, do: true }, ['new 1', 'new 2']],
    [{ update: true, reset: true }, ['new 1']],
    [{ update: true, kill: true }, []],
    [{ kill: true, update: false }, []],
  ];
  const ARGUMENTS = { do: 'new', update: { data: 'new', group: 'other', max: 2 * HOUR } };
  const CASES = [undefined, 'host'].flatMap((group) => POINTS.map((point) => [group, ...point]));

  for (const [group, point, crash] of CASES) {
    for (const [script, expected] of SCRIPTS) {
      // With nothing to halt, a woken call would race the next command.
      if (/after|wait/.test(point) && Object.keys(script)[0] === 'wake' && Object.keys(script)[1])
        continue;
      it(`serves ${Object.keys(script).join(', ')} ${point} ${crash ?? ''} ${group ? 'in a group' : ''}`, async () => {
        const { other, calls, saves, proceed } = await haltAt(point, crash, group);
        try {
          for (const [command, answer] of Object.entries(script)) {
            expect(await other[command]('a', ARGUMENTS[command]), command).to.equal(answer);
          }
        } finally {
          proceed();
        }
        await eventually(async () =>
          expected.length
            ? (await other.inspect('a')).dueInMs > 60_000
            : !(await t.jobKeys()).length,
        );
        await sleep(60);
        expect(calls.slice(2)).to.eql(expected);
        // The third call finds what the second saved, unless that was lost or it is a new poller's.
        const found = script.kill ? undefined : crash && point.startsWith('before') ? 1 : 2;
        expect(saves.slice(2)).to.eql([found, 3].slice(0, expected.length));
        expect(await t.jobKeys()).to.have.length(expected.length ? 1 : 0);
        expect(t.errors.map(({ message }) => message)).to.eql(crash ? ['crashed'] : []);
      });
    }
  }

  for (const [group, point] of CASES.filter((each) => !each[2])) {
    it(`keeps an update ${point}, and repeats no call for it ${group ? 'in a group' : ''}`, async () => {
      const { other, calls, proceed } = await haltAt(point, undefined, group);
      await other.update('a', { data: 'new', group: 'other', max: HOUR / 2 });
      await sleep(150);
      proceed();
      const snapshot = await rested(other, 'a', 2);
      expect(snapshot).to.include({ data: 'new', group: 'other', delayMs: HOUR / 2 });
      expect(calls).to.have.length(2);
    });
  }

  it('stores a result once if it is sent twice, as after a lost connection', async () => {
    interceptResults(
      async (send, args) => (await t.client.evalsha(...args).catch(() => {}), send()),
    );
    const fleet = t.fleet(TIMING);
    fleet.work(() => {});
    await fleet.do('a');
    await rested(fleet, 'a', 2);
    expect([t.errors, await t.client.llen('bull:test:active')]).to.eql([[], 0]);
  });

  it("sends a request again that BullMQ's adapter for another client has cut off", async () => {
    const fleet = t.fleet();
    await fleet.do('a');
    const cuts = [() => Promise.resolve(null), () => Promise.reject(new ConnectionClosedError())];
    interceptScripts(
      ([id]) => id === 'xb-a',
      (send) => (cuts.shift() ?? send)(),
    );
    expect([await fleet.kill('a'), await t.jobKeys(), cuts]).to.eql([true, [], []]);
  });

  it('does not let a late result take the job from the worker that took it over', async () => {
    const [gates, calls] = [[makeGate(), makeGate()], []];
    const [frozen, other] = [t.fleet(TIMING), t.fleet(TIMING)];
    const callback = ({ attempt }) => gates[calls.push(attempt) - 1]?.pass();
    frozen.work(callback, { concurrency: 1, worker: { ...QUICK_TAKEOVER, skipLockRenewal: true } });
    await other.do('a');
    await gates[0].reached;
    other.work(callback, { worker: { skipStalledCheck: true } });
    await gates[1].reached;
    gates[0].open();
    const error = await eventually(() => t.errors[0]);
    const during = await other.inspect('a').finally(gates[1].open);
    expect(error.message).to.include('lost its lock');
    expect(during).to.include({ state: 'running', calls: 1 });
    await rested(other, 'a', 2);
    expect(calls).to.eql([1, 1, 2]);
  });

  it('starts a replaced poller only when the old call has ended', async () => {
    const { other, calls, proceed } = await haltAt('during the call');
    await other.kill('a');
    await other.do('a', 'new');
    await sleep(200);
    const during = [...calls];
    proceed();
    expect(during).to.eql(['old 1', 'old 2']);
    await eventually(() => calls.includes('new 1'));
  });

  it('gives one follow-up for a crowd of wakes during a call', async () => {
    const { other, calls, proceed } = await haltAt('during the call');
    const answers = await Promise.all(Array.from({ length: 500 }, () => other.wake('a')));
    proceed();
    await eventually(async () => (await other.inspect('a')).dueInMs > 60_000);
    expect([answers.every(Boolean), calls.slice(2)]).to.eql([true, ['old 1', 'old 2']]);
  });

  for (const [pace, pause] of Object.entries({
    'at once': () => {},
    'in a stream': () => new Promise(setImmediate),
  })) {
    it(`stores 1,000 updates of one id that come ${pace} in their order, with few scripts`, async () => {
      const fleet = t.fleet();
      await fleet.do('a');
      await t.client.config('RESETSTAT');
      const answers = [];
      for (let data = 1; data <= 1000; data++) {
        answers.push(fleet.update('a', data === 500 ? { factor: 3 } : { data }));
        await pause();
      }
      expect(await Promise.all(answers)).to.not.include(false);
      expect(await t.scriptCount()).to.be.at.most(1010);
      expect(await t.entry('a')).to.deep.include({ data: 1000, timing: { factor: 3 } });
    });
  }

  it('keeps one poller, and one call at a time, through a storm of commands', async () => {
    const fleets = [1, 2, 3].map(() => t.fleet({ ...TIMING, min: 1, max: 1 }));
    const counts = { running: 0, most: 0 };
    for (const { work } of fleets) {
      work(async () => {
        counts.most = Math.max(counts.most, ++counts.running);
        await sleep(2);
        counts.running--;
      });
    }
    await Promise.all(
      fleets.map(async (fleet, index) => {
        for (let i = 0; i < 300; i++) {
          await fleet[['do', 'wake', 'kill', 'do', 'reset'][(i + index) % 5]]('a');
          await fleet.update('a', { group: [null, 'g', 'h'][i % 3] });
        }
        await fleet.do('a');
      }),
    );
    expect(await fleets[0].kill('a')).to.equal(true);
    await eventually(async () => !(await t.jobKeys()).length);
    expect([counts.most, t.errors]).to.eql([1, []]);
  });
});
