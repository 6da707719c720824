import { once } from 'node:events';
import { connect } from './protocol.js';

/** Speaks the DevTools protocol to a Chromium, since Playwright keeps every page visible. */
export async function connectDevTools(url) {
  const { webSocketDebuggerUrl } = await (await fetch(`${url}/json/version`)).json();
  const devTools = await connect(webSocketDebuggerUrl);
  const { send } = devTools;

  /** Each page has a window of its own, so that all can be visible. */
  async function openPage(address) {
    const { targetId } = await send('Target.createTarget', { url: address, newWindow: true });
    const { sessionId } = await send('Target.attachToTarget', { targetId, flatten: true });
    const { windowId } = await send('Browser.getWindowForTarget', { targetId });
    await send('Runtime.enable', {}, sessionId);
    await send('Page.enable', {}, sessionId);
    return {
      async evaluate(action) {
        const params = { expression: `(${action})()`, awaitPromise: true, returnByValue: true };
        const { result, exceptionDetails } = await send('Runtime.evaluate', params, sessionId);
        if (exceptionDetails) throw new Error(result.description);
        return result.value;
      },
      setVisible: (visible) =>
        send('Browser.setWindowBounds', {
          windowId,
          bounds: { windowState: visible ? 'normal' : 'minimized' },
        }),
      dialogOpens: () => once(devTools, 'Page.javascriptDialogOpening'),
      closeDialog: () => send('Page.handleJavaScriptDialog', { accept: true }, sessionId),
      crash() {
        send('Page.crash', {}, sessionId).catch(() => {});
        return once(devTools, 'Inspector.targetCrashed');
      },
      close: () => send('Target.closeTarget', { targetId }),
    };
  }

  return Object.assign(devTools, { openPage });
}
