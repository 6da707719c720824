import { useEffect, useState, type ReactNode } from 'react';
import type { PolledValue } from 'xb';
import { messageOf } from './request.ts';
import { usePolled } from './use-polled.ts';

function Countdown({ to }: { to: number }): ReactNode {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 250);
    return () => clearInterval(timer);
  }, []);
  return `Trying again in ${Math.max(Math.ceil((to - now) / 1000), 1)} s.`;
}

/** Says that a value may be out of date, why, and when the next try is. */
export function Trouble({
  polled,
  name,
}: {
  polled: PolledValue<unknown>;
  name: string;
}): ReactNode {
  const error = usePolled(polled, 'error');
  const paused = usePolled(polled, 'paused');
  const nextCallAt = usePolled(polled, 'nextCallAt');
  if (!error || paused) return null;
  // The countdown is outside the alert, or a screen reader would read out every second.
  return (
    <p className="failure">
      <span role="alert">
        {name} could not be updated. {messageOf(error)}
      </span>{' '}
      <span role="timer">{nextCallAt ? <Countdown to={nextCallAt} /> : 'Trying again…'}</span>
    </p>
  );
}
