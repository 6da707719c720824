import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { connect } from 'node:net';
import { basename } from 'node:path';
import { Redis } from 'ioredis';
import { makeFolder } from '../../support/installed.js';
import { eventually, freePort } from '../../support/server.js';

function isListening(port) {
  const socket = connect(port, '127.0.0.1');
  return once(socket, 'connect')
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}

/** A server program with a loopback port and a folder of its own. It can be stopped and started again. */
export async function startDaemon(command, argsFor) {
  const port = await freePort();
  const folder = makeFolder(basename(command));
  const args = argsFor(port, folder);
  let child;
  const daemon = {
    port,
    folder,
    async start() {
      child = spawn(command, args, { stdio: 'ignore' });
      await once(child, 'spawn');
      await eventually(() => isListening(port));
    },
    signal: (name) => child.kill(name),
    async stop(signal) {
      if (child.kill(signal)) await once(child, 'exit');
    },
  };
  await daemon.start();
  return daemon;
}

export function startRedis(...settings) {
  return startDaemon('redis-server', (port, folder) => [
    ...`--port ${port} --bind 127.0.0.1 --dir`.split(' '),
    folder,
    ...settings,
  ]);
}

/** Three Redis servers that share the 16,384 slots of a Cluster. */
export async function startCluster() {
  const nodes = [];
  for (const slots of [
    [0, 5460],
    [5461, 10_922],
    [10_923, 16_383],
  ]) {
    const busPort = await freePort();
    const node = await startRedis('--cluster-enabled', 'yes', '--cluster-port', `${busPort}`);
    const client = new Redis(node.port, '127.0.0.1');
    await client.cluster('ADDSLOTSRANGE', ...slots);
    for (const other of nodes) await client.cluster('MEET', '127.0.0.1', other.port, other.busPort);
    nodes.push({ ...node, busPort, client });
  }
  for (const { client } of nodes) {
    await eventually(async () => (await client.cluster('INFO')).includes('cluster_state:ok'));
    client.disconnect();
  }
  return {
    addresses: nodes.map(({ port }) => ({ host: '127.0.0.1', port })),
    stop: () => Promise.all(nodes.map((node) => node.stop())),
  };
}
