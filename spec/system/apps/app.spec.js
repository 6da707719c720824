import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { chromium } from 'playwright-core';
import { installPacked, makeFolder } from '../../support/installed.js';
import { ROOT, run } from '../../support/process.js';
import { eventually, freePort } from '../../support/server.js';
import { startChromium } from '../support/chromium.js';

const APP = join(ROOT, 'examples/app');

/** The specs go through one visit in order. It is to a copy of the app, on the packed package. */
describe('The example app', () => {
  let folder, vite, url, program, page;
  const requests = [];
  const errors = [];

  function edit(file, text, replacement) {
    const source = readFileSync(join(folder, file), 'utf8');
    expect(source).to.include(text);
    writeFileSync(join(folder, file), source.replace(text, replacement));
  }

  before(async () => {
    const root = makeFolder('app');
    folder = join(root, 'examples/app');
    cpSync(join((await installPacked()).cwd, 'node_modules/xb'), root, { recursive: true });
    cpSync(join(ROOT, 'tsconfig.json'), join(root, 'tsconfig.json'));
    cpSync(APP, folder, { recursive: true, filter: (path) => !path.endsWith('node_modules') });
    symlinkSync(join(APP, 'node_modules'), join(folder, 'node_modules'));
    edit('main.tsx', 'createRoot(', "import Xb from 'xb';\nwindow.Xb = Xb;\ncreateRoot(");
    edit('app.tsx', 'return <mark>', 'window.renders = (window.renders ?? 0) + 1;\nreturn <mark>');

    const port = await freePort();
    url = `http://127.0.0.1:${port}`;
    const args = ['node_modules/vite/bin/vite.js', '--port', port, '--strictPort'];
    vite = spawn(process.execPath, args, { cwd: folder, stdio: 'ignore' });
    await eventually(() => fetch(url).catch(() => false));
    program = await startChromium();
    page = await (await chromium.connectOverCDP(program.url)).newPage();
    page.on('pageerror', (error) => errors.push(error));
    page.on('request', (request) => {
      const path = request.url().split('/api/')[1];
      if (path && request.method() === 'GET') requests.push(path);
    });
    await page.goto(url);
  });
  after(() => Promise.all([program?.stop(), vite.kill() && once(vite, 'exit')]));
  afterEach(() => void expect(errors).to.eql([]));

  const post = (path) => fetch(`${url}/api/${path}`, { method: 'POST' });
  const sent = (name) => requests.filter((path) => path.startsWith(name));
  const badges = () => page.locator('mark').allTextContents();
  const badgesShow = (count) =>
    eventually(async () => `${await badges()}` === `${[count, count, count]}`);
  const click = (name) => page.getByRole('button', { name, exact: true }).click();
  const pollers = () => page.evaluate(() => Xb.list());

  it('has right types, and a data layer of under 25 lines', async () => {
    expect(await run(join(ROOT, 'node_modules/.bin/tsc'), ['-p', APP])).to.equal('');
    expect(readFileSync(join(APP, 'data.ts'), 'utf8').split('\n').length).to.be.below(25);
  });

  it("shows a job's progress, and stops asking when it is done", async () => {
    await page.getByText('Export finished').waitFor();
    expect(await page.locator('progress').getAttribute('value')).to.equal('100');
    expect(sent('job')).to.have.length(4);
    expect(await pollers()).to.have.length(2);
  });

  it('shows three badges on one stream of requests', async () => {
    await badgesShow(3);
    await eventually(async () => {
      const calls = (await pollers()).map((poller) => poller.calls);
      return `${calls}` === `${[sent('unread').length, sent('messages').length]}`;
    });
  });

  it('renders no badge again for an unchanged value', async () => {
    const before = await page.evaluate(() => window.renders);
    await page.evaluate(async () => {
      const { unread } = await import('/data.ts');
      for (let i = 0; i < 3; i++) await unread.refresh();
    });
    expect(await page.evaluate(() => window.renders))
      .to.equal(before)
      .and.be.above(0);
  });

  it('asks for the chat from its cursor', async () => {
    await page.getByLabel('Message').fill('<i>Hi</i>');
    await click('Send');
    await eventually(() => sent('messages').at(-1) === 'messages?after=2');
    expect(await page.locator('li').allTextContents()).to.eql(['Hello', '<i>Hi</i>']);
    expect([...new Set(sent('messages'))]).to.eql([0, 1, 2].map((id) => `messages?after=${id}`));
  });

  it('has a refresh button that waits for the fresh result', async () => {
    let release;
    const released = new Promise((resolve) => (release = resolve));
    await page.route('**/api/unread', (route) => released.then(() => route.continue()));
    await click('Refresh');
    await page.getByRole('button', { name: 'Refreshing…', disabled: true }).waitFor();
    await post('messages?text=News');
    release();
    await page.getByRole('button', { name: 'Refresh', exact: true }).waitFor();
    expect(await badges()).to.eql(['5', '5', '5']);
    await page.unrouteAll({ behavior: 'wait' });
  });

  it('counts down to a retry, keeps the value, and retries on a click', async () => {
    await post('outage');
    await page
      .getByText('The server answered 503. Retrying in 5 s.')
      .or(page.getByText('Retrying in 4 s.'))
      .waitFor();
    expect(await badges()).to.eql(['5', '5', '5']);
    await post('outage');
    await click('Retry now');
    await page.getByRole('alert').waitFor({ state: 'detached' });
    // Only a refresh brings the delay back to min while the value is unchanged.
    expect((await pollers())[0].delayMs).to.be.at.most(2000);
  });

  it('adds no poller at a hot reload, of components or of the data layer', async () => {
    await page.evaluate(() => (window.isSameVisit = true));
    edit('app.tsx', 'Inbox', 'Mailbox');
    await page.getByText('Mailbox').waitFor();
    expect(await pollers()).to.have.length(2);
    for (const [from, to] of [
      ["'unread'", "'unread?1'"],
      ['unread?1', 'unread?2'],
    ]) {
      edit('data.ts', from, to);
      await eventually(() => sent(to.replaceAll("'", '')).length);
      await badgesShow(5);
    }
    await page.getByText('Export finished').waitFor();
    expect(await pollers()).to.have.length(2);
    expect(await page.evaluate(() => window.isSameVisit)).to.equal(true);
  });
});
