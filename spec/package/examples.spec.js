import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { expect } from 'chai';
import { exampleArgs, ROOT, runExample } from '../support/process.js';

const OUTPUTS = {
  'poll.ts': /^25 ms █\n {2}50 ms ██\n 100 ms ████\n.*news: version \d\n {2}25 ms █[^█]/s,
  'classic.cjs': /^hello\nare you there\?\nbye$/,
  'machine.ts': /^503 after 0 waits\n.*\n200 after 3 waits$/s,
  'export.ts': /100%\nready: report.csv$/,
  'export.ts --hang --deadline 1s': /^export at 25%\nGiveUpError: .*deadline/,
  'devices.ts': /device:42 has an alarm\n\d{3,4} requests, at most (1\d|20) in flight$/,
  'outbox.ts 2s': /^sent: lunch\?\nsent: hello\nnot sent: \(a huge photo\): Error: .* 503$/,
  'url.ts': /^version 0\nversion 1\nversion 2$/,
};

describe('The example', () => {
  for (const [command, output] of Object.entries(OUTPUTS)) {
    it(`${command} runs and ends by itself`, async () => {
      expect(await runExample(command)).to.match(output);
    });
  }

  it('export.ts ends at Ctrl-C while a request hangs', async () => {
    const child = spawn(process.execPath, exampleArgs('export.ts --hang'), { cwd: ROOT });
    await once(child.stdout, 'readable');
    child.kill('SIGINT');
    expect(await text(child.stdout)).to.equal('export at 25%\nError: interrupted\n');
  });

  it('list is whole, but for those that the system specs run', () => {
    const run = Object.keys(OUTPUTS).map((command) => command.split(' ')[0]);
    const others = readdirSync(`${ROOT}/examples`).filter((name) => !run.includes(name));
    expect(others).to.eql(['app', 'feeds', 'fleet.ts', 'playground', 'support']);
  });
});
