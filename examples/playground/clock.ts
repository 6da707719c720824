// A stopwatch. It stands still while the pollers are killed or paused, so that this time is in no
// score and leaves no hole in the plot.
let earlierMs = 0;
let runningSince: number | undefined;

export function isClockRunning(): boolean {
  return runningSince !== undefined;
}

/** The milliseconds for which it has run. */
export function now(): number {
  return earlierMs + (runningSince === undefined ? 0 : performance.now() - runningSince);
}

export function setClockRunning(isRunning: boolean): void {
  earlierMs = now();
  runningSince = isRunning ? performance.now() : undefined;
}
