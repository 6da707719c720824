import { useSyncExternalStore } from 'react';
import type { PolledValue, ValueState } from 'xb';

/** One field of a value's state. The component renders again only when that field changes. */
export function usePolled<T, Empty, Field extends keyof ValueState<T, Empty>>(
  polled: PolledValue<T, Empty>,
  field: Field,
): ValueState<T, Empty>[Field] {
  return useSyncExternalStore(
    polled.subscribe,
    () => polled.get()[field],
    // React asks for this on a server, and while it hydrates what a server rendered.
    () => polled.getInitial()[field],
  );
}
