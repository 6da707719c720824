// Watches 2,000 devices, with at most 20 requests in flight and no burst at start-up.
// A webhook wakes one by its id, and that call goes to the front of the line.
import { setTimeout as sleep } from 'node:timers/promises';
import { createXb, type Backoff } from 'xb';
import { alarms, hasAlarm, traffic } from './support/devices.js';
import { serve } from './support/server.js';

const xb = createXb({ min: '4s', max: '1 min', jitter: 0.5, start: 'spread', concurrency: 20 });
for (let n = 1; n <= 2000; n++) xb.do(check, { id: `device:${n}` });
const webhook = await serve((request, response) =>
  response.end(`${xb.wake(request.url!.slice(1))}`),
);

async function check({ id, signal, reset }: Backoff): Promise<void> {
  if (!(await hasAlarm(id, signal))) return;
  reset();
  console.log(`${id} has an alarm`);
}

// The rest plays the outside world.
await sleep(2000);
console.log(`${xb.list().filter(({ state }) => state === 'queued').length} devices are queued`);
console.log('calling the webhook for device:42');
alarms.add('device:42');
await fetch(`${webhook}/device:42`, { method: 'POST' });
await sleep(2500);

await xb.close();
console.log(`${traffic.requests} requests, at most ${traffic.mostInFlight} in flight`);
