/** Web Locks and BroadcastChannel in one process, so that specs can run several tabs on a fake clock. */

export function makeLocks() {
  const holders = new Map();
  const waiting = new Set();
  function grant() {
    for (const request of waiting) {
      if (holders.has(request.name)) continue;
      waiting.delete(request);
      holders.set(request.name, request);
      void Promise.resolve()
        .then(request.callback)
        .then(() => {
          if (holders.get(request.name) === request) holders.delete(request.name);
          request.resolve();
          grant();
        });
    }
  }
  return {
    query: async () => ({ held: Array.from(holders.keys(), (name) => ({ name })) }),
    request: (name, { steal, signal }, callback) =>
      new Promise((resolve, reject) => {
        const request = { name, callback, resolve, reject };
        signal?.addEventListener('abort', () => waiting.delete(request) && reject(signal.reason));
        const behind = steal ? [...waiting] : [];
        if (steal) {
          holders.get(name)?.reject(new Error('stolen'));
          holders.delete(name);
          waiting.clear();
        }
        for (const each of [request, ...behind]) waiting.add(each);
        grant();
      }),
  };
}

export function makeChannels() {
  return class Channel {
    static open = new Set();
    /** Set it to lose all that the channel sends and receives, as a frozen or crashed tab does. */
    isCut = false;
    constructor(name) {
      this.name = name;
      Channel.open.add(this);
    }
    postMessage(message) {
      for (const other of Channel.open) {
        if (other === this || other.name !== this.name || this.isCut || other.isCut) continue;
        const data = structuredClone(message);
        void Promise.resolve().then(() => Channel.open.has(other) && other.onmessage({ data }));
      }
    }
    close() {
      Channel.open.delete(this);
    }
  };
}
