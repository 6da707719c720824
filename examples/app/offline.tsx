import { useSyncExternalStore, type ReactNode } from 'react';
import { session } from './data.ts';
import { usePolled } from './use-polled.ts';

function subscribeToNetwork(onChange: () => void): () => void {
  addEventListener('online', onChange);
  addEventListener('offline', onChange);
  return () => {
    removeEventListener('online', onChange);
    removeEventListener('offline', onChange);
  };
}

/**
 * Says that polling has stopped for want of a network. Neither sign is enough alone: polling also
 * pauses while the page is hidden, and some systems leave `onLine` false on a working network.
 */
export function Offline(): ReactNode {
  const paused = usePolled(session, 'paused');
  const isOnline = useSyncExternalStore(
    subscribeToNetwork,
    () => navigator.onLine,
    () => true,
  );
  return <p role="status">{paused && !isOnline && 'You are offline. This page will catch up.'}</p>;
}
