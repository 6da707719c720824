import { retry } from '../retry/retry.js';
import { after } from '../timers/timer.js';
import type { FleetGroups } from './groups.js';
import type { FleetRedis } from './redis.js';
import type { FleetWorker } from './worker.js';

/** Handing an aborted call back takes Redis a moment, which comes out of the time to the deadline. */
const HAND_BACK_MS = 100;
/** After the deadline, connections stay open this long for what is still on its way. */
const LINGER_MS = 1000;

/** What a process has going on in a fleet, and how that ends. */
export class Lifetime {
  readonly #workers: FleetWorker[] = [];
  readonly #commands = new Set<Promise<unknown>>();
  #closing: Promise<void> | undefined;
  /** Calls that run during a close may still give commands. */
  #takesCommands = true;
  #aborted = 0;
  #passDeadline!: () => void;
  #giveUp!: (gracefully: false) => void;
  readonly #deadlinePassed = new Promise<void>((resolve) => (this.#passDeadline = resolve));
  readonly #givenUp = new Promise<false>((resolve) => (this.#giveUp = resolve));

  constructor(
    private readonly name: string,
    private readonly redis: FleetRedis,
    private readonly groups: FleetGroups,
  ) {}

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

  /** Sends a command that nobody waits for, again and again until Redis takes it or the fleet closes. */
  send(command: () => Promise<unknown>, onError: (error: unknown) => void): void {
    const options = { max: 250, attempts: Infinity, retryIf: () => this.#takesCommands, onError };
    retry(() => this.command(command), options).catch(() => {});
  }

  /** Several at once end together, by the earliest deadline. Resolves with the calls aborted. */
  async close(deadlineMs: number): Promise<number> {
    const closing = (this.#closing ??= this.#leave());
    if (deadlineMs < Infinity) {
      const end = Math.max(deadlineMs, HAND_BACK_MS);
      const timers = [
        after(end - HAND_BACK_MS, () => {
          for (const worker of this.#workers) this.#aborted += worker.handBack();
        }),
        after(end, this.#passDeadline),
        after(end + LINGER_MS, () => this.#giveUp(false)),
      ];
      const clear = (): void => timers.forEach((timer) => timer.clear());
      closing.then(clear, clear);
    }
    await Promise.race([closing, this.#deadlinePassed]);
    return this.#aborted;
  }

  async #leave(): Promise<void> {
    await Promise.all(this.#workers.map((worker) => worker.drain()));
    this.#takesCommands = false;
    const gracefully = await Promise.race([this.#settle(), this.#givenUp]);
    await Promise.all(this.#workers.map((worker) => worker.close(gracefully)));
    this.groups.close();
    // These workers may have been the only ones to know when the next job is due.
    if (gracefully && this.#workers.length) await this.redis.wakeWorker();
    await this.redis.close(gracefully);
  }

  /** Waits for what is on its way to Redis, and tells whether Redis answers. */
  async #settle(): Promise<boolean> {
    // A frozen Redis fails this together with the rest. One that is away may be back by the end.
    const answers = this.redis.connection.isUp() ? this.redis.isAnswering() : undefined;
    await Promise.allSettled([answers, ...this.#commands]);
    await Promise.all(this.#workers.map((worker) => worker.settle()));
    return answers ?? this.redis.isAnswering();
  }

  #closedError(): Error {
    return new Error(`xb: the fleet ${this.name} is closed`);
  }
}
