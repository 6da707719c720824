import type { ReactNode } from 'react';
import { ActionButton } from './action-button.tsx';
import { exportList, job, startExport } from './data.ts';
import { Trouble } from './trouble.tsx';
import type { Export } from './types.ts';
import { usePolled } from './use-polled.ts';

function Progress({ name, jobId }: Export): ReactNode {
  const { percent } = usePolled(job(jobId), 'value');
  const done = usePolled(job(jobId), 'done');
  return (
    <li>
      <div className="job">
        {name}
        <progress max={100} value={percent} aria-label={name} />
        <span>{done ? 'Finished' : `${percent}%`}</span>
      </div>
      <Trouble polled={job(jobId)} name={name} />
    </li>
  );
}

export function Exports({ user }: { user: string }): ReactNode {
  const list = usePolled(exportList(user), 'value');
  return (
    <section aria-label="Exports">
      <div className="row">
        <h2>Exports</h2>
        <ActionButton action={() => startExport(user)}>Start an export</ActionButton>
      </div>
      <ul>
        {list.toReversed().map(({ name, jobId }) => (
          <Progress key={jobId} name={name} jobId={jobId} />
        ))}
      </ul>
      <Trouble polled={exportList(user)} name="The list" />
    </section>
  );
}
