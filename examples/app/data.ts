// Everything that the app reads from the server and writes to it. Start reading here.
import { pollValue, valuesByKey } from 'xb';
import { shareAcrossTabs } from 'xb/browser';
import { ApiError, request, type RequestOptions } from './request.ts';
import type { Export, Job, Message } from './types.ts';

/** Who is signed in: a name, null for nobody, or undefined until the server has said. */
export const session = shareAcrossTabs(
  pollValue((backoff) => request<string | null>('session', { backoff })),
  'session',
);

/** A request that needs a session. A 401 means that the session has ended or changed hands. */
async function requestAsUser<T>(path: string, options: RequestOptions): Promise<T> {
  try {
    return await request<T>(path, options);
  } catch (error) {
    if (error instanceof ApiError && error.status === 401)
      void Promise.allSettled([session.refresh()]);
    throw error;
  }
}

// The user is in each shared name, so that tabs never mix two users' data. It is in each path too,
// so that the server refuses a tab that has yet to learn of a new user.

export const unread = valuesByKey((user: string) =>
  shareAcrossTabs(
    pollValue((backoff) => requestAsUser<number>(`users/${user}/unread`, { backoff }), {
      initial: 0,
      max: '10s',
    }),
    `unread:${user}`,
  ),
);

export const chat = valuesByKey((user: string) =>
  shareAcrossTabs(
    pollValue<Message[]>(
      async (backoff) => {
        const path = `users/${user}/messages?after=${backoff.last.length}`;
        return backoff.last.concat(await requestAsUser<Message[]>(path, { backoff }));
      },
      { initial: [], max: '10s' },
    ),
    `chat:${user}`,
  ),
);

export const exportList = valuesByKey((user: string) =>
  shareAcrossTabs(
    pollValue((backoff) => requestAsUser<Export[]>(`users/${user}/exports`, { backoff }), {
      initial: [],
    }),
    `exports:${user}`,
  ),
);

/** A job's id belongs to one user, so it is name enough. */
export const job = valuesByKey((id: string) =>
  shareAcrossTabs(
    pollValue((backoff) => requestAsUser<Job>(`jobs/${id}`, { backoff }), {
      initial: { percent: 0 },
      until: ({ percent }) => percent === 100,
      min: '500ms',
      max: '10s',
    }),
    `job:${id}`,
  ),
);

/** Forgets a user's data when they leave, in whichever tab they do. Returns what ends this. */
export function clearWhenUserLeaves(): () => void {
  let user = session.get().value;
  return session.subscribe(({ value }) => {
    if (user && value !== user)
      for (const values of [unread, chat, exportList, job]) values.clear();
    user = value;
  });
}

/** Never rejects, since each value keeps its own error. */
export async function refreshAll(user: string): Promise<void> {
  const jobs = exportList(user)
    .get()
    .value.map(({ jobId }) => job(jobId));
  const values = [unread(user), chat(user), exportList(user), ...jobs];
  await Promise.allSettled(values.map((value) => value.refresh()));
}

// The server answers each write with the new value, and `set` shows that at once in every tab.

export async function signIn(user: string): Promise<void> {
  session.set(await request<string>('session', { method: 'POST', body: { user } }));
}

export async function signOut(): Promise<void> {
  session.set(await request<null>('session', { method: 'DELETE' }));
}

export async function markAsRead(user: string): Promise<void> {
  const count = await requestAsUser<number>(`users/${user}/unread`, { method: 'DELETE' });
  if (isSignedIn(user)) unread(user).set(count);
}

export async function startExport(user: string): Promise<void> {
  const list = await requestAsUser<Export[]>(`users/${user}/exports`, { method: 'POST' });
  if (isSignedIn(user)) exportList(user).set(list);
}

export async function sendMessage(user: string, body: Omit<Message, 'from'>): Promise<void> {
  const all = await requestAsUser<Message[]>(`users/${user}/messages`, { method: 'POST', body });
  // Answers can overtake each other. A chat only grows, so the longer one is the later.
  if (isSignedIn(user) && all.length > chat(user).get().value.length) chat(user).set(all);
}

/** The answer to a write can come after its user has left, and must not bring their data back. */
function isSignedIn(user: string): boolean {
  return session.get().value === user;
}
