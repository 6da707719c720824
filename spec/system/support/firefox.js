import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { makeFolder } from '../../support/installed.js';
import { eventually } from '../../support/server.js';
import { connect } from './protocol.js';

const PREFERENCES = {
  // It looks up no name, and so reaches only the addresses that the specs give it.
  'network.dns.disabled': true,
  'network.trr.mode': 5,
  'network.proxy.type': 0,
  'network.captive-portal-service.enabled': false,
  'network.connectivity-service.enabled': false,
  // Tabs of one site would share four processes, and a dialog or a crash in one could stop another.
  'dom.ipc.processCount.webIsolated': 16,
};

/** Starts Firefox, and speaks WebDriver BiDi to it. Playwright drives only a build of its own. */
export async function openFirefox(onPageError) {
  const profile = makeFolder('firefox');
  const lines = Object.entries(PREFERENCES).map(([key, value]) => `user_pref("${key}", ${value});`);
  writeFileSync(join(profile, 'user.js'), lines.join('\n'));
  const flags = ['--headless', '--no-remote', '--profile', profile, '--remote-debugging-port=0'];
  const child = spawn(process.env.FIREFOX ?? 'firefox-esr', flags, {
    env: { ...process.env, HOME: profile, MOZ_CRASHREPORTER_DISABLE: '1' },
    stdio: 'ignore',
    detached: true,
  });
  await once(child, 'spawn');
  const file = join(profile, 'WebDriverBiDiServer.json');
  const written = await eventually(() => existsSync(file) && readFileSync(file, 'utf8'));
  const bidi = await connect(`ws://127.0.0.1:${JSON.parse(written).ws_port}/session`);
  const { send } = bidi;
  await send('session.new', {
    capabilities: { alwaysMatch: { unhandledPromptBehavior: 'ignore' } },
  });
  await send('session.subscribe', {
    events: ['log.entryAdded', 'browsingContext.userPromptOpened'],
  });
  bidi.on(
    'log.entryAdded',
    ({ params }) => params.type === 'javascript' && onPageError(params.text),
  );

  /** Each page has a window of its own, so that all can be visible. */
  async function openPage(url) {
    const { context } = await send('browsingContext.create', { type: 'window' });
    await send('browsingContext.navigate', { context, url, wait: 'complete' });
    let cover;
    async function uncover() {
      if (cover) await send('browsingContext.close', cover);
      cover = undefined;
    }
    return {
      async evaluate(action) {
        const { result, exceptionDetails } = await send('script.evaluate', {
          expression: `(async () => JSON.stringify([await (${action})()].filter((v) => v !== undefined)))()`,
          target: { context },
          awaitPromise: true,
        });
        if (exceptionDetails) throw new Error(exceptionDetails.text);
        return JSON.parse(result.value)[0];
      },
      /** Another tab in its window hides it. */
      async setVisible(visible) {
        if (visible) return uncover();
        cover ??= await send('browsingContext.create', { type: 'tab', referenceContext: context });
      },
      dialogOpens: () => once(bidi, 'browsingContext.userPromptOpened'),
      closeDialog: () => send('browsingContext.handleUserPrompt', { context }),
      close: () => send('browsingContext.close', { context }).then(uncover),
    };
  }

  return {
    openPage,
    async stop() {
      bidi.close();
      // With its helper processes, which would go on writing to the profile.
      process.kill(-Number(child.pid), 'SIGKILL');
      await once(child, 'exit');
    },
  };
}
