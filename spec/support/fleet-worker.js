// A worker process, which tells its parent of each call. Each call saves a count of the calls.
// A poller's data says how long calls take, or is a URL to fetch. With 'kill' a call kills its poller,
// with 'crash' its process, and with 'hold' it asks for five minutes and never ends.
import { setTimeout as sleep } from 'node:timers/promises';
import { createFleet } from 'xb/bullmq';

const { name, options, worker, skewMs = 0 } = JSON.parse(process.argv[2]);
const trueNow = Date.now;
Date.now = () => trueNow() + skewMs;
const fleet = createFleet(name, {
  ...options,
  onError: (error, { id } = {}) => id && process.send({ event: 'error', id, text: `${error}` }),
});

fleet.work(
  async ({ id, attempt, saved = 0, save, kill, holdMs, holdGroupMs }, data = 0) => {
    const tell = (event) => process.send({ event, id, attempt, saved, data, at: trueNow() });
    tell('start');
    save(saved + 1);
    if (data === 'kill') return kill();
    if (data === 'crash') return sleep(10).then(() => process.kill(process.pid, 'SIGKILL'));
    if (data === 'hold') return new Promise(() => holdMs(300_000));
    if (typeof data === 'number') await sleep(data);
    else holdGroupMs(await (await fetch(data)).json());
    tell('end');
  },
  { worker },
);
process.on('message', async (id) => process.send({ event: 'did', id, added: await fleet.do(id) }));
process.once('SIGTERM', fleet.close);
process.channel.unref();
process.send({ event: 'ready' });
