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
import { setHidden } from '../support/visibility.js';

const APP = join(ROOT, 'examples/app');
const HELLO = 'Hello, Ada. How can we help?';
const REPLY = 'Is there anything else?';

/** The specs visit a copy of the app, on the packed package. Each begins signed in as Ada. */
describe('The example app', () => {
  let folder, vite, url, program, browser, context, page, requests, errors;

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
    edit('main.tsx', 'createRoot(', 'window.Xb = Xb;\ncreateRoot(');
    edit('chat.tsx', 'const unsent', 'window.renders = (window.renders ?? 0) + 1;\nconst unsent');
    edit('server.ts', 'LATENCY_MS = 200', 'LATENCY_MS = 10');
    edit('server.ts', 'JOB_MS = 6000', 'JOB_MS = 2000');
    edit(
      'server.ts',
      "case 'POST /demo/expire':",
      `case 'POST /demo/forget':
        accounts.clear();
        usersByToken.clear();
      case 'POST /demo/mend':
        outage.until = 0;
        return ok();
      $&`,
    );

    const port = await freePort();
    url = `http://127.0.0.1:${port}`;
    const args = ['node_modules/vite/bin/vite.js', '--port', port, '--strictPort'];
    vite = spawn(process.execPath, args, { cwd: folder, stdio: 'ignore' });
    await eventually(() => fetch(url).catch(() => false));
    program = await startChromium();
    browser = await chromium.connectOverCDP(program.url);
  });
  after(() => Promise.all([program?.stop(), vite.kill() && once(vite, 'exit')]));
  beforeEach(async () => {
    [requests, errors] = [[], []];
    await demo('forget');
    context = await browser.newContext();
    context.on('weberror', (error) => errors.push(error.error()));
    context.on('request', (request) => {
      const path = request.url().split('/api/')[1];
      if (path) requests.push({ line: `${request.method()} ${path}`, tab: request.frame().page() });
    });
    page = await openTab();
    await click('Sign in as Ada');
    await chatShows([HELLO]);
    await unreadShows(1);
  });
  afterEach(async () => {
    await context.close();
    expect(errors).to.eql([]);
  });

  const demo = (event) => fetch(`${url}/api/demo/${event}`, { method: 'POST' });
  const sent = (part) => requests.filter(({ line }) => line.includes(part));
  const button = (name, tab = page) => tab.getByRole('button', { name, exact: true });
  const click = (name, tab) => button(name, tab).click();
  const field = () => page.getByLabel('Message', { exact: true });
  const texts = (selector, tab = page) => tab.locator(selector).allTextContents();
  const pollers = (tab = page) => tab.evaluate(() => Xb.list());
  const focused = () =>
    page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.textContent);

  /** Waits until the elements have just these texts, and else fails with what they have. */
  async function shows(selector, expected, tab) {
    const isShown = async () => `${await texts(selector, tab)}` === `${expected}`;
    await eventually(isShown, 20_000).catch(async () =>
      expect(await texts(selector, tab)).to.eql(expected),
    );
  }
  const chatShows = (messages, tab) => shows('[role=log] li:not(.unsent) p', messages, tab);
  const unreadShows = (count, tab) => shows('mark', [`${count}`], tab);

  async function openTab() {
    const tab = await context.newPage();
    await tab.goto(url);
    return tab;
  }

  async function send(text) {
    await field().fill(text);
    await click('Send');
  }

  /** Lets every poller back off for an hour, so that no poll can do a button's work for it. */
  async function backOffFully(tab = page) {
    await tab.evaluate(() => {
      for (const { id } of Xb.list()) Xb.update(id, { min: 50, max: '1h', factor: 1e5, jitter: 0 });
    });
    await eventually(async () => (await pollers(tab)).every(({ dueInMs }) => dueInMs > 60_000));
  }

  /** The server answers such requests, but the page gets no answer until `release` is called. */
  async function delayAnswers(method, path) {
    const gate = { count: 0 };
    const released = new Promise((resolve) => (gate.release = resolve));
    await context.route(`**/api/**/${path}*`, async (route) => {
      if (route.request().method() !== method) return route.fallback();
      const response = await route.fetch();
      gate.count++;
      await released;
      await route.fulfill({ response });
    });
    gate.end = async () => {
      gate.release();
      await context.unrouteAll({ behavior: 'wait' });
    };
    return gate;
  }

  it('has right types', async () => {
    expect(await run(join(ROOT, 'node_modules/.bin/tsc'), ['-p', APP])).to.equal('');
  });

  describe('sends a message', () => {
    it('as text in the body, and then polls from its cursor', async () => {
      const text = '<i>Hi</i> & #1?';
      await send(text);
      await chatShows([HELLO, text]);
      await eventually(() => sent('messages?after=2').length);
      expect(sent('POST users').map(({ line }) => line)).to.eql(['POST users/Ada/messages']);
    });

    it('and shows it with no poll', async () => {
      await backOffFully();
      await context.route('**/messages?*', () => {});
      await send('Hi');
      await chatShows([HELLO, 'Hi']);
    });

    it('that was written offline, once the network is back', async () => {
      await context.setOffline(true);
      await shows('[role=status]', ['You are offline. This page will catch up.']);
      await send('Hi');
      await shows('.unsent [role=alert]', ['The server cannot be reached.']);
      await chatShows([HELLO]);
      await context.setOffline(false);
      await shows('[role=status]', ['']);
      await click('Send again');
      await chatShows([HELLO, 'Hi']);
      await shows('.unsent', []);
      expect(await focused()).to.equal('Messages');
    });

    it('or keeps it with the reason for its refusal, to be edited', async () => {
      const long = 'x'.repeat(501);
      await send(long);
      await shows('.unsent [role=alert]', ['A message can have 500 characters at most.']);
      await field().fill('and more');
      await click('Edit');
      expect(await field().inputValue()).to.equal(`${long} and more`);
      expect([await texts('.unsent'), await focused()]).to.eql([[], 'Message']);
    });

    it('once for a double click, and not at all if it is blank', async () => {
      await send('   ');
      await field().fill('Hi');
      await button('Send').dblclick();
      await chatShows([HELLO, 'Hi']);
      expect(sent('POST users')).to.have.length(1);
    });

    it('once, if it is sent again because its answer was lost', async () => {
      await backOffFully();
      const loseAnswer = (route) => route.fetch().then(() => route.abort());
      await context.route('**/messages', loseAnswer, { times: 1 });
      await send('Hi');
      await click('Send again');
      await shows('.unsent', []);
      await chatShows([HELLO, 'Hi']);
    });

    it('while the next is being typed', async () => {
      await backOffFully();
      const gate = await delayAnswers('POST', 'messages');
      await field().pressSequentially('One\nTw');
      await shows('.unsent p', ['One']);
      await gate.end();
      await chatShows([HELLO, 'One']);
      await page.keyboard.type('o\n');
      await chatShows([HELLO, 'One', 'Two']);
    });

    it('and shows it once, if a poll brings it before its answer does', async () => {
      const gate = await delayAnswers('POST', 'messages');
      await send('Hi');
      await eventually(() => gate.count);
      await click('Refresh');
      await chatShows([HELLO, 'Hi']);
      expect(await texts('.unsent')).to.eql([]);
      await gate.end();
    });
  });

  it('marks as read, and no poll from before brings the count back', async () => {
    expect(await page.title()).to.equal('(1) Inbox');
    const gate = await delayAnswers('GET', 'unread');
    await click('Refresh');
    await eventually(() => gate.count);
    await click('Mark as read');
    await unreadShows(0);
    await page.evaluate(() => {
      const mark = document.querySelector('mark');
      const everything = { subtree: true, characterData: true, childList: true };
      new MutationObserver(() => (window.hasChanged = true)).observe(mark, everything);
    });
    await gate.end();
    await backOffFully();
    expect(await page.evaluate(() => window.hasChanged)).to.equal(undefined);
    expect(await page.title()).to.equal('Inbox');
  });

  it('starts one job for a double click, and stops asking when it is done', async () => {
    const before = (await pollers()).length;
    await button('Start an export').dblclick({ delay: 100 });
    await shows('.job span', ['Finished']);
    expect(
      await page.getByRole('progressbar', { name: 'Export 1' }).getAttribute('value'),
    ).to.equal('100');
    expect(sent('POST users')).to.have.length(1);
    expect(await pollers()).to.have.length(before);
  });

  describe('in two tabs', () => {
    let other;

    beforeEach(async () => {
      other = await openTab();
      await chatShows([HELLO], other);
    });

    it('polls from one, and shows the news and writes of each in both', async () => {
      await demo('message');
      await click('Refresh', other);
      await unreadShows(2, other);
      await send('Hi');
      await chatShows([HELLO, REPLY, 'Hi'], other);
      await click('Mark as read', other);
      await unreadShows(0);
      expect(sent('GET').filter(({ tab }) => tab === other)).to.eql([]);
      expect(await texts('[role=status]', other)).to.eql(['']);
    });

    it('follows each job from one, to its end in both', async () => {
      await click('Start an export');
      await other.getByText('Export 1').waitFor();
      await click('Start an export', other);
      for (const tab of [page, other]) await shows('.job span', ['Finished', 'Finished'], tab);
      const tabsByJob = {};
      for (const { line, tab } of sent('GET jobs')) (tabsByJob[line] ??= new Set()).add(tab);
      expect(Object.values(tabsByJob).map(({ size }) => size)).to.eql([1, 1]);
    });

    it('goes on when the polling tab is closed', async () => {
      await page.close();
      await demo('message');
      await chatShows([HELLO, REPLY], other);
    });

    it('says in both that they are offline', async () => {
      await context.setOffline(true);
      for (const tab of [page, other]) await tab.getByText('You are offline').waitFor();
      await context.setOffline(false);
      for (const tab of [page, other]) await shows('[role=status]', [''], tab);
    });

    it("changes user in both, and keeps nothing of the last one's", async () => {
      await send('A secret');
      await click('Start an export');
      await chatShows([HELLO, 'A secret'], other);
      await other.getByText('Export 1').waitFor();
      await field().fill('A secret draft');
      await click('Sign out', other);
      await button('Sign in as Grace').waitFor();
      for (const tab of [page, other]) {
        await tab.evaluate(() => {
          const look = () =>
            (window.hasLeaked ||= /secret|Export 1|Hello, Ada/.test(document.body.innerHTML));
          new MutationObserver(look).observe(document.body, { subtree: true, childList: true });
        });
      }
      await click('Sign in as Grace');
      for (const tab of [page, other]) {
        await chatShows(['Hello, Grace. How can we help?'], tab);
        expect(await tab.evaluate(() => window.hasLeaked)).to.equal(false);
        expect(await keptFor('Ada', tab)).to.eql([0, [], []]);
      }
    });
  });

  const keptFor = (user, tab = page) =>
    tab.evaluate(async (name) => {
      const { unread, chat, exportList } = await import('/data.ts');
      return [unread, chat, exportList].map((values) => values(name).get().value);
    }, user);

  it('forgets the user at a 401, and works again after a sign-in', async () => {
    await backOffFully();
    await click('End the session');
    await shows('[aria-disabled=true]', []);
    await click('Refresh');
    await button('Sign in as Ada').waitFor();
    expect(await keptFor('Ada')).to.eql([0, [], []]);
    await click('Sign in as Ada');
    await chatShows([HELLO]);
    expect(await texts('[role=alert]')).to.eql([]);
  });

  it('keeps nothing from a write that is answered after the sign-out', async () => {
    const gate = await delayAnswers('POST', 'messages');
    await send('A secret');
    await eventually(() => gate.count);
    await click('Sign out');
    await button('Sign in as Ada').waitFor();
    await gate.end();
    await click('Sign in as Grace');
    await chatShows(['Hello, Grace. How can we help?']);
    expect(await keptFor('Ada')).to.eql([0, [], []]);
  });

  it('shows each failure beside its value, with a countdown outside the alert', async () => {
    await context.route('**/api/jobs/*', (route) => route.fulfill({ status: 502, body: '<h1>' }));
    await click('Start an export');
    await page.getByText('Export 1 could not be updated. The server answered 502.').waitFor();
    await context.unrouteAll();
    await demo('fail');
    await click('Refresh');
    await shows(
      '[role=alert]',
      ['The count', 'The chat', 'Export 1', 'The list'].map(
        (name) => `${name} could not be updated. The server is down.`,
      ),
    );
    await page
      .getByRole('timer')
      .getByText(/^Trying again in \d+ s\.$/)
      .first()
      .waitFor();
    await chatShows([HELLO]);
    await click('Mark as read');
    await page.getByText('That did not work. The server is down.').waitFor();
    await demo('mend');
    await click('Mark as read');
    await click('Refresh');
    await shows('[role=alert]', []);
    await shows('.job span', ['Finished']);
  });

  it('says why it cannot load, and loads when it can', async () => {
    await demo('fail');
    await page.reload();
    await shows('[role=alert]', ['The page could not be updated. The server is down.']);
    await demo('mend');
    await chatShows([HELLO]);
  });

  it('obeys Retry-After, even when Refresh is pressed', async () => {
    await backOffFully();
    await demo('limit');
    requests.length = 0;
    await click('Refresh');
    await eventually(async () => (await texts('[role=alert]')).length === 3);
    await click('Refresh');
    await shows('[aria-disabled=true]', ['Refresh']);
    const [countdown] = await texts('[role=timer]');
    expect(countdown).to.match(/^Trying again in \d+ s\.$/);
    await eventually(async () => (await texts('[role=timer]'))[0] !== countdown);
    expect(requests).to.have.length(3);
  });

  it('brings the chat and the count up to date at Refresh, which waits for them', async () => {
    await backOffFully();
    await demo('message');
    const gate = await delayAnswers('GET', 'messages');
    await click('Refresh');
    await unreadShows(2);
    expect(await texts('[aria-disabled=true]')).to.eql(['Refresh']);
    await gate.end();
    await shows('[aria-disabled=true]', []);
    expect(await texts('[role=log] p')).to.eql([HELLO, REPLY]);
  });

  it('brings them up to date when the network returns', async () => {
    await backOffFully();
    await context.setOffline(true);
    await page.getByText('You are offline').waitFor();
    await demo('message');
    await context.setOffline(false);
    await chatShows([HELLO, REPLY]);
    await unreadShows(2);
  });

  it('rests while it is hidden, and does not call that offline', async () => {
    await setHidden(page, true);
    await eventually(async () => (await pollers()).every(({ state }) => state === 'paused'));
    expect(await texts('[role=status]')).to.eql(['']);
    await demo('message');
    await setHidden(page, false);
    await chatShows([HELLO, REPLY]);
  });

  it('fits a phone, with a long link and every failure, and has controls of 44 px', async () => {
    await page.setViewportSize({ width: 320, height: 568 });
    const link = `https://example.com/${'a'.repeat(200)}`;
    await send(link);
    await click('Start an export');
    await chatShows([HELLO, link]);
    await demo('fail');
    await send(link);
    await click('Refresh');
    await button('Send again').waitFor();
    await page.getByText('The chat could not').waitFor();
    const { widths, heights } = await page.evaluate(() => ({
      widths: [...document.querySelectorAll('html, [role=log]')].map(
        (each) => each.scrollWidth - each.clientWidth,
      ),
      heights: [...document.querySelectorAll('button, input')].map((each) => each.offsetHeight),
    }));
    expect(widths).to.eql([0, 0]);
    expect(heights).to.have.length.above(10);
    expect(Math.min(...heights)).to.be.at.least(44);
  });

  it('never drops the focus', async () => {
    expect(await focused()).to.equal('Ada’s inbox');
    await field().fill('Hi');
    for (const name of ['Refresh', 'Mark as read', 'Send', 'Start an export']) {
      await button(name).press('Enter');
      await shows('[aria-disabled=true], .unsent', []);
      expect(await focused()).to.equal(name);
    }
    await button('Sign out').press('Enter');
    await shows('h1:focus', ['Sign in']);
  });

  it('renders nothing again for an unchanged value', async () => {
    const before = await page.evaluate(() => window.renders);
    await page.evaluate(async () => {
      const { refreshAll } = await import('/data.ts');
      for (let i = 0; i < 3; i++) await refreshAll('Ada');
    });
    expect(await page.evaluate(() => window.renders))
      .to.equal(before)
      .and.be.above(0);
  });

  // This comes last, since Vite serves an edited module under a new address.
  describe('at a hot reload', () => {
    it('adds no poller, for components or for the data layer', async () => {
      const { length } = await pollers();
      await page.evaluate(() => (window.isSameVisit = true));
      edit('chat.tsx', '<h2>Chat', '<h2>Talk');
      await page.getByText('Talk').waitFor();
      expect(await pollers()).to.have.length(length);
      edit('data.ts', 'messages?after', 'messages?edited&after');
      await eventually(() => sent('edited').length);
      await chatShows([HELLO]);
      await eventually(async () => (await pollers()).length === length);
      expect(await page.evaluate(() => window.isSameVisit)).to.equal(true);
    });
  });
});
