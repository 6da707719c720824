/** Checks what is handed on to BullMQ, and refuses what it would take and then spin or hang on. */
import type { ConnectionOptions, WorkerOptions } from 'bullmq';
import { duration } from '../options/duration.js';
import {
  check,
  copyOptions,
  flag,
  number,
  positive,
  refuse,
  text,
  type Rule,
  type Rules,
} from '../options/rules.js';

type Fields = Record<string, unknown>;

/** How long a worker may wait for jobs in one request, which is BullMQ's own limit while any is due. */
const LONGEST_BLOCK_SECONDS = 10;

/** BullMQ's own pause between tries to reconnect grows to 20 s. Requests outlast an outage. */
const CONNECTION_DEFAULTS = {
  retryStrategy: (tries: number): number => Math.min(tries * 100, 1000),
  maxRetriesPerRequest: null,
  // A connection to a primary that is gone may only fall silent.
  socketTimeout: (LONGEST_BLOCK_SECONDS + 5) * 1000,
};

/** Settings of ioredis that change the keys or the replies that BullMQ relies on. */
const UNSUPPORTED = { keyPrefix: "left out: use the fleet's name", stringNumbers: 'left out' };

function hasMethod(object: Fields, name: string): boolean {
  return typeof object[name] === 'function';
}

function checkSupported(settings: Fields | undefined, name: string): void {
  for (const [key, accepted] of Object.entries(UNSUPPORTED)) {
    if (settings?.[key]) refuse(`${name}.${key}`, settings[key], accepted);
  }
}

/** The URL is never shown: it may hold a password. */
function checkUrl(value: unknown, name: string): string {
  // ioredis uses TLS only if `rediss` is in lower case.
  const url = String(value)
    .trim()
    .replace(/^\w+/, (scheme) => scheme.toLowerCase());
  if (!/^rediss?:\/\//.test(url) || !URL.canParse(url)) {
    throw new TypeError(
      `xb: ${name} must have a valid redis: or rediss: URL, with its password escaped`,
    );
  }
  checkSupported(Object.fromEntries(new URL(url).searchParams), name);
  return url;
}

export const checkConnection: Rule<ConnectionOptions> = (value, name) => {
  const accepted = 'options, a URL or a client';
  if (typeof value === 'string' || value instanceof URL)
    return checkConnection({ url: value }, name);
  if (!value || typeof value !== 'object') refuse(name, value, accepted);
  const given = value as Fields;

  // This is BullMQ's test for a client. It takes all else for options, and so for localhost:6379.
  if (['connect', 'disconnect', 'duplicate'].every((method) => hasMethod(given, method))) {
    const options = given.options as Fields | undefined;
    checkSupported(options, name);
    checkSupported(options?.redisOptions as Fields | undefined, name);
    return given;
  }
  if (['hget', 'send', 'customCommand'].some((method) => hasMethod(given, method))) {
    throw new TypeError(
      `xb: ${name} is a client that BullMQ cannot use as it is. Wrap it in BullMQ's adapter: createBunRedisClient or createValkeyGlideClient`,
    );
  }

  checkSupported(given, name);
  const options: Fields = { ...CONNECTION_DEFAULTS, ...copyOptions(given, name) };
  if ('url' in options) options.url = checkUrl(options.url, name);
  return options;
};

export function checkName(name: string, connection: ConnectionOptions): void {
  if (text(name, 'name').includes(':')) refuse('name', name, 'free of colons', RangeError);
  // A Cluster keeps keys on one node only if they share a hash tag: the text in their first braces.
  if ((connection as Fields).isCluster && !/^[^{]*\{[^}]+\}/.test(name)) {
    const tagged = `{${name.replace(/[{}]/g, '')}}`;
    refuse('name', name, `in braces on a Redis Cluster: write "${tagged}"`, RangeError);
  }
}

const wholeNumber = number('a whole number, 1 or more', (n) => n >= 1 && Number.isInteger(n));
const wholeMs: Rule<number> = (value, name) => wholeNumber(duration(value, name), name);

/** BullMQ's other options for a worker are passed on as they are. */
const WORKER_RULES: Record<string, Rule<unknown>> = {
  autorun: (value, name) => flag(value, name) || refuse(name, value, 'left out: work starts it'),
  prefix: (value, name) => refuse(name, value, UNSUPPORTED.keyPrefix),
  connection: checkConnection,
  concurrency: wholeNumber,
  lockDuration: wholeMs,
  stalledInterval: wholeMs,
  drainDelay: (value, name) => Math.min(positive(value, name), LONGEST_BLOCK_SECONDS),
};

const WORK_RULES: Rules<{ concurrency: number; worker: Partial<WorkerOptions> }> = {
  concurrency: wholeNumber,
  worker(value, name) {
    const options = copyOptions(value, name);
    for (const [key, rule] of Object.entries(WORKER_RULES)) {
      if (key in options) options[key] = rule(options[key], `${name}.${key}`);
    }
    return options;
  },
};

/** Turns the options of `work` into those of a BullMQ worker. */
export function checkWorkOptions(options: unknown, connection: ConnectionOptions): WorkerOptions {
  const { worker, concurrency = worker?.concurrency ?? 50 } = check(options, WORK_RULES);
  // BullMQ's own `runRetryDelay` idles a worker for 15 s after a lost connection.
  return { connection, runRetryDelay: 1000, ...worker, concurrency };
}
