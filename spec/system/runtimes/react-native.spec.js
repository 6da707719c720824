import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { run } from '../../support/process.js';
import { EXPECTED_WITH_HIDDEN_REDIRECTS as expected, SERVER_CODE } from './support/expected.js';
import { bundleWithMetro } from './support/metro.js';
import { MODULES, project } from './support/project.js';

const BINARIES = { linux: 'linux64-bin', darwin: 'osx-bin', win32: 'win64-bin' };
const HERMES = join(MODULES, 'hermes-engine-cli', BINARIES[process.platform], 'hermes');

describe("On Hermes, with React Native's fetch, URL and AbortController", () => {
  it('xb works, bundled by Metro', async () => {
    const script = await bundleWithMetro('native/app.js', 'ios');
    expect(SERVER_CODE.test(script)).to.equal(false);
    const file = join(await project(), 'native.bundle');
    writeFileSync(file, script);
    expect(JSON.parse(await run(HERMES, ['-w', file]))).to.eql({
      lacks: { DOMException: true, throwIfAborted: true, body: true },
      hasOneRegistry: true,
      // Its Response does not tell of a redirect.
      checks: { ...expected, redirects: { ...expected.redirects, redirected: [false, false] } },
      endsByItself: true,
    });
  }).timeout(180_000);
});
