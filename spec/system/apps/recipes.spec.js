import { cpSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { svelte } from '@sveltejs/vite-plugin-svelte';
import react from '@vitejs/plugin-react';
import vue from '@vitejs/plugin-vue';
import { expect } from 'chai';
import express from 'express';
import { chromium } from 'playwright-core';
import { build } from 'vite';
import { blocksOf, readPage } from '../../support/docs.js';
import { installPacked, makeFolder } from '../../support/installed.js';
import { ROOT, run } from '../../support/process.js';
import { eventually, serve } from '../../support/server.js';
import { startChromium } from '../support/chromium.js';

/** Each defines `show`, which mounts the recipe's component and returns what unmounts it. */
const FRAMEWORKS = {
  React: `import { createElement as h, StrictMode } from 'react';
    import { createRoot } from 'react-dom/client';
    import Badge from './Badge.tsx';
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

const MOUNT_TWO = `window.unmounts = [1, 2].map(() =>
  show(document.body.appendChild(document.createElement('p'))),
);`;

const QUICKLY = 'Xb.init({ min: 20, max: 20 });';

const APP_STATE = `export const AppState = {
  currentState: 'background',
  addEventListener(type, listener) {
    window[type + 'AppState'] = (state) => listener((AppState.currentState = state));
  },
};`;

/** The second badge and the job hydrate only when the spec calls `hydrateLate`. */
const SUSPENDED_PAGE = `import { Suspense, use, useEffect } from 'react';
  import Badge from './Badge';
  import Job from './Job';
  const late = new Promise((resolve) => (globalThis.hydrateLate = resolve));
  function Late() {
    if (!import.meta.env.SSR) use(late);
    useEffect(() => void (window.isHydrated = true));
    return <><Badge /><Job id={1} /></>;
  }
  export const page = <><Badge /><Job id={1} /><Suspense fallback="Loading"><Late /></Suspense></>;`;

const ORDERS = `import { QueryClient, QueryClientProvider } from '@tanstack/react-query';
  import { StrictMode } from 'react';
  import { createRoot } from 'react-dom/client';
  import { useOrders } from './useOrders';
  function Orders() {
    const { data, error } = useOrders();
    return <b>{error?.message ?? data?.join()}</b>;
  }
  window.root = createRoot(document.querySelector('main'));
  root.render(
    <StrictMode>
      <QueryClientProvider client={new QueryClient()}><Orders /></QueryClientProvider>
    </StrictMode>,
  );`;

describe('The recipe in docs/frameworks.md', () => {
  const recipes = {};
  let folder, program, browser, page, server, answers, errors;

  const write = (name, text) => writeFileSync(join(folder, name), text);

  before(async () => {
    // The frameworks are found in the folder above, and the packed xb beside the recipes.
    const outer = makeFolder('recipes');
    symlinkSync(join(ROOT, 'spec/system/node_modules'), join(outer, 'node_modules'));
    mkdirSync((folder = join(outer, 'project')));
    cpSync((await installPacked()).cwd, folder, { recursive: true });
    symlinkSync(
      join(ROOT, 'examples/app/node_modules/@types'),
      join(folder, 'node_modules/@types'),
    );
    write('package.json', '{ "type": "module" }');
    write('app-state-stand-in.js', APP_STATE);
    for (const { code } of blocksOf(readPage('docs/frameworks.md'))) {
      const name = code.match(/^(?:\/\/|<!--) (\S+)/)[1];
      write(name, (recipes[name] = code));
    }
    program = await startChromium();
    browser = await chromium.connectOverCDP(program.url);
  });
  after(() => program.stop());
  beforeEach(async () => {
    errors = [];
    answers = { unread: 1, 'jobs/1': 10, 'jobs/2': 20, orders: ['tea'] };
    const app = express()
      .use('/api', ({ path }, response) => {
        const answer = answers[path.slice(1)];
        if (typeof answer === 'function') answer(response);
        else response.json(answer);
      })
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
      resolve: { alias: { 'react-native': join(folder, 'app-state-stand-in.js') } },
      // Strict Mode does its checks only in a build for development.
      define: { 'process.env.NODE_ENV': '"development"' },
      build: { minify: false, ...options },
    });

  async function visit(code, html = '') {
    write('main.jsx', `import Xb from 'xb';\nwindow.Xb = Xb;\n${code}`);
    write('index.html', `<main>${html}</main><script type="module" src="./main.jsx"></script>`);
    await bundle();
    await page.goto(server.url);
  }

  /** Gives what a program prints. It fails if the program makes a request or does not end. */
  async function runOnServer(code) {
    write('server.jsx', `globalThis.fetch = () => process.exit(1);\n${code}`);
    await bundle({ ssr: 'server.jsx', outDir: 'server' });
    return run(process.execPath, ['server/server.js'], { cwd: folder });
  }

  const badgesShow = (...texts) =>
    eventually(async () => `${await page.locator('b').allTextContents()}` === `${texts}`);
  const bars = () => page.locator('progress').evaluateAll((all) => all.map(({ value }) => value));
  const barsShow = (...values) => eventually(async () => `${await bars()}` === `${values}`);
  const pollers = () => page.evaluate(() => Xb.list());
  const states = async () => (await pollers()).map(({ state }) => state);
  const requests = (path) => server.requests.filter(({ url }) => url === `/api/${path}`).length;

  it('has right types, with no `any`', async () => {
    write(
      'types.ts',
      `import { useOrders } from './useOrders';
      import { progress, unread } from './values';
      export const numbers: number[] = [unread.get().value, progress(1).getInitial().value];
      // @ts-expect-error
      unread.get().value.length;
      // @ts-expect-error
      progress(1).get().value.length;
      // @ts-expect-error
      useOrders().data?.toFixed();`,
    );
    const files = Object.keys(recipes).filter((name) => /\.tsx?$/.test(name));
    const flags = '--noEmit --strict --skipLibCheck --jsx react-jsx --module preserve'.split(' ');
    const tsc = join(ROOT, 'node_modules/.bin/tsc');
    expect(await run(tsc, [...flags, ...files, 'types.ts'], { cwd: folder })).to.equal('');
  });

  for (const [name, code] of Object.entries(FRAMEWORKS)) {
    it(`for ${name} shows each value, on one poller that ends with the last component`, async () => {
      await visit(QUICKLY + code + MOUNT_TWO);
      await badgesShow(1, 1);
      answers.unread = 2;
      await badgesShow(2, 2);
      expect(await states()).to.have.length(1);
      await page.evaluate(() => unmounts[0]());
      expect(await states()).to.have.length(1);
      await page.evaluate(() => unmounts[1]());
      expect(await states()).to.eql([]);
    });
  }

  it('for each framework renders on a server, with no request and no poller left', async () => {
    const html = await runOnServer(`import { renderToString } from 'react-dom/server';
      import { render } from 'svelte/server';
      import { createSSRApp } from 'vue';
      import { renderToString as renderVue } from 'vue/server-renderer';
      import ReactBadge from './Badge.tsx';
      import SvelteBadge from './Badge.svelte';
      import VueBadge from './Badge.vue';
      console.log(renderToString(<ReactBadge />));
      console.log(await renderVue(createSSRApp(VueBadge)), render(SvelteBadge).body);`);
    expect(html.replace(/<!--.*?-->|\s/g, '')).to.equal('<b>0</b>'.repeat(3));
  });

  describe('for React, with a Suspense boundary that hydrates after the first value', () => {
    afterEach(() => write('Badge.tsx', recipes['Badge.tsx']));

    /** Gives React's complaints, and whether it kept the elements that the server made. */
    async function hydrate() {
      write('page.jsx', SUSPENDED_PAGE);
      const html = await runOnServer(`import { renderToString } from 'react-dom/server';
        import { page } from './page';
        console.log(renderToString(page));`);
      const complaints = [];
      page.on('console', (message) => {
        if (message.type() === 'error' && !message.location().url.endsWith('favicon.ico')) {
          complaints.push(message.text());
        }
      });
      await visit(
        `import { hydrateRoot } from 'react-dom/client';
        import { page } from './page';
        window.rendered = [...document.querySelectorAll('main *')];
        hydrateRoot(document.querySelector('main'), page, {
          onRecoverableError: (error) => console.error(error.message),
        });`,
        html,
      );
      await badgesShow(1, 0);
      await barsShow(10, 0);
      await page.evaluate(() => hydrateLate());
      await page.waitForFunction(() => window.isHydrated);
      await badgesShow(1, 1);
      await barsShow(10, 10);
      const isKept = await page.evaluate(() => rendered.every((each) => each.isConnected));
      return { complaints, isKept };
    }

    it('hydrates cleanly', async () => {
      expect(await hydrate()).to.eql({ complaints: [], isKept: true });
    });

    it('would not, with `get` in place of `getInitial`', async () => {
      write('Badge.tsx', recipes['Badge.tsx'].replace('getInitial', 'get'));
      const { complaints, isKept } = await hydrate();
      expect(complaints.join()).to.include('Hydration failed');
      expect(isKept).to.equal(false);
    });
  });

  describe('for values by key', () => {
    const showJobs = (...ids) => page.evaluate((all) => show(all), ids);

    beforeEach(() =>
      visit(`${QUICKLY}
        import { StrictMode } from 'react';
        import { flushSync } from 'react-dom';
        import { createRoot } from 'react-dom/client';
        import Badge from './Badge';
        import Job from './Job';
        import { onLogout } from './values';
        const root = createRoot(document.querySelector('main'));
        window.onLogout = onLogout;
        window.show = (ids) => {
          const jobs = ids.map((id, index) => <Job key={index} id={id} />);
          flushSync(() => root.render(<StrictMode><Badge />{jobs}</StrictMode>));
        };`),
    );

    it('shares a poller, shows the last value on going back, and ends with the job', async () => {
      await showJobs(1, 1);
      await barsShow(10, 10);
      expect(await pollers()).to.have.length(2);
      await showJobs(2, 2);
      await barsShow(20, 20);
      expect(await pollers()).to.have.length(2);
      let waiting;
      answers['jobs/1'] = (response) => (waiting = response);
      await showJobs(1, 2);
      expect(await bars()).to.eql([10, 20]);
      await eventually(() => waiting);
      waiting.json(100);
      await barsShow(100, 20);
      await eventually(async () => (await pollers()).length === 2);
    });

    it("shows nothing of the last user's after a logout, and then the next user's", async () => {
      answers['jobs/1'] = 100;
      await showJobs(1, 2);
      await barsShow(100, 20);
      await badgesShow(1);
      await showJobs(1);
      const refuse = (response) => response.sendStatus(401);
      answers = { unread: refuse, 'jobs/1': refuse, 'jobs/2': refuse };
      await page.evaluate(() => onLogout());
      await badgesShow(0);
      await showJobs(1, 2);
      expect(await bars()).to.eql([0, 0]);
      answers = { unread: 7, 'jobs/1': 30, 'jobs/2': 40 };
      await badgesShow(7);
      await barsShow(30, 40);
    });
  });

  it("for React Native's AppState polls only in the foreground", async () => {
    await visit(`import './app-state';\n${QUICKLY}${FRAMEWORKS.React}${MOUNT_TWO}`);
    await eventually(async () => `${await states()}` === 'paused');
    expect((await pollers())[0].calls).to.equal(0);
    await page.evaluate(() => changeAppState('active'));
    await badgesShow(1, 1);
    await page.evaluate(() => changeAppState('background'));
    await eventually(async () => `${await states()}` === 'paused');
    answers.unread = 2;
    await page.evaluate(() => changeAppState('active'));
    await badgesShow(2, 2);
  });

  it('for TanStack Query backs off, resets on news, and ends with its component', async () => {
    await visit(`Xb.init({
        min: 20,
        max: 160,
        jitter: 0,
        onCall: ({ id }) => (window.delays ??= []).push(Xb.inspect(id)?.delayMs),
      });
      ${ORDERS}`);
    const delays = () => page.evaluate(() => window.delays?.join() ?? '');
    await badgesShow('tea');
    await eventually(async () => (await delays()).includes('20,40,80,160,160'));
    answers.orders = (response) => response.sendStatus(500);
    await badgesShow('status 500');
    expect(await delays()).not.to.include('160,20');
    answers.orders = ['tea', 'milk'];
    await badgesShow('tea,milk');
    await eventually(async () => (await delays()).includes('160,20,40'));
    await page.evaluate(() => root.unmount());
    expect(await pollers()).to.eql([]);
  });

  describe('against `Retry-After: 30`', () => {
    const [top] = blocksOf(readPage('docs/values.md'));

    for (const [name, path, code] of [
      ['for values', 'unread', FRAMEWORKS.React + MOUNT_TWO],
      // Under Strict Mode, TanStack makes a request of its own and aborts it.
      ['for TanStack Query', 'orders', ORDERS.replace(/<\/?StrictMode>/g, '')],
      [
        'and the one at the top of docs/values.md',
        'unread',
        `import { unread } from './top';\nunread.subscribe(() => {});`,
      ],
    ]) {
      it(`${name} makes one request in those 30 s`, async () => {
        write('top.ts', top.code);
        const refuse = (response) => response.set('retry-after', '30').sendStatus(429);
        const firstRequest = new Promise((resolve) => (answers[path] = resolve));
        await page.clock.install({ time: 0 });
        await page.clock.pauseAt(60_000);
        await visit(code);
        const calls = async () => (await pollers())[0]?.calls;
        await eventually(() => page.clock.runFor(1).then(calls));
        refuse(await firstRequest);
        answers[path] = refuse;
        await eventually(async () => `${await states()}` === 'waiting');
        await page.clock.runFor(29_000);
        expect([await calls(), requests(path)]).to.eql([1, 1]);
        await page.clock.runFor(5000);
        await eventually(() => requests(path) === 2);
      });
    }
  });
});
