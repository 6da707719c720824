// The server that the app polls. Its POST routes stand in for the outside world.
import type { IncomingMessage, ServerResponse } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';

export interface Unread {
  count: number;
}

export interface Job {
  progress: number;
  done: boolean;
}

export interface Message {
  id: number;
  text: string;
}

const LATENCY_MS = 200;
const messages: Message[] = [{ id: 1, text: 'Hello' }];
let unread = 3;
let progress = 0;
let isDown = false;

export async function api(
  { method, url }: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const { pathname, searchParams } = new URL(url!, 'http://app');
  const send = (body: unknown): unknown => response.end(JSON.stringify(body));
  await sleep(LATENCY_MS);
  switch (`${method} ${pathname}`) {
    case 'GET /unread':
      if (isDown) response.writeHead(503).end();
      else send({ count: unread });
      break;
    case 'GET /job':
      progress = (progress % 100) + 25;
      send({ progress, done: progress === 100 });
      break;
    case 'GET /messages':
      send(messages.slice(Number(searchParams.get('after'))));
      break;
    case 'POST /messages':
      messages.push({ id: messages.length + 1, text: searchParams.get('text')! });
      send(++unread);
      break;
    case 'POST /outage':
      send((isDown = !isDown));
      break;
    default:
      response.writeHead(404).end();
  }
}
