import { EventEmitter, once } from 'node:events';
import bundled from 'playwright-core/lib/utilsBundle';

/**
 * Connects to a browser by the DevTools protocol or WebDriver BiDi, whose messages have one shape.
 * It emits each of the protocol's events. Node 20 has no WebSocket, so it borrows Playwright's.
 */
export async function connect(url) {
  const socket = new bundled.ws(url);
  const connection = new EventEmitter().setMaxListeners(0);
  socket.on('message', (text) => {
    const message = JSON.parse(text);
    connection.emit(message.method ?? `reply ${message.id}`, message);
  });
  await once(socket, 'open');

  let ids = 0;
  async function send(method, params = {}, sessionId) {
    socket.send(JSON.stringify({ id: ++ids, method, params, sessionId }));
    const [{ result, error, message }] = await once(connection, `reply ${ids}`);
    if (error) throw new Error(`${method}: ${message ?? error.message}`);
    return result;
  }

  return Object.assign(connection, { send, close: () => socket.terminate() });
}
