// Stands in for your server. It keeps everything in memory and asks for no password, so copy the
// page and not this file.
import { randomUUID } from 'node:crypto';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { text as readText } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { USERS, type Export, type Message } from './types.ts';

interface Account {
  unread: number;
  messages: Message[];
  exports: (Export & { startedAt: number })[];
}

interface Call {
  /** The method and the path, such as "GET /session". */
  route: string;
  query: URLSearchParams;
  body: Record<string, unknown>;
  token: string;
}

interface Answer {
  status: number;
  body: unknown;
  headers?: Record<string, string>;
}

const LATENCY_MS = 200;
const JOB_MS = 6000;
const OUTAGE_MS = 15_000;
const MAX_MESSAGE_LENGTH = 500;

const accounts = new Map<string, Account>();
const usersByToken = new Map<string, string>();
let outage = { status: 503, until: 0 };

const ok = (body: unknown = null): Answer => ({ status: 200, body });
const refuse = (status: number, error: string): Answer => ({ status, body: { error } });

function receive(account: Account, text: string): void {
  account.messages.push({ id: randomUUID(), from: 'Support', text });
  account.unread++;
}

function signIn(user: unknown): Answer {
  if (typeof user !== 'string' || !USERS.includes(user)) return refuse(400, 'No such user.');
  if (!accounts.has(user)) {
    const account = { unread: 0, messages: [], exports: [] };
    receive(account, `Hello, ${user}. How can we help?`);
    accounts.set(user, account);
  }
  const token = randomUUID();
  usersByToken.set(token, user);
  return { ...ok(user), headers: { 'set-cookie': `inbox=${token}; HttpOnly; SameSite=Strict` } };
}

function addMessage({ messages }: Account, from: string, { id, text }: Call['body']): Answer {
  if (typeof id !== 'string' || typeof text !== 'string' || !text.trim()) {
    return refuse(400, 'A message needs an id and some text.');
  }
  if (text.length > MAX_MESSAGE_LENGTH) {
    return refuse(422, `A message can have ${MAX_MESSAGE_LENGTH} characters at most.`);
  }
  if (!messages.some((message) => message.id === id)) messages.push({ id, from, text });
  return ok(messages);
}

function answerUser(user: string, { route, query, body }: Call): Answer {
  const account = accounts.get(user)!;
  const { messages, exports } = account;
  switch (route) {
    case `GET /users/${user}/unread`:
      return ok(account.unread);
    case `DELETE /users/${user}/unread`:
      return ok((account.unread = 0));
    case `GET /users/${user}/messages`:
      return ok(messages.slice(Number(query.get('after'))));
    case `POST /users/${user}/messages`:
      return addMessage(account, user, body);
    case `GET /users/${user}/exports`:
      return ok(exports);
    case `POST /users/${user}/exports`:
      exports.push({
        name: `Export ${exports.length + 1}`,
        jobId: randomUUID(),
        startedAt: Date.now(),
      });
      return ok(exports);
  }
  if (route.includes(' /users/')) return refuse(401, 'Somebody else is signed in.');
  const job = exports.find(({ jobId }) => route === `GET /jobs/${jobId}`);
  if (!job) return refuse(404, 'Not found.');
  return ok({ percent: Math.min(Math.floor((100 * (Date.now() - job.startedAt)) / JOB_MS), 100) });
}

/** These routes play the outside world, and work during an outage too. */
function answerDemo({ route, token }: Call): Answer {
  switch (route) {
    case 'POST /demo/message':
      for (const account of accounts.values()) receive(account, 'Is there anything else?');
      return ok();
    case 'POST /demo/fail':
      outage = { status: 503, until: Date.now() + OUTAGE_MS };
      return ok();
    case 'POST /demo/limit':
      outage = { status: 429, until: Date.now() + OUTAGE_MS };
      return ok();
    case 'POST /demo/expire':
      usersByToken.delete(token);
      return ok();
    default:
      return refuse(404, 'Not found.');
  }
}

function answerOutage(): Answer {
  if (outage.status === 503) return refuse(503, 'The server is down.');
  const seconds = Math.ceil((outage.until - Date.now()) / 1000);
  return { ...refuse(429, 'The server is busy.'), headers: { 'retry-after': String(seconds) } };
}

function answer(call: Call): Answer {
  if (call.route.includes(' /demo/')) return answerDemo(call);
  if (Date.now() < outage.until) return answerOutage();
  const user = usersByToken.get(call.token);
  switch (call.route) {
    case 'GET /session':
      return ok(user);
    case 'POST /session':
      return signIn(call.body.user);
    case 'DELETE /session':
      usersByToken.delete(call.token);
      return ok();
    default:
      return user ? answerUser(user, call) : refuse(401, 'You are signed out.');
  }
}

async function readCall(request: IncomingMessage): Promise<Call> {
  const { pathname, searchParams } = new URL(request.url!, 'http://app');
  return {
    route: `${request.method} ${pathname}`,
    query: searchParams,
    body: { ...JSON.parse((await readText(request)) || '{}') },
    token: request.headers.cookie?.match(/\binbox=([\w-]+)/)?.[1] ?? '',
  };
}

export async function serveApi(request: IncomingMessage, response: ServerResponse): Promise<void> {
  const { status, body, headers } = await readCall(request).then(answer, () =>
    refuse(400, 'The request cannot be read.'),
  );
  await sleep(LATENCY_MS);
  response
    .writeHead(status, {
      'content-type': 'application/json',
      'cache-control': 'no-store',
      ...headers,
    })
    .end(JSON.stringify(body));
}
