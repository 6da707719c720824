/** The attempts or the time ran out. `cause` is the last error, if there was one. */
export class GiveUpError extends Error {
  override name = 'GiveUpError';
  declare readonly reason: 'attempts' | 'deadline';
  /** How many attempts were made. */
  declare readonly attempts: number;

  constructor(reason: 'attempts' | 'deadline', attempts: number, options?: { cause?: unknown }) {
    super(`xb: gave up at attempt ${attempts} (${reason})`, options);
    this.reason = reason;
    this.attempts = attempts;
  }
}
