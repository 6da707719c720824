import { useEffect, type ReactNode } from 'react';
import { ActionButton } from './action-button.tsx';
import { Chat } from './chat.tsx';
import {
  clearWhenUserLeaves,
  markAsRead,
  refreshAll,
  session,
  signIn,
  signOut,
  unread,
} from './data.ts';
import { Demo } from './demo.tsx';
import { Exports } from './exports.tsx';
import { Offline } from './offline.tsx';
import { Trouble } from './trouble.tsx';
import { USERS } from './types.ts';
import { usePolled } from './use-polled.ts';

/** A view's heading takes the focus, since the button that led to the view is gone. */
function focus(heading: HTMLElement | null): void {
  heading?.focus();
}

function SignIn(): ReactNode {
  return (
    <>
      <h1 ref={focus} tabIndex={-1}>
        Sign in
      </h1>
      <section className="row">
        {USERS.map((user) => (
          <ActionButton key={user} action={() => signIn(user)}>
            Sign in as {user}
          </ActionButton>
        ))}
      </section>
    </>
  );
}

function Unread({ user }: { user: string }): ReactNode {
  const count = usePolled(unread(user), 'value');
  return (
    <section aria-label="Unread">
      <title>{count ? `(${count}) Inbox` : 'Inbox'}</title>
      <div className="row">
        <h2>
          Unread <mark>{count}</mark>
        </h2>
        <ActionButton action={() => markAsRead(user)}>Mark as read</ActionButton>
      </div>
      <Trouble polled={unread(user)} name="The count" />
    </section>
  );
}

function Inbox({ user }: { user: string }): ReactNode {
  return (
    <>
      <header className="row">
        <h1 ref={focus} tabIndex={-1}>
          {user}’s inbox
        </h1>
        <ActionButton action={() => refreshAll(user)}>Refresh</ActionButton>
        <ActionButton action={signOut}>Sign out</ActionButton>
      </header>
      <Unread user={user} />
      <Chat user={user} />
      <Exports user={user} />
    </>
  );
}

export function App(): ReactNode {
  const user = usePolled(session, 'value');
  useEffect(clearWhenUserLeaves, []);
  return (
    <>
      <main>
        <Offline />
        {user === undefined && <p>Loading…</p>}
        {user === null && <SignIn />}
        {/* The key drops one user's draft and outbox before the next user comes. */}
        {user ? <Inbox key={user} user={user} /> : <Trouble polled={session} name="The page" />}
      </main>
      <Demo />
    </>
  );
}
