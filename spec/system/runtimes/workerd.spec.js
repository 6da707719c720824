import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import workerd from 'workerd';
import { eventually } from '../../support/server.js';
import { startDaemon } from '../support/daemon.js';
import { EXPECTED, SERVER_CODE } from './support/expected.js';
import { bundle, useSite } from './support/project.js';

const THRICE = [200, 200, 200];

const getJson = async (url) => (await fetch(url)).json();

/** The worker can reach the site, and nothing else. */
function configuration(port, site, date, flags) {
  return `
    using Workerd = import "/workerd/workerd.capnp";
    const config :Workerd.Config = (
      sockets = [(name = "http", address = "127.0.0.1:${port}", http = (), service = "main")],
      services = [
        (name = "site", external = (address = "${new URL(site).host}", http = ())),
        (name = "main", worker = (
          modules = [(name = "worker", esModule = embed "worker.js")],
          compatibilityDate = "${date}",
          compatibilityFlags = ${JSON.stringify(flags)},
          bindings = [(name = "SITE", text = "${site}"), (name = "OBJECTS", durableObjectNamespace = "Limited")],
          durableObjectNamespaces = [(className = "Limited", uniqueKey = "limited")],
          durableObjectStorage = (inMemory = void),
          globalOutbound = "site",
        )),
      ],
    );`;
}

// `cache` is refused before 2024-11-11. At the current date Node's modules need no flag, and
// `setTimeout` is that of `node:timers`.
for (const [date, flags, hasNode] of [
  ['2023-01-01', [], false],
  ['2024-09-23', ['nodejs_compat'], true],
  ['2025-10-01', ['nodejs_compat'], true],
  [workerd.compatibilityDate, ['no_nodejs_compat', 'no_nodejs_compat_v2'], false],
  [workerd.compatibilityDate, [], true],
]) {
  for (const platform of ['browser', 'neutral']) {
    const mapping = platform === 'browser' ? 'with' : 'without';

    describe(`On workerd at ${date} [${flags}], bundled ${mapping} the browser mapping`, () => {
      const site = useSite();
      let daemon;
      const ask = (path) => getJson(`http://127.0.0.1:${daemon.port}/${path}`);

      beforeEach(async () => {
        const script = await bundle('worker.js', { platform, format: 'esm' });
        expect(SERVER_CODE.test(script)).to.equal(platform === 'neutral');
        daemon = await startDaemon(workerd.default, (port, folder) => {
          writeFileSync(join(folder, 'worker.js'), script);
          writeFileSync(join(folder, 'config.capnp'), configuration(port, site.url, date, flags));
          return ['serve', join(folder, 'config.capnp')];
        });
      });
      afterEach(() => daemon.stop('SIGKILL'));

      it('xb works in concurrent requests, and in a later one', async () => {
        const paths = ['checks/a', 'shared', 'checks/b', 'shared', 'shared'];
        const results = await Promise.all(paths.map(ask));
        expect(results).to.eql([EXPECTED, THRICE, EXPECTED, THRICE, THRICE]);
        expect(await ask('checks/c')).to.eql(EXPECTED);
      });

      it('the requests of a Durable Object share the limits of a registry', async () => {
        const results = await Promise.all(['object', 'object', 'object'].map(ask));
        expect(results).to.eql([THRICE, THRICE, THRICE]);
      });

      it('a poller outlives the response only with waitUntil', async () => {
        await ask('waitUntil/dropped');
        await ask('waitUntil/kept');
        await eventually(async () => (await getJson(`${site.url}/log/kept`)).length === 3);
        expect(await getJson(`${site.url}/log/dropped`)).to.have.length.below(3);
      });

      if (hasNode && platform === 'neutral') {
        it('each call has the AsyncLocalStorage of its do', async () => {
          expect(await ask('context')).to.eql(['a', 'b']);
        });
      }
    });
  }
}
