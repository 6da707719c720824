import { useSyncExternalStore } from 'react';
import { pollValue, type PolledValue, type ValueState } from 'xb';
import type { Job, Message, Unread } from './api.ts';

async function get<T>(path: string, signal: AbortSignal): Promise<T> {
  const response = await fetch(`/api/${path}`, { signal });
  if (!response.ok) throw new Error(`The server answered ${response.status}`);
  return response.json() as Promise<T>;
}

export const unread = pollValue(({ signal }) => get<Unread>('unread', signal), { max: 10_000 });
export const job = pollValue(({ signal }) => get<Job>('job', signal), { until: (it) => it.done });
export const chat = pollValue<Message[]>(async ({ last = [], signal }) =>
  last.concat(await get<Message[]>(`messages?after=${last.at(-1)?.id ?? 0}`, signal)),
);

export function usePolled<T, Key extends keyof ValueState<T>>(
  polled: PolledValue<T>,
  key: Key,
): ValueState<T>[Key] {
  return useSyncExternalStore(polled.subscribe, () => polled.get()[key]);
}
