import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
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
    ...'--repl-diskless-sync-delay 0'.split(' '),
    ...settings,
  ]);
}

/** An address that leads to the port `target`, which may change. With none, it drops connections. */
export async function startProxy(target) {
  const sockets = new Set();
  const server = createServer({ noDelay: true }, (near) => {
    if (!proxy.target) return near.destroy();
    const far = connect({ port: proxy.target, host: '127.0.0.1', noDelay: true });
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(from);
      from.on('error', () => {}).on('close', () => (sockets.delete(from), to.end()));
      from.pipe(to);
    }
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  const proxy = {
    target,
    connection: { host: '127.0.0.1', port: server.address().port },
    cut: () => sockets.forEach((socket) => socket.destroy()),
    /** The connections that are open stay so, but carry nothing more. */
    mute: () => sockets.forEach((socket) => socket.unpipe().resume()),
    stop: () => (server.close(), proxy.cut()),
  };
  return proxy;
}

/** Redis servers that share the 16,384 slots of a Cluster, and one more for each of `replicas`. */
export async function startCluster(primaries, replicas = 0) {
  const nodes = [];
  const firstSlot = (index) => Math.floor((16_384 * index) / primaries);
  for (let index = 0; index < primaries + replicas; index++) {
    const busPort = await freePort();
    const node = await startRedis('--cluster-enabled', 'yes', '--cluster-port', `${busPort}`);
    const client = new Redis(node.port, '127.0.0.1');
    if (index < primaries)
      await client.cluster('ADDSLOTSRANGE', firstSlot(index), firstSlot(index + 1) - 1);
    for (const other of nodes) await client.cluster('MEET', '127.0.0.1', other.port, other.busPort);
    nodes.push({ ...node, busPort, client });
  }
  for (const [index, { client }] of nodes.slice(primaries).entries()) {
    const primary = await nodes[index].client.cluster('MYID');
    await eventually(() => client.cluster('REPLICATE', primary).catch(() => false));
  }
  for (const { client } of nodes)
    await eventually(async () => (await client.cluster('INFO')).includes('cluster_state:ok'));
  return {
    nodes,
    addresses: nodes.map(({ port }) => ({ host: '127.0.0.1', port })),
    stop: () => Promise.all(nodes.map((node) => (node.client.disconnect(), node.stop('SIGKILL')))),
  };
}
