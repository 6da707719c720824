import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import express from 'express';
import { installPacked } from '../../support/installed.js';

/** An Express app whose page at `/` loads a script of the packed package. */
export async function scriptSite(file = 'xb.min.js') {
  const script = readFileSync(join((await installPacked()).cwd, 'node_modules/xb/dist', file));
  return express()
    .get('/', (_, response) =>
      response.send('<link rel="icon" href="data:,"><script src="xb.js"></script>'),
    )
    .get('/xb.js', (_, response) => response.type('js').send(script));
}
