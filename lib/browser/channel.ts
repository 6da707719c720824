import { notify } from '../call/notify.js';
import type { Follower, PollerRegistry } from '../polling/poller-registry.js';
import type { Message } from './messages.js';

interface Receiver<T> {
  onMessage(message: Message<T>): void;
}

/**
 * One value's way to the other tabs. It may outlast the value's use, so it holds its receiver
 * weakly, and closes when that is collected.
 */
export class TabChannel<T> implements Follower {
  readonly #receiver: WeakRef<Receiver<T>>;
  readonly #finalizer = new FinalizationRegistry<void>(() => this.kill());
  #channel: BroadcastChannel | undefined;

  constructor(
    private readonly name: string,
    private readonly registry: PollerRegistry,
    receiver: Receiver<T>,
  ) {
    this.#receiver = new WeakRef(receiver);
    this.#finalizer.register(receiver);
  }

  /** A `killAll` closes it, after its value has had the last word: it goes to the end of the set. */
  open(): BroadcastChannel {
    this.registry.followers.delete(this);
    this.registry.followers.add(this);
    this.#channel ??= new BroadcastChannel(this.name);
    this.#channel.onmessage ??= ({ data }) => this.#receiver.deref()?.onMessage(data as Message<T>);
    return this.#channel;
  }

  post(message: Message<T>): void {
    notify(() => this.open().postMessage(message));
  }

  kill(): void {
    this.registry.followers.delete(this);
    this.#channel?.close();
    this.#channel = undefined;
  }
}
