import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { run } from '../../support/process.js';
import { usePage } from './support/page.js';
import { bundle, MODULES, project, useSite } from './support/project.js';

const EXPECTED = {
  woken: ['component'],
  slot: [['a'], ['b']],
  group: [['a'], ['b']],
  timeout: [['a'], ['b']],
  pollUrl: ['component'],
  pollValue: ['component'],
  retry: [['a'], ['b']],
  retryIf: 1,
};

/** zone.js cannot follow a native `await`, so Angular's build compiles it away, as this does. */
function bundleZones(platform) {
  return bundle('zones.js', {
    platform,
    format: 'iife',
    globalName: 'app',
    supported: { 'async-await': false },
  });
}

describe('With zone.js, callbacks run in the zone that started them', () => {
  const site = useSite();
  const runInPage = usePage(site, 'Chromium');
  const runChecks = () => `app.runZoneChecks('${site.url}', async () => false)`;

  it('in Chromium', async () => {
    const zoneJs = await bundle(join(MODULES, 'zone.js/bundles/zone.umd.js'));
    const script = `${zoneJs}\n${await bundleZones('browser')}\nwindow.results = ${runChecks()}`;
    expect(await runInPage(script)).to.eql({ ...EXPECTED, away: ['component'] });
  });

  for (const order of ['before', 'after']) {
    it(`on Node, with zone.js loaded ${order} xb`, async () => {
      const parts = [await bundleZones('node'), "require('zone.js/node');"];
      if (order === 'before') parts.reverse();
      parts.push(`${runChecks()}.then((results) => console.log(JSON.stringify(results)));`);
      const file = join(await project(), `zone-${order}.cjs`);
      writeFileSync(file, parts.join('\n'));
      const env = { ...process.env, NODE_PATH: MODULES };
      expect(JSON.parse(await run('node', [file], { env }))).to.eql(EXPECTED);
    });
  }
});
