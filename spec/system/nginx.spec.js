import { randomBytes } from 'node:crypto';
import { renameSync, utimesSync, writeFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect } from 'chai';
import { onBothFetches } from '../support/polling.js';
import { eventually, sendConditionally, serve } from '../support/server.js';
import { startDaemon } from './support/daemon.js';

function configure(port, folder, upstream) {
  const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map(
    (kind) => `${kind}_temp_path tmp;`,
  );
  const config = `
    daemon off; master_process off; pid nginx.pid; events {}
    http {
      ${temporary.join(' ')}
      log_format brief '$uri $status $gzip_ratio'; access_log access.log brief;
      proxy_cache_path cache keys_zone=cached:1m;
      server {
        listen 127.0.0.1:${port}; root .;
        location /gzip { gzip on; gzip_types *; }
        location /dated { etag off; }
        location /moved { return 302 /redirected; }
        location /closing {
          keepalive_timeout 0; proxy_buffering off; proxy_http_version 1.1; proxy_pass ${upstream};
        }
        location /cached { proxy_cache cached; proxy_cache_valid 2s; proxy_pass ${upstream}; }
        location /busy { add_header Retry-After 120 always; return 503; }
      }
    }`;
  writeFileSync(join(folder, 'nginx.conf'), config);
  return ['-p', folder, '-e', 'error.log', '-c', 'nginx.conf'];
}

onBothFetches('pollUrl, against nginx', (t) => {
  let nginx, upstream, answer;
  before(async () => {
    upstream = await serve((request, response) => answer(request, response));
    nginx = await startDaemon('nginx', (port, folder) => configure(port, folder, upstream.url));
  });
  after(() => Promise.all([nginx.stop(), upstream.close()]));

  const url = (name) => `http://127.0.0.1:${nginx.port}/${name}`;
  const log = () => readFile(join(nginx.folder, 'access.log'), 'utf8');
  function publish(name, content, second) {
    const draft = join(nginx.folder, 'draft');
    writeFileSync(draft, content);
    utimesSync(draft, second, second);
    renameSync(draft, join(nginx.folder, name));
  }

  for (const [path, file = path] of [['plain'], ['gzip'], ['dated'], ['moved', 'redirected']]) {
    it(`gets 304 for /${path}, and sees two edits of one size in one second`, async () => {
      const contents = ['one', 'two', 'six'].map((word) => word.repeat(500));
      publish(file, contents[0], 1e9);
      const { texts, errors } = t.poll(url(path));
      await eventually(async () => (await log()).includes(`/${file} 304`));
      // Stamped a little ahead, so that this second is still going however slow the machine is.
      const second = Math.floor(Date.now() / 1000) + 2;
      for (const index of [1, 2]) {
        publish(file, contents[index], second);
        await eventually(() => texts.length > index);
      }
      await eventually(async () => (await log()).endsWith(`/${file} 304 -\n`));
      expect([texts, errors]).to.eql([contents, []]);
      if (path === 'gzip') expect(await log()).to.match(/gzip 200 \d/);
    });
  }

  for (const [name, bytes] of [
    ['binary', randomBytes(2e6)],
    ['empty', Buffer.alloc(0)],
  ]) {
    it(`delivers a file that is ${name}`, async () => {
      publish(name, bytes, 1e9);
      const got = await new Promise((resolve) =>
        t.poll(url(name), {}, (response) => resolve(response.arrayBuffer())),
      );
      expect(Buffer.from(got).equals(bytes)).to.equal(true);
    });
  }

  it('gets the whole body after an upstream died in the middle of it', async () => {
    const headers = { etag: '"1"' };
    let count = 0;
    answer = (request, response) => {
      if (count++) sendConditionally(request, response, headers, 'half and half');
      else response.writeHead(200, headers).write('half', () => response.socket.end());
    };
    const { texts } = t.poll(url('closing'));
    await eventually(async () => (await log()).includes('/closing 304'));
    expect(texts.at(-1)).to.equal('half and half');
    expect(upstream.requests[1].headers).not.to.have.property('if-none-match');
  });

  it('sees the second of two edits in one second through proxy_cache', async () => {
    const headers = { 'last-modified': new Date().toUTCString() };
    let count = 0;
    answer = (request, response) =>
      sendConditionally(request, response, headers, count++ ? 'two' : 'one');
    const { id, texts } = t.poll(url('cached'), { min: 250, max: 250 });
    await eventually(() => texts.length > 1);
    expect(texts).to.eql(['one', 'two']);
    // The cache keeps its copy for at most 12 polls, and the change must not wait for 64.
    expect(t.xb.inspect(id).calls).to.be.below(40);
  });

  it('obeys a 503 with Retry-After', async () => {
    const { id, errors } = t.poll(url('busy'));
    expect((await eventually(() => errors[0])).status).to.equal(503);
    expect(t.xb.inspect(id).dueInMs).to.be.above(100_000);
  });
});
