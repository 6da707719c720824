/** How long a reading of Redis's clock is trusted. */
const FRESH_MS = 10_000;
/** The least change of the local clock that counts as a jump. */
const JUMP_MS = 100;

/** When this process started, by the local clock. It moves only if that clock jumps. */
function localOrigin(): number {
  return Date.now() - performance.now();
}

/** Redis's clock, which a whole fleet goes by, since those of its processes may disagree. */
export class RedisClock {
  /** How far Redis's clock is ahead of this process's. */
  offsetMs = 0;
  #readAt = -Infinity;
  #origin = -Infinity;

  now(): number {
    return Date.now() + this.offsetMs;
  }

  /** The end of a hold that begins now. The bound keeps it a whole number in Redis. */
  after(ms: number): number {
    return Math.ceil(this.now() + 1 + Math.min(ms, 2 ** 52));
  }

  /** False until Redis's clock has been read, and again after the local one has jumped. */
  isSet(): boolean {
    return Math.abs(localOrigin() - this.#origin) < JUMP_MS;
  }

  /** Whether it is set, and so lately that the clocks cannot have drifted apart. */
  isFresh(): boolean {
    return this.isSet() && Date.now() - this.#readAt < FRESH_MS;
  }

  /** Makes a request. If the answer is a list that starts with Redis's time, that sets this clock. */
  async setBy(request: () => Promise<unknown>): Promise<unknown> {
    const [sent, origin] = [Date.now(), localOrigin()];
    const reply = await request();
    const time: unknown = Array.isArray(reply) && reply[0];
    if (typeof time !== 'number') return reply;
    this.#origin = origin;
    this.#readAt = Date.now();
    // Redis read its clock between the request and the answer. The offset moves only as far as it
    // must to fit that, so a slow answer does not spoil it, and clocks that agree keep it at 0.
    this.offsetMs = Math.min(Math.max(this.offsetMs, time - this.#readAt), time - sent);
    return reply;
  }
}
