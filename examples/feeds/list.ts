// The list of feeds, which is a JSON file of URLs that may change while the service runs.
import { readFileSync } from 'node:fs';

export const listTiming = { min: '2s', factor: 1, jitter: 0, start: 'now' } as const;

/** Gives each feed's host by its URL. It throws if the file is bad, so that nothing is changed. */
export function readList(file: string): Map<string, string> {
  const urls = JSON.parse(readFileSync(file, 'utf8')) as string[];
  return new Map(urls.map((url) => [url, new URL(url).host]));
}
