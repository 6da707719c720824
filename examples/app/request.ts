import type { Backoff } from 'xb';
import { retryAfterMs } from 'xb/http';

export interface RequestOptions {
  method?: 'POST' | 'DELETE';
  body?: object;
  /** What xb handed to the callback, if this request is a poll. */
  backoff?: Pick<Backoff, 'signal' | 'holdMs'>;
}

/** The server's refusal, with a message that can be shown. */
export class ApiError extends Error {
  readonly status: number;

  constructor(status: number, message = `The server answered ${status}.`) {
    super(message);
    this.status = status;
  }
}

/** A poll has xb's timeout. This one is for the other requests. */
const TIMEOUT_MS = 15_000;

export async function request<T>(path: string, options: RequestOptions = {}): Promise<T> {
  const { method, body, backoff } = options;
  const response = await fetch(`/api/${path}`, {
    method,
    headers: body && { 'content-type': 'application/json' },
    body: JSON.stringify(body),
    signal: backoff?.signal ?? AbortSignal.timeout(TIMEOUT_MS),
  }).catch((cause: unknown) => {
    throw new Error('The server cannot be reached.', { cause });
  });
  backoff?.holdMs(retryAfterMs(response));
  if (response.ok) return (await response.json()) as T;
  // A proxy's error page is not JSON.
  const refusal = (await response.json().catch(() => null)) as { error?: string } | null;
  throw new ApiError(response.status, refusal?.error);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
