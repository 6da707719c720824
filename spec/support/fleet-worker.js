// A worker process, which tells its parent of each call.
// A poller's data says how long calls take, or is 'kill' for one that kills itself.
import { setTimeout as sleep } from 'node:timers/promises';
import { createFleet } from 'xb/bullmq';

const { name, options, worker, skewMs = 0 } = JSON.parse(process.argv[2]);
const trueNow = Date.now;
Date.now = () => trueNow() + skewMs;
const fleet = createFleet(name, { ...options, onError() {} });
const tell = (event, { id, attempt }) => process.send({ event, id, attempt, at: trueNow() });

fleet.work(
  async (backoff, ms = 0) => {
    tell('start', backoff);
    if (ms === 'kill') return backoff.kill();
    await sleep(ms);
    tell('end', backoff);
  },
  { worker },
);
process.on('message', async (id) => process.send({ event: 'did', id, added: await fleet.do(id) }));
process.on('SIGTERM', () => fleet.close().then(() => process.disconnect()));
process.send({ event: 'ready' });
