/** The shape of a backoff. Like every duration inside xb, its bounds are in milliseconds. */
export interface Curve {
  min: number;
  /** As it was given, if it was. `maxOf` tells the one in force. */
  max?: number | undefined;
  defaultMax: number;
  factor: number;
  jitter: number;
}

export function curveOf({ min, max, defaultMax, factor, jitter }: Curve): Curve {
  return { min, max, defaultMax, factor, jitter };
}

/** A min that came without a max, and leaves no room to back off, has a max of ten times itself. */
export function maxOf({ min, max, defaultMax }: Curve): number {
  if (max) return min <= max ? max : 10 * min;
  return min < defaultMax ? defaultMax : 10 * min;
}

/** Rounds up, but not for a floating-point error: `1.1 * 1000` is a little over 1100. */
export function wholeMs(ms: number): number {
  return Math.ceil(ms * (1 - 1e-14));
}

/** Brings a delay within the bounds. It stays finite even if max is not. */
export function clamp(delay: number, curve: Curve): number {
  return Math.min(Math.max(delay, curve.min), maxOf(curve), 2 ** 53);
}

/**
 * Jitter turns a delay into a window of waits, which slides to stay within the bounds. With min
 * 100, max 800 and jitter 0.5, the windows are 100–150, 100–200, 200–400 and 400–800.
 */
export function shortestWait(delay: number, curve: Curve): number {
  return wholeMs(Math.max(curve.min, delay * (1 - curve.jitter)));
}

export function windowWidth(delay: number, curve: Curve): number {
  const longest = Math.min(maxOf(curve), Math.max(delay, curve.min + curve.jitter * delay));
  return wholeMs(longest) - shortestWait(delay, curve);
}

/** A random whole number from 0 to `most`. */
export function randomUpTo(most: number): number {
  return most && Math.floor(Math.random() * (most + 1));
}
