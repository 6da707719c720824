// What the pollers ask for. The page sets these values, and the server answers as they say.
export const feed = { version: 0, health: 'working' };

/** Resolves with the feed's version, which each piece of news raises by one. */
export async function fetchVersion(signal: AbortSignal): Promise<number> {
  const url = `/feed?version=${feed.version}&health=${feed.health}`;
  const response = await fetch(url, { signal, cache: 'no-store' });
  if (!response.ok) throw new Error(`the server answered ${response.status}`);
  return (await response.json()) as number;
}
