/** CommonJS, because only a `require` can be caught when the optional peer is missing. */
function load(): typeof import('bullmq') {
  try {
    return require('bullmq') as typeof import('bullmq');
  } catch (cause) {
    const advice =
      'xb/bullmq could not load BullMQ. Install it with: npm install bullmq@6.9 ioredis';
    throw new Error(advice, { cause });
  }
}

const { createRedisBackendFactory, DelayedError, Queue, RedisQueueBackend, Worker } = load();

export = { createRedisBackendFactory, DelayedError, Queue, RedisQueueBackend, Worker };
