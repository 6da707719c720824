import { after } from '../timers/timer.js';
import type { Groups } from './groups.js';
import type { FleetRedis } from './redis.js';
import type { FleetWorker } from './worker.js';

/** Handing an aborted call back takes Redis a moment, which comes out of the time to the deadline. */
const HAND_BACK_MS = 100;
/** After the deadline, connections stay open this long for what is still on its way. */
const LINGER_MS = 1000;

/** What a process has going on in a fleet, and how that ends. */
export class Lifetime {
  readonly #name: string;
  readonly #redis: FleetRedis;
  readonly #groups: Groups;
  readonly #workers: FleetWorker[] = [];
  readonly #commands = new Set<Promise<unknown>>();
  #closing: Promise<void> | undefined;
  /** Calls that run during a close may still give commands. */
  #takesCommands = true;
  #passDeadline!: () => void;
  #giveUp!: (politely: false) => void;
  readonly #deadlinePassed = new Promise<void>((resolve) => (this.#passDeadline = resolve));
  readonly #givenUp = new Promise<false>((resolve) => (this.#giveUp = resolve));

  constructor(name: string, redis: FleetRedis, groups: Groups) {
    this.#name = name;
    this.#redis = redis;
    this.#groups = groups;
  }

  addWorker(start: () => FleetWorker): void {
    if (this.#closing) throw this.#closedError();
    this.#workers.push(start());
  }

  /** Keeps `close` from cutting a command off. */
  async command<T>(send: () => Promise<T>): Promise<T> {
    if (!this.#takesCommands) throw this.#closedError();
    const pending = send();
    this.#commands.add(pending);
    return pending.finally(() => this.#commands.delete(pending));
  }

  /** Several at once end together, by the earliest deadline. */
  close(deadlineMs: number): Promise<void> {
    const closing = (this.#closing ??= this.#leave());
    if (deadlineMs < Infinity) {
      const end = Math.max(deadlineMs, HAND_BACK_MS);
      const timers = [
        after(end - HAND_BACK_MS, () => this.#workers.forEach((worker) => worker.handBack())),
        after(end, this.#passDeadline),
        after(end + LINGER_MS, () => this.#giveUp(false)),
      ];
      const clear = (): void => timers.forEach((timer) => timer.clear());
      closing.then(clear, clear);
    }
    return Promise.race([closing, this.#deadlinePassed]);
  }

  async #leave(): Promise<void> {
    await Promise.all(this.#workers.map((worker) => worker.drain()));
    this.#takesCommands = false;
    const politely = await Promise.race([this.#settle(), this.#givenUp]);
    await Promise.all(this.#workers.map((worker) => worker.close(politely)));
    this.#groups.close();
    // These workers may have been the only ones to know when the next job is due.
    if (politely && this.#workers.length) await this.#redis.rouseWorker();
    await this.#redis.close(politely);
  }

  /** Waits for what is on its way to Redis, and tells whether Redis answers. */
  async #settle(): Promise<boolean> {
    const [answers] = await Promise.all([
      this.#redis.isAnswering(),
      Promise.allSettled(this.#commands),
    ]);
    if (answers) await Promise.all(this.#workers.map((worker) => worker.settle()));
    return answers;
  }

  #closedError(): Error {
    return new Error(`xb: the fleet ${this.#name} is closed`);
  }
}
