import { existsSync, readFileSync } from 'node:fs';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { makeFolder } from '../../support/installed.js';
import { eventually } from '../../support/server.js';

const FLAGS = [
  '--headless',
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
  '--remote-debugging-port=0',
  'about:blank',
];

/** Gives the URL of its DevTools endpoint. */
export async function startChromium() {
  const profile = makeFolder('chromium');
  const flags = [
    ...FLAGS,
    `--user-data-dir=${profile}`,
    ...(process.getuid?.() === 0 ? ['--no-sandbox'] : []),
  ];
  const child = spawn(process.env.CHROMIUM ?? 'chromium', flags, {
    stdio: 'ignore',
    detached: true,
  });
  await once(child, 'spawn');
  const file = join(profile, 'DevToolsActivePort');
  const port = await eventually(() => existsSync(file) && parseInt(readFileSync(file, 'utf8')));
  return {
    url: `http://127.0.0.1:${port}`,
    async stop() {
      // With its helper processes, which would go on writing to the profile.
      process.kill(-Number(child.pid), 'SIGKILL');
      await once(child, 'exit');
    },
  };
}
