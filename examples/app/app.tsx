import { useEffect, useState, useTransition, type ReactNode } from 'react';
import { chat, job, unread, usePolled } from './data.ts';

const post = (path: string): Promise<Response> => fetch(`/api/${path}`, { method: 'POST' });

function Badge(): ReactNode {
  return <mark>{usePolled(unread, 'value')?.count ?? '…'}</mark>;
}

function RefreshButton({ children }: { children: string }): ReactNode {
  const [isPending, startTransition] = useTransition();
  // A failure is shown by Outage.
  async function refresh(): Promise<void> {
    await unread.refresh().catch(() => {});
  }
  return (
    <button disabled={isPending} onClick={() => startTransition(refresh)}>
      {isPending ? 'Refreshing…' : children}
    </button>
  );
}

function Countdown({ to }: { to: number }): ReactNode {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 250);
    return () => clearInterval(timer);
  }, []);
  return `Retrying in ${Math.max(Math.ceil((to - now) / 1000), 0)} s.`;
}

function Outage(): ReactNode {
  const error = usePolled(unread, 'error');
  const nextCallAt = usePolled(unread, 'nextCallAt');
  if (!(error instanceof Error)) return null;
  return (
    <p role="alert">
      {error.message}. {nextCallAt ? <Countdown to={nextCallAt} /> : 'Retrying…'}{' '}
      <RefreshButton>Retry now</RefreshButton>
    </p>
  );
}

function Export(): ReactNode {
  const { progress = 0, done = false } = usePolled(job, 'value') ?? {};
  return (
    <label>
      <progress max={100} value={progress} /> {done ? 'Export finished' : 'Exporting'}
    </label>
  );
}

function Chat(): ReactNode {
  async function send(form: FormData): Promise<void> {
    await post(`messages?text=${encodeURIComponent(form.get('text') as string)}`);
    await chat.refresh().catch(() => {});
  }
  return (
    <form action={send}>
      <ul>
        {usePolled(chat, 'value')?.map(({ id, text }) => (
          <li key={id}>{text}</li>
        ))}
      </ul>
      <input name="text" aria-label="Message" required /> <button>Send</button>
    </form>
  );
}

export function App(): ReactNode {
  return (
    <>
      <h1>
        Inbox <Badge />
      </h1>
      <p>
        Unread: <Badge /> <RefreshButton>Refresh</RefreshButton>{' '}
        <button onClick={() => void post('outage')}>Break or mend the server</button>
      </p>
      <Outage />
      <Export />
      <h2>
        Chat <Badge />
      </h2>
      <Chat />
    </>
  );
}
