import assert from 'node:assert';
import { EventEmitter } from 'node:events';
import { createRequire } from 'node:module';
import { context, SpanStatusCode, trace } from '@opentelemetry/api';
import {
  InMemorySpanExporter,
  NodeTracerProvider,
  SimpleSpanProcessor,
} from '@opentelemetry/sdk-trace-node';
import { expect } from 'chai';
import { register } from 'prom-client';
import sinon from 'sinon';
import { createXb, retry } from '../../lib/index.js';
import { hang, onBothTimers } from '../support/clocks.js';
import { exampleUnder } from '../support/docs.js';

const AsyncFunction = (async () => {}).constructor;

/** Runs a recipe as the docs have it, with `scope` for the names that it leaves to its reader. */
function runRecipe(heading, scope, ending = '') {
  const code = exampleUnder('docs/recipes.md', heading).replace(
    /^import (.*) from (.*);$/gm,
    'const $1 = require($2);',
  );
  const names = { require: createRequire(import.meta.url), ...scope };
  return new AsyncFunction(...Object.keys(names), code + ending)(...Object.values(names));
}

onBothTimers('The recipe', (t) => {
  const error = new Error('down');
  const fail = () => Promise.reject(error);

  it('for a cursor drains pages at once, and loses none to a failure', async () => {
    const pages = [
      { events: [1], hasMore: true },
      { events: [2], hasMore: true },
      { events: [3] },
      { events: [], retryAfterMs: 5000 },
    ];
    const [asked, stored] = [[], []];
    const store = sinon.stub().callsFake((events) => stored.push(...events));
    store.onCall(2).rejects(error);
    const getEvents = async (text) => {
      const cursor = Number(text);
      asked.push(`${cursor} at ${Math.floor(t.clock.now / 1000)} s`);
      return { events: [], ...pages[cursor], cursor: cursor + 1 };
    };
    await runRecipe('Drain a cursor', { Xb: t.xb, getEvents, store });
    await t.tick(7500);
    expect(asked).to.eql(['0 at 0 s', '1 at 0 s', '2 at 0 s', '2 at 1 s', '3 at 2 s', '4 at 7 s']);
    expect([stored, t.logged.splice(0)]).to.eql([[1, 2, 3], [error]]);
  });

  it('for a table starts, changes and kills pollers, and leaves the others alone', async () => {
    const row = (id, min, host = 'a') => ({ id, min, max: min, host });
    let rows = [row(1, '20s'), row(2, '20s'), row(3, '1h', null)];
    const calls = [];
    const checkFeed = ({ id }) => calls.push(`${id}@${Math.round(t.clock.now / 1000)}`);
    sinon.stub(Math, 'random').returns(0);
    const scope = { Xb: t.xb, createXb, checkFeed, loadFeeds: async () => rows };
    const feeds = await runRecipe('Keep pollers in step with a table', scope, 'return feeds;');
    await t.tick(25_000);
    rows = [row(1, '20s'), row(5, 'soon'), row(3, '45s', 'b'), row(4, '1h')];
    await t.tick(25_000);
    const groups = feeds.list().map(({ id, group }) => id + group);
    await feeds.close();
    expect(calls).to.have.members('1@0 1@20 1@40 2@0 2@20 3@0 3@45 4@30'.split(' '));
    expect([groups, t.logged.splice(0)]).to.eql([['1a', '3b', '4a'], ['bad row']]);
  });

  it('for an outbox sends at each notification, and holds off while its broker fails', async () => {
    const [database, outbox, sent, tries] = [new EventEmitter(), [], [], []];
    await runRecipe('Relay an outbox', {
      Xb: t.xb,
      database,
      readOutbox: async (most) => outbox.slice(0, most),
      markSent: async (messages) => outbox.splice(0, messages.length),
      async publish(messages) {
        tries.push(Math.floor(t.clock.now / 1000));
        if (t.clock.now < 30_000) throw error;
        sent.push(...messages);
      },
    });
    for (let n = 0; n < 400; n++) {
      database.emit('notification', outbox.push(n));
      await t.tick(100);
    }
    expect([tries.slice(0, 6), t.logged.splice(0).length]).to.eql([[0, 1, 3, 7, 15, 31], 5]);
    expect(sent).to.eql([...Array(400).keys()]);
  });

  it('for Prometheus gives duration, lateness, failures and queue depth', async () => {
    register.clear();
    await runRecipe('Export metrics to Prometheus', { Xb: t.xb });
    t.xb.init({ concurrency: 1, start: 'now', min: 60_000, onError() {} });
    for (let i = 0; i < 3; i++) t.poll(() => t.sleep(250).then(fail));
    await t.tick(100);
    expect(await register.metrics()).to.include('\npolls_queued 2\n');
    await t.tick(900);
    expect((await register.metrics()).split('\n')).to.include.members([
      'poll_duration_seconds_sum 0.75',
      'poll_duration_seconds_count 3',
      'poll_lateness_seconds_sum 0.75',
      'poll_failures_total 3',
      'polls_queued 0',
    ]);
  });

  it('for OpenTelemetry gives each poll a trace of its own, with its inner spans', async () => {
    const exporter = new InMemorySpanExporter();
    new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
    const tracer = trace.getTracer('app');
    const checkInbox = async ({ attempt }) => {
      await t.sleep(1);
      tracer.startSpan('query').end();
      if (attempt === 2) throw error;
    };
    try {
      await tracer.startActiveSpan('request', (span) =>
        runRecipe('Trace each poll with OpenTelemetry', { Xb: t.xb, checkInbox }).then(() =>
          span.end(),
        ),
      );
      await t.tick(3100);
    } finally {
      trace.disable();
      context.disable();
    }
    const traces = {};
    for (const span of exporter.getFinishedSpans()) {
      const failed = span.status.code === SpanStatusCode.ERROR;
      (traces[span.spanContext().traceId] ??= []).push(span.name + (failed ? ' failed' : ''));
    }
    expect(Object.values(traces)).to.eql([
      ['request'],
      ['query', 'check inbox'],
      ['query', 'check inbox failed'],
    ]);
    expect(t.logged.splice(0)).to.eql([error]);
  });

  it('for a health check names the pollers that hang or keep failing', async () => {
    const health = await runRecipe('Check for stuck pollers', { Xb: t.xb }, 'return health;');
    t.xb.init({ min: 5000, factor: 1, onError() {} });
    for (const [id, act] of Object.entries({ fine() {}, hang, fail })) t.poll(act, { id });
    await t.tick(30_000);
    expect(health()).to.eql({ ok: true, stuck: [] });
    await t.tick(40_000);
    expect(health()).to.eql({ ok: false, stuck: ['hang', 'fail'] });
  });

  it('for shutdown ends by its deadline, though a call hangs', async () => {
    const [process, ended] = [new EventEmitter(), []];
    const database = { end: () => ended.push(t.clock.now, t.xb.list()) };
    await runRecipe('Shut down by a deadline', { Xb: t.xb, process, database });
    t.poll(hang);
    await t.tick(1000);
    process.emit('SIGTERM');
    await t.tick(10_000);
    expect(ended).to.eql([11_000, []]);
  });

  it('for logging tells the true wait after each failure', async () => {
    const [times, lines] = [[], []];
    const send = () => times.push(t.clock.now) < 3 && fail();
    t.track(
      runRecipe('Log retries', { retry, send, console: { warn: (line) => lines.push(line) } }),
    );
    await t.tick(1000);
    expect(lines).to.eql(
      [1, 2].map((n) => `attempt ${n} failed; next in ${times[n] - times[n - 1]} ms`),
    );
  });
});

describe('The recipe for fake timers', () => {
  it('passes its own check', async () => {
    const deepEqual = sinon.spy(assert.deepEqual);
    await runRecipe('Test with fake timers', { sinon, createXb, assert: { deepEqual } });
    expect(deepEqual.args[0][0]).to.eql([2, 6, 14, 30]);
  });
});
