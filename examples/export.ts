// Waits for an export to finish. The deadline and Ctrl-C both work while a request hangs.
// Try: export.ts --hang --deadline 3s
import { parseArgs } from 'node:util';
import { until } from 'xb';
import { serve } from './support/server.js';

const { values } = parseArgs({
  options: { hang: { type: 'boolean' }, deadline: { type: 'string', default: '1 min' } },
});

let progress = 0;
const url = await serve((_request, response) => {
  console.log(`export at ${(progress += 25)}%`);
  if (!values.hang) response.end(JSON.stringify(progress === 100 ? { file: 'report.csv' } : {}));
});

async function getExport(signal: AbortSignal): Promise<{ file?: string }> {
  return (await fetch(url, { signal })).json();
}

const ctrlC = new AbortController();
process.once('SIGINT', () => ctrlC.abort(new Error('interrupted')));

try {
  const file = await until(async ({ signal }) => (await getExport(signal)).file, {
    deadline: values.deadline,
    signal: ctrlC.signal,
  });
  console.log(`ready: ${file}`);
} catch (error) {
  console.log(String(error));
}
