import { inspect } from 'node:util';
import { expect } from 'chai';
import { hang } from '../support/clocks.js';
import { onBothFetches } from '../support/polling.js';
import { eventually, sendConditionally } from '../support/server.js';

onBothFetches("pollUrl's URL function", (t) => {
  it('follows a cursor, with conditions only for the URL that they came from', async () => {
    const server = await t.serve((request, response) =>
      sendConditionally(request, response, { etag: '"1"' }, request.url < '/2' ? request.url : ''),
    );
    let cursor = 0;
    const next = async (response) => (await response.text()) && cursor++;
    const { texts } = t.poll(async () => new URL(`/${cursor}`, server.url), {}, next);
    await server.more(5);
    const log = server.requests.slice(0, 4).map(({ url, status }) => `${url} ${status}`);
    expect(log).to.eql(['/0 200', '/1 200', '/2 200', '/2 304']);
    expect(texts).to.eql(['/0', '/1', '']);
  });

  it('takes an equal body under another URL for no news', async () => {
    const server = await t.serve((_, response) => response.setHeader('etag', '"1"').end('one'));
    let signature = 0;
    const { texts } = t.poll(() => `${server.url}/file?signature=${signature++}`);
    await server.more(4);
    expect(texts).to.eql(['one']);
    expect(server.requests.filter(({ headers }) => headers['if-none-match'])).to.eql([]);
  });

  it('is checked at each poll, and no error shows a path', async () => {
    const server = await t.serve(({ url }, response) =>
      response.writeHead(url === '/' ? 200 : 500).end('one'),
    );
    const urls = ['/secret', undefined, 'ftp://a/secret', `${server.url}/secret`];
    const { texts, errors } = t.poll(() => (urls.length ? urls.shift() : server.url));
    await eventually(() => texts.length);
    expect(errors.map(({ message }) => message.match(/(got|answered) .*/)[0])).to.eql([
      'got text that is no such URL',
      'got undefined',
      'got another protocol',
      'answered 500',
    ]);
    expect(inspect(errors, { depth: 9, showHidden: true })).not.to.include('secret');
  });

  it('does not keep a killed poller waiting', async () => {
    const { id, errors } = t.poll(hang);
    await eventually(() => t.xb.inspect(id).state === 'running');
    t.xb.kill(id);
    await t.xb.idle();
    expect(errors).to.eql([]);
  }).timeout(20_000);
});
