import { EventEmitter, once } from 'node:events';
import bundled from 'playwright-core/lib/utilsBundle';

/**
 * Speaks the DevTools protocol to a Chromium, since Playwright keeps every page visible. It emits
 * each of the protocol's events. Node 20 has no WebSocket, so it borrows Playwright's.
 */
export async function connectDevTools(url) {
  const { webSocketDebuggerUrl } = await (await fetch(`${url}/json/version`)).json();
  const socket = new bundled.ws(webSocketDebuggerUrl);
  const devTools = new EventEmitter().setMaxListeners(0);
  socket.on('message', (text) => {
    const message = JSON.parse(text);
    devTools.emit(message.method ?? `reply ${message.id}`, message);
  });
  await once(socket, 'open');

  let ids = 0;
  async function send(method, params, sessionId) {
    socket.send(JSON.stringify({ id: ++ids, method, params, sessionId }));
    const [{ result, error }] = await once(devTools, `reply ${ids}`);
    if (error) throw new Error(`${method}: ${error.message}`);
    return result;
  }

  /** Each page has a window of its own, so that all can be visible. */
  async function openPage(address) {
    const { targetId } = await send('Target.createTarget', { url: address, newWindow: true });
    const { sessionId } = await send('Target.attachToTarget', { targetId, flatten: true });
    const { windowId } = await send('Browser.getWindowForTarget', { targetId });
    await send('Runtime.enable', {}, sessionId);
    return {
      async evaluate(action) {
        const params = { expression: `(${action})()`, awaitPromise: true, returnByValue: true };
        const { result, exceptionDetails } = await send('Runtime.evaluate', params, sessionId);
        if (exceptionDetails) throw new Error(result.description);
        return result.value;
      },
      setWindowState: (windowState) =>
        send('Browser.setWindowBounds', { windowId, bounds: { windowState } }),
      crash() {
        send('Page.crash', {}, sessionId).catch(() => {});
        return once(devTools, 'Inspector.targetCrashed');
      },
      close: () => send('Target.closeTarget', { targetId }),
    };
  }

  return Object.assign(devTools, { openPage, close: () => socket.terminate() });
}
