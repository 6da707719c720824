// Polls a URL. The handler gets the first content and each change, and nothing between.
import { pollUrl } from 'xb/http';
import { serveFeed } from './support/feed.js';

pollUrl(
  await serveFeed([1000, 2000]),
  async (response, backoff) => {
    const version = await response.text();
    console.log(`version ${version}`);
    if (version === '2') backoff.kill();
  },
  { min: '50ms', max: '200ms' },
);
