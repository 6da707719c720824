// Feeds that all the copies of this program poll between them. Run it in two terminals, and each
// poll shows in one. Run it again later, and the delays are where they were.
// It needs a Redis: `redis-server --appendonly yes`. Arguments: its port, and seconds to stay.
import { setTimeout as sleep } from 'node:timers/promises';
import { createFleet } from 'xb/bullmq';

const [port = 6379, seconds = 20] = process.argv.slice(2).map(Number);
const connection = { host: '127.0.0.1', port };
const fleet = createFleet<{ chance: number }, number>('feeds', {
  connection,
  min: '250ms',
  max: '8s',
});

fleet.work((backoff, { chance }) => {
  const news = Math.random() < chance;
  const items = (backoff.saved ?? 0) + Number(news);
  if (news) backoff.reset();
  backoff.save(items);
  console.log(
    `${backoff.id}, attempt ${backoff.attempt}: ${news ? 'news' : 'nothing'}, ${items} so far`,
  );
});

for (const [id, chance] of Object.entries({ 'feed:busy': 0.5, 'feed:quiet': 0 })) {
  console.log(`${id} ${(await fleet.do(id, { chance })) ? 'started' : 'is polled already'}`);
}

await sleep(seconds * 1000);
for await (const { id, calls, delayMs } of fleet.list()) {
  console.log(`${id} has had ${calls} calls, and its delay is ${delayMs} ms`);
}
await fleet.close({ deadline: '5s' });
