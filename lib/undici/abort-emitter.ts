import { EventEmitter } from 'node:events';

/**
 * A controller that is its own signal, in a form that undici takes. On Node 20 a real signal adds a
 * sixth to the cost of a poll.
 */
export class AbortEmitter extends EventEmitter {
  readonly signal = this;
  aborted = false;
  reason: unknown;

  abort(reason: unknown): void {
    this.aborted = true;
    this.reason = reason;
    this.emit('abort');
  }

  /** A real signal that follows this one, which must not be aborted yet. */
  toSignal(): AbortSignal {
    const controller = new AbortController();
    this.once('abort', () => controller.abort(this.reason));
    return controller.signal;
  }
}
