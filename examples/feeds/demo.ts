// Runs single.ts against 2,000 feeds on loopback, restarts it, and sums up what the hosts saw.
// `npx tsx examples/feeds/demo.ts` takes about two minutes. Argument: the number of feeds on each host.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { busiestSecond, duringBan, statuses } from './world/counts.js';
import { runTrial } from './world/trial.js';

const feedsPerHost = Number(process.argv[2] ?? 100);
if (!Number.isInteger(feedsPerHost) || feedsPerHost < 3) {
  throw new RangeError('the number of feeds on each host must be a whole number, 3 or more');
}

const folder = mkdtempSync(join(tmpdir(), 'xb-feeds-'));
const { hosts, runs } = await runTrial({
  program: 'single.ts',
  store: join(folder, 'state.json'),
  folder,
  feedsPerHost,
  onStep: console.log,
}).finally(() => rmSync(folder, { recursive: true }));

const answers = Object.entries(statuses(hosts)).map(([status, count]) => `${count} × ${status}`);
const [banning, ...others] = duringBan(hosts).map(({ length }) => length);
console.log(`\nanswers: ${answers.join(', ')}`);
console.log(`most requests to one host in a second: ${busiestSecond(hosts)}`);
console.log(
  `during the ban: ${banning} to that host, ${Math.min(...others)} or more to each other`,
);
for (const [index, { expected, deliveries }] of runs.entries()) {
  const found = expected.filter((line) => deliveries.includes(line)).length;
  console.log(
    `${index ? 'after' : 'before'} the restart: ${found} of ${expected.length} changes ` +
      `delivered, and ${deliveries.length - found} other lines`,
  );
}
