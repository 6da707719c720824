import { useState, type MouseEvent, type ReactNode } from 'react';
import { messageOf } from './request.ts';

interface Props {
  action: () => Promise<unknown>;
  children: ReactNode;
}

/** Runs one action at a time, and says why it failed. */
export function ActionButton({ action, children }: Props): ReactNode {
  const [isBusy, setBusy] = useState(false);
  const [failure, setFailure] = useState('');

  async function run(event: MouseEvent): Promise<void> {
    // A quick action is over before the second click of a double click.
    if (isBusy || event.detail > 1) return;
    setBusy(true);
    setFailure('');
    try {
      await action();
    } catch (error) {
      setFailure(messageOf(error));
    }
    setBusy(false);
  }

  // Unlike `disabled`, `aria-disabled` lets the button keep the focus.
  return (
    <>
      <button type="button" aria-disabled={isBusy} onClick={(event) => void run(event)}>
        {children}
      </button>
      {failure && (
        <p role="alert" className="failure">
          That did not work. {failure}
        </p>
      )}
    </>
  );
}
