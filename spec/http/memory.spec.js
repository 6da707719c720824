import { expect } from 'chai';
import { onBothFetches } from '../support/polling.js';
import { runModule } from '../support/process.js';

onBothFetches('A waiting pollUrl', (t) => {
  it('holds under 4 kB, though its body is 100 kB', async () => {
    const headers = { etag: `"${'e'.repeat(40)}"`, 'last-modified': new Date(0).toUTCString() };
    const body = Buffer.alloc(100_000, 'x');
    const server = await t.serve((_, response) => response.writeHead(200, headers).end(body));
    const printed = await runModule(`
      import { setTimeout as sleep } from 'node:timers/promises';
      import Xb from 'xb';
      import { pollUrl } from 'xb/http';
      Xb.init({ min: 1e6, max: 1e6, concurrency: 4 });
      const fetch = ${t.fetchSource};
      async function memory() {
        for (let i = 0; i < 4; i++) await sleep(20, gc());
        return process.memoryUsage().heapUsed + process.memoryUsage().arrayBuffers;
      }
      async function memoryWith(more) {
        await Promise.all(Array.from({ length: more }, (_, i) => new Promise((resolve) => {
          pollUrl('${server.url}/feeds/' + i, (response) => response.text().then(() => resolve()), { fetch });
        })));
        // Long enough for fetch to let go of its own timers.
        await sleep(1500);
        return memory();
      }
      const before = await memoryWith(1000);
      console.log(((await memoryWith(2000)) - before) / 2000);
      Xb.killAll();`);
    expect(Number(printed)).to.be.within(500, 4000);
  });
});
