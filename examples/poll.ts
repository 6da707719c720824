// Polls a server whose data changes now and then. Each bar is a wait.
import Xb from 'xb';
import { serveFeed } from './support/feed.js';

const url = await serveFeed([1800, 2600]);
let version = '0';
let polls = 0;

Xb.do(
  async (backoff) => {
    const waited = Xb.inspect(backoff.id)!.delayMs;
    const latest = await (await fetch(url)).text();
    const news = latest !== version;
    version = latest;

    if (news) backoff.reset();
    if (++polls === 18) backoff.kill();

    const bar = '█'.repeat(waited / 25);
    console.log(
      `${String(waited).padStart(4)} ms ${bar}${news ? `  news: version ${version}` : ''}`,
    );
  },
  { min: '25ms', max: '800ms' },
);
