// A chat outbox. Each message is retried on its own, for up to 60 s.
// To wait less for the one that never gets through: outbox.ts 3s
import { text } from 'node:stream/consumers';
import { retry, type GiveUpError } from 'xb';
import { serve } from './support/server.js';

const refusalsLeft = new Map([
  ['hello', 2],
  ['lunch?', 0],
  ['(a huge photo)', Infinity],
]);
const url = await serve((request, response) => {
  void text(request).then((message) => {
    const left = refusalsLeft.get(message)!;
    refusalsLeft.set(message, left - 1);
    response.writeHead(left > 0 ? 503 : 200).end();
  });
});

async function send(message: string, signal: AbortSignal): Promise<void> {
  const response = await fetch(url, { method: 'POST', body: message, signal });
  if (!response.ok) throw new Error(`the server answered ${response.status}`);
}

const limits = { deadline: process.argv[2] ?? '1 min', timeout: '10s' };
for (const message of refusalsLeft.keys()) {
  retry(({ signal }) => send(message, signal), limits).then(
    () => console.log(`sent: ${message}`),
    (error: GiveUpError) => console.log(`not sent: ${message}: ${String(error.cause)}`),
  );
}
