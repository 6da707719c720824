import { join } from 'node:path';
import { expect } from 'chai';
import { ROOT, run } from '../../support/process.js';
import { EXPECTED } from './support/expected.js';
import { project, useSite } from './support/project.js';

const bin = (name) => join(ROOT, 'spec/system/node_modules/.bin', name);
const RUNTIMES = {
  Node: ['node'],
  Bun: [bin('bun'), '--no-install'],
  Deno: [bin('deno'), 'run', '--allow-read', '--allow-env', '--allow-net=127.0.0.1'],
};

describe('With no bundler', () => {
  const site = useSite();

  async function runOn(runtime, file) {
    const [command, ...args] = RUNTIMES[runtime];
    const env = { ...process.env, SITE: site.url, DENO_NO_UPDATE_CHECK: '1', DO_NOT_TRACK: '1' };
    return run(command, [...args, file], { cwd: await project(), env });
  }

  for (const runtime of Object.keys(RUNTIMES)) {
    it(`xb works on ${runtime}`, async () => {
      expect(JSON.parse(await runOn(runtime, 'print.mjs'))).to.eql(EXPECTED);
    });

    it(`${runtime} has one registry, keeps async context, and exits by itself`, async () => {
      expect(await runOn(runtime, 'smoke.mjs')).to.equal('polled');
    });
  }

  it('xb works in a Deno worker, which has a location and no HTTP cache', async () => {
    const results = JSON.parse(await runOn('Deno', 'deno-worker.mjs'));
    expect(results).to.eql({ hasLocation: true, checks: EXPECTED });
  });
});
