import { expect } from 'chai';
import { retry, until } from '../../lib/index.js';
import { hang, onBothTimers, rejectOnAbort } from '../support/clocks.js';

onBothTimers('onCall', (t) => {
  const error = new Error('failed');
  const quiet = {
    id: undefined,
    group: undefined,
    failed: false,
    error: undefined,
    value: undefined,
    durationMs: 0,
    lateMs: 0,
  };
  let reports;
  const onCall = (report) => reports.push(report);
  beforeEach(() => (reports = []));

  it("is told how a poller's calls ended, and of the wait that follows", async () => {
    const act = async ({ holdMs, kill }, call) => {
      await t.sleep(5);
      if (call === 2) throw error;
      if (call === 3) holdMs(500);
      if (call === 4) kill();
      return call;
    };
    t.poll(act, { id: 'a', group: 'host', min: 10, onCall, onError() {} });
    await t.tick(1000);
    const all = { ...quiet, id: 'a', group: 'host', durationMs: 5 };
    expect(reports).to.eql([
      { ...all, attempt: 1, value: 1, waitMs: 20 },
      { ...all, attempt: 2, failed: true, error, waitMs: 40 },
      { ...all, attempt: 3, value: 3, waitMs: 500 },
      { ...all, attempt: 4, value: 4, waitMs: undefined },
    ]);
  });

  it('comes after onError has steered, and once the wait is set', async () => {
    const seen = [];
    t.poll(() => Promise.reject(error), {
      onError: (_, { holdMs }) => holdMs(300),
      onCall: ({ id, waitMs }) => seen.push(waitMs, t.xb.inspect(id).dueInMs),
    });
    await t.tick(2);
    expect(seen).to.eql([300, 300]);
  });

  it('counts the wait for a slot as lateness, and a timeout as a failure', async () => {
    t.xb.init({ concurrency: 1, onCall, onError() {} });
    t.poll(hang, { timeout: 50 });
    t.poll();
    await t.tick(52);
    expect(reports.map((each) => [each.error?.name, each.durationMs, each.lateMs])).to.eql([
      ['TimeoutError', 50, 0],
      [undefined, 0, 50],
    ]);
  });

  it('takes the abort of a kill for no failure', async () => {
    const { id } = t.poll(({ signal }) => rejectOnAbort(signal), { onCall });
    await t.tick(10);
    t.xb.kill(id);
    await t.tick(0);
    expect(reports).to.eql([{ ...quiet, id, attempt: 1, durationMs: 8, waitMs: undefined }]);
  });

  it("of the registry and of the poller both run, and neither's failure or slowness matters", async () => {
    t.xb.init({ onCall: () => Promise.reject('registry') });
    const fail = () => {
      throw 'poller';
    };
    const polls = [t.poll(undefined, { onCall: fail }), t.poll(undefined, { onCall: hang })];
    await t.tick(6);
    expect(polls.map(({ times }) => times.join())).to.eql(['2,6', '2,6']);
    expect(t.logged.splice(0).toSorted().join()).to.equal(
      'poller,poller,registry,registry,registry,registry',
    );
  });

  it("is told of a retry's calls before the result arrives", async () => {
    const send = async ({ attempt }) => {
      await t.sleep(5);
      if (attempt < 3) throw error;
      return 'sent';
    };
    const retryIf = () => t.sleep(7).then(() => true);
    const outcome = t.track(retry(send, { jitter: 0, onCall, retryIf }).then(() => reports.length));
    await t.tick(1000);
    const all = { ...quiet, durationMs: 5 };
    expect([outcome.value, ...reports]).to.eql([
      3,
      { ...all, attempt: 1, failed: true, error, waitMs: 100 },
      { ...all, attempt: 2, failed: true, error, waitMs: 200 },
      { ...all, attempt: 3, value: 'sent', waitMs: undefined },
    ]);
  });

  it('is told once, and of no wait, however a retry ends', async () => {
    const fail = () => Promise.reject(error);
    const controller = new AbortController();
    for (const ended of [
      retry(fail, { onCall, attempts: 1 }),
      until(fail, { onCall }),
      retry(fail, { onCall, deadline: 50, retryIf: hang }),
      until(({ holdMs }) => holdMs(500), { onCall, deadline: 100 }),
      retry(hang, { onCall, deadline: 50 }),
      retry(hang, { onCall, signal: controller.signal }),
    ]) {
      t.track(ended);
    }
    await t.tick(60);
    controller.abort();
    expect(reports.map(({ waitMs }) => waitMs)).to.eql([...Array(6)]);
    expect(reports.filter(({ failed }) => failed)).to.have.length(3);
  });
});
