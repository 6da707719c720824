// A worker process, which tells its parent of each call. Each call saves a count of the calls.
// A poller's data says how long calls take, or is a URL to fetch, or 'kill' for one that kills itself.
import { setTimeout as sleep } from 'node:timers/promises';
import { createFleet } from 'xb/bullmq';

const { name, options, worker, skewMs = 0 } = JSON.parse(process.argv[2]);
const trueNow = Date.now;
Date.now = () => trueNow() + skewMs;
const fleet = createFleet(name, { ...options, onError() {} });

fleet.work(
  async ({ id, attempt, saved = 0, save, kill, holdGroupMs }, data = 0) => {
    const tell = (event) => process.send({ event, id, attempt, saved, data, at: trueNow() });
    tell('start');
    save(saved + 1);
    if (data === 'kill') return kill();
    if (typeof data === 'number') await sleep(data);
    else holdGroupMs(await (await fetch(data)).json());
    tell('end');
  },
  { worker },
);
process.on('message', async (id) => process.send({ event: 'did', id, added: await fleet.do(id) }));
process.on('SIGTERM', () => fleet.close().then(() => process.disconnect()));
process.send({ event: 'ready' });
