import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { svelte } from '@sveltejs/vite-plugin-svelte';
import react from '@vitejs/plugin-react';
import vue from '@vitejs/plugin-vue';
import { expect } from 'chai';
import express from 'express';
import { chromium } from 'playwright-core';
import { build } from 'vite';
import { installPacked, makeFolder } from '../../support/installed.js';
import { ROOT, run } from '../../support/process.js';
import { eventually, serve } from '../../support/server.js';
import { startChromium } from '../support/chromium.js';

/** Each defines `show`, which mounts the recipe's component and returns what unmounts it. */
const FRAMEWORKS = {
  React: `import { createElement as h, StrictMode } from 'react';
    import { createRoot } from 'react-dom/client';
    import Badge from './Badge.jsx';
    function show(target) {
      const root = createRoot(target);
      root.render(h(StrictMode, null, h(Badge)));
      return () => root.unmount();
    }`,
  Vue: `import { createApp } from 'vue';
    import Badge from './Badge.vue';
    function show(target) {
      const app = createApp(Badge);
      app.mount(target);
      return () => app.unmount();
    }`,
  Svelte: `import { mount, unmount } from 'svelte';
    import Badge from './Badge.svelte';
    function show(target) {
      const app = mount(Badge, { target });
      return () => unmount(app);
    }`,
};

const MOUNT_TWO = `import Xb from 'xb';
  Xb.init({ min: 20, max: 20 });
  window.Xb = Xb;
  window.unmounts = [1, 2].map(() => show(document.body.appendChild(document.createElement('p'))));`;

const APP_STATE = `export const AppState = {
  currentState: 'background',
  addEventListener: (type, listener) => (window[type + 'AppState'] = listener),
};`;

describe('The recipe in docs/values.md', () => {
  let folder, program, browser, page, server, count, errors;

  before(async () => {
    // The frameworks are found in the folder above, and the packed xb beside the recipes.
    const outer = makeFolder('recipes');
    symlinkSync(join(import.meta.dirname, 'node_modules'), join(outer, 'node_modules'));
    mkdirSync((folder = join(outer, 'project')));
    cpSync((await installPacked()).cwd, folder, { recursive: true });
    writeFileSync(join(folder, 'package.json'), '{ "type": "module" }');
    writeFileSync(join(folder, 'react-native.js'), APP_STATE);
    const manual = readFileSync(join(ROOT, 'docs/values.md'), 'utf8');
    for (const [, code, name] of manual.matchAll(/```\w+\n((?:\/\/|<!--) (\S+\.\w+).*?)```/gs)) {
      writeFileSync(join(folder, name), code);
    }
    program = await startChromium();
    browser = await chromium.connectOverCDP(program.url);
  });
  after(() => program.stop());
  beforeEach(async () => {
    [count, errors] = [1, []];
    const app = express()
      .get('/api/unread', (_, response) => response.json(count))
      .use(express.static(join(folder, 'dist')));
    server = await serve((request, response) => app(request, response));
    page = (await browser.newPage()).on('pageerror', (error) => errors.push(error));
  });
  afterEach(async () => {
    await page.close();
    await server.close();
    expect(errors).to.eql([]);
  });

  const bundle = (options) =>
    build({
      root: folder,
      configFile: false,
      logLevel: 'error',
      plugins: [react(), vue(), svelte({ configFile: false })],
      resolve: { alias: { 'react-native': join(folder, 'react-native.js') } },
      // Strict Mode does its checks only in a build for development.
      define: { 'process.env.NODE_ENV': '"development"' },
      build: { minify: false, ...options },
    });

  async function visit(code) {
    writeFileSync(join(folder, 'main.js'), `${code}\n${MOUNT_TWO}`);
    writeFileSync(
      join(folder, 'index.html'),
      '<body><script type="module" src="./main.js"></script>',
    );
    await bundle();
    await page.goto(server.url);
  }
  const bothShow = (text) =>
    eventually(async () => `${await page.locator('b').allTextContents()}` === `${text},${text}`);
  const states = () => page.evaluate(() => Xb.list().map(({ state }) => state));

  for (const [name, code] of Object.entries(FRAMEWORKS)) {
    it(`for ${name} shows each value, on one poller that ends with the last component`, async () => {
      await visit(code);
      await bothShow(1);
      count = 2;
      await bothShow(2);
      expect(await states()).to.have.length(1);
      await page.evaluate(() => unmounts[0]());
      expect(await states()).to.have.length(1);
      await page.evaluate(() => unmounts[1]());
      expect(await states()).to.eql([]);
    });
  }

  it('for each framework renders on a server, with no request and no poller left', async () => {
    writeFileSync(
      join(folder, 'server.js'),
      `import { createElement as h, useSyncExternalStore } from 'react';
      import { renderToString } from 'react-dom/server';
      import { render } from 'svelte/server';
      import { createSSRApp } from 'vue';
      import { renderToString as renderVue } from 'vue/server-renderer';
      import ReactBadge from './Badge.jsx';
      import SvelteBadge from './Badge.svelte';
      import VueBadge from './Badge.vue';
      import { unread } from './unread.js';
      globalThis.fetch = () => process.exit(1);
      const Done = () => String(useSyncExternalStore(unread.subscribe, unread.get, unread.get).done);
      console.log(renderToString([h(ReactBadge, { key: 1 }), h(Done, { key: 2 })]));
      console.log(await renderVue(createSSRApp(VueBadge)), render(SvelteBadge).body);`,
    );
    await bundle({ ssr: 'server.js', outDir: 'server' });
    const html = await run(process.execPath, ['server/server.js'], { cwd: folder });
    expect(html.replace(/<!--.*?-->|\s/g, '')).to.equal('<b></b>false<b></b><b></b>');
  });

  it("for React Native's AppState polls only in the foreground", async () => {
    const requests = () => server.requests.filter(({ url }) => url === '/api/unread').length;
    await visit(`import './app-state.js';\n${FRAMEWORKS.React}`);
    await eventually(async () => `${await states()}` === 'paused');
    await sleep(200);
    expect(requests()).to.equal(0);
    await page.evaluate(() => changeAppState('active'));
    await bothShow(1);
    await page.evaluate(() => changeAppState('background'));
    await eventually(async () => `${await states()}` === 'paused');
    count = 2;
    await page.evaluate(() => changeAppState('active'));
    await bothShow(2);
  });
});
