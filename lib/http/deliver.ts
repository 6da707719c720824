import type { Backoff } from '../types.js';
import { forgetContent, type Change, type Memory } from './change.js';

export type Handler = (response: Response, backoff: Backoff) => unknown;

/** Makes a poller's callback, which hands each change that `poll` finds to `handler`. */
export function deliverChanges(
  poll: (backoff: Backoff, memory: Memory) => Promise<Change>,
  handler: Handler,
): (backoff: Backoff) => Promise<void> {
  let memory: Memory = {};
  /** Handlers that ended after their timeout, and so may have overwritten newer content. */
  let lateHandlers = 0;

  return async (backoff) => {
    const { signal } = backoff;
    const lateBefore = lateHandlers;
    const change = await poll(backoff, memory);
    if (change.changed && !signal.aborted) {
      // Nothing counts as delivered until the handler succeeds: it may do half its work.
      memory = forgetContent(change.memory);
      try {
        await handler(change.response, backoff);
      } finally {
        if (signal.aborted) lateHandlers++;
        memory = forgetContent(memory);
      }
      if (!signal.aborted) backoff.reset();
    }
    if (!signal.aborted && lateHandlers === lateBefore) memory = change.memory;
  };
}
