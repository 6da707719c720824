import type { ReactNode } from 'react';
import { ActionButton } from './action-button.tsx';
import { request } from './request.ts';

const EVENTS = {
  message: 'Write a reply',
  expire: 'End the session',
  fail: 'Fail for 15 s',
  limit: 'Ask for a 15 s rest',
};

/** Makes things happen on the server. The app learns of them only by polling. */
export function Demo(): ReactNode {
  return (
    <aside aria-label="Play the server">
      <h2>Play the server</h2>
      <p>The app finds out at its next poll. Also try a second tab, or going offline.</p>
      <div className="row">
        {Object.entries(EVENTS).map(([event, label]) => (
          <ActionButton key={event} action={() => request(`demo/${event}`, { method: 'POST' })}>
            {label}
          </ActionButton>
        ))}
      </div>
    </aside>
  );
}
