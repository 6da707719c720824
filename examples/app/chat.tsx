import { useRef, useState, type ReactNode, type SyntheticEvent } from 'react';
import { chat, sendMessage } from './data.ts';
import { messageOf } from './request.ts';
import { Trouble } from './trouble.tsx';
import { usePolled } from './use-polled.ts';

/** A message that the server does not have yet. It is on its way unless it has a failure. */
interface Unsent {
  id: string;
  text: string;
  failure?: string;
}

export function Chat({ user }: { user: string }): ReactNode {
  const messages = usePolled(chat(user), 'value');
  const [draft, setDraft] = useState('');
  const [outbox, setOutbox] = useState<Unsent[]>([]);
  const log = useRef<HTMLDivElement>(null);
  const field = useRef<HTMLInputElement>(null);
  // A poll can bring a message before the answer to its sending does.
  const unsent = outbox.filter(({ id }) => !messages.some((message) => message.id === id));

  function remove(id: string): void {
    setOutbox((all) => all.filter((each) => each.id !== id));
  }

  function setFailure(id: string, failure?: string): void {
    setOutbox((all) => all.map((each) => (each.id === id ? { ...each, failure } : each)));
  }

  function send({ id, text }: Unsent): void {
    sendMessage(user, { id, text }).then(
      () => remove(id),
      (error: unknown) => setFailure(id, messageOf(error)),
    );
  }

  /** The text moves to the outbox at once, which frees the field for the next message. */
  function submit(event: SyntheticEvent): void {
    event.preventDefault();
    const message = { id: crypto.randomUUID(), text: draft.trim() };
    if (!message.text) return;
    setDraft('');
    setOutbox((all) => [...all, message]);
    send(message);
    log.current?.scrollTo({ top: 0 });
  }

  // The buttons for these two go away when pressed, so each hands the focus on.

  function sendAgain(message: Unsent): void {
    setFailure(message.id, undefined);
    send(message);
    log.current?.focus();
  }

  function edit({ id, text }: Unsent): void {
    remove(id);
    setDraft(`${text} ${draft}`.trim());
    field.current?.focus();
  }

  return (
    <section aria-label="Chat">
      <h2>Chat</h2>
      <div ref={log} role="log" aria-label="Messages" tabIndex={0}>
        <ul>
          {messages.map(({ id, from, text }) => (
            <li key={id} className={from === user ? 'mine' : undefined}>
              <small>{from}</small>
              <p>{text}</p>
            </li>
          ))}
          {unsent.map((message) => (
            <li key={message.id} className="mine unsent">
              <small>{message.failure ? 'Not sent' : 'Sending…'}</small>
              <p>{message.text}</p>
              {message.failure && (
                <div className="row">
                  <span role="alert" className="failure">
                    {message.failure}
                  </span>
                  <button onClick={() => sendAgain(message)}>Send again</button>
                  <button onClick={() => edit(message)}>Edit</button>
                </div>
              )}
            </li>
          ))}
        </ul>
      </div>
      <form className="row" onSubmit={submit}>
        <input
          ref={field}
          aria-label="Message"
          placeholder="Write a message"
          autoComplete="off"
          enterKeyHint="send"
          value={draft}
          onChange={(event) => setDraft(event.target.value)}
        />
        <button className="primary">Send</button>
      </form>
      <Trouble polled={chat(user)} name="The chat" />
    </section>
  );
}
