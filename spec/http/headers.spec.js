import { expect } from 'chai';
import { retryAfterMs } from '../../lib/http/index.js';
import { runModule } from '../support/process.js';

const date = 'Sun, 03 Jan 2027 08:49:00 GMT';
const epoch = Date.parse(date) / 1000;
const SPELLINGS = [
  '37',
  'Sun, 03 Jan 2027 08:49:37 GMT',
  'Sunday, 03-Jan-27 08:49:37 GMT',
  'Sun Jan  3 08:49:37 2027',
  'sun, 03 jan 2027 08:49:37 gmt',
  'Sun, 03 Jan 2027 10:49:37 +0200',
  '2027-01-03T08:49:37Z',
  '2027-01-03T08:49:37.000000Z',
  'Sun Jan 03 2027 09:49:37 GMT+0100 (Central European Standard Time)',
  `${epoch + 37}`,
  `${epoch + 37}000`,
  '37, 37',
];

describe('retryAfterMs', () => {
  const exhausted = { 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': epoch + 90 };
  const junk = [
    '',
    '-1',
    'soon 5',
    '0x10',
    '1e3',
    'Sun, 03 Jan 2027 08:48:00 GMT',
    '2027-01-09 08:49:37',
    '2027-01-09 08:49',
  ];
  for (const [headers, expected] of [
    [{}, undefined],
    [{ 'retry-after': '0' }, 0],
    [{ 'retry-after': '1.1' }, 1100],
    [{ 'retry-after': '9'.repeat(400) }, 86_400_000],
    ...junk.map((value) => [{ 'retry-after': value }, undefined]),
    [{ 'x-poll-interval': '60' }, 60_000],
    [{ 'x-poll-interval': '60', 'retry-after': '5' }, 60_000],
    [{ 'x-poll-interval': '60', 'retry-after': '70' }, 70_000],
    [exhausted, 90_000],
    [{ ...exhausted, 'retry-after': '5' }, 5000],
    [{ ...exhausted, 'retry-after': 'soon' }, 90_000],
    [{ ...exhausted, 'x-ratelimit-reset': (epoch + 90) * 1000 }, 90_000],
    [{ ...exhausted, 'x-ratelimit-reset': epoch - 1 }, undefined],
    [{ ...exhausted, 'x-ratelimit-remaining': '1' }, undefined],
    [{ 'x-ratelimit-reset': epoch + 90 }, undefined],
    [{ 'x-ratelimit-remaining': '0.0', 'x-ratelimit-reset': '40' }, 40_000],
    [{ 'x-ratelimit-remaining': '-2', 'x-ratelimit-reset': '2027-01-03T08:50:00.000000Z' }, 60_000],
    [{ ...exhausted, 'x-ratelimit-reset-after': '89.5' }, 89_500],
    [{ 'x-rate-limit-remaining': '0', 'x-rate-limit-reset': epoch + 90 }, 90_000],
    [{ 'ratelimit-remaining': '0', 'ratelimit-reset': epoch + 90 }, 90_000],
    [{ 'ratelimit-remaining': '0', 'ratelimit-reset': '30' }, 30_000],
    [{ 'ratelimit-remaining': '3', 'ratelimit-reset': '30' }, undefined],
    [{ ratelimit: '"q";r=0;t=30' }, 30_000],
    [{ ratelimit: '"q";r=1;t=30' }, undefined],
    [{ ratelimit: '"q";r=0' }, undefined],
    [{ ratelimit: '"a"; r=0; t=5, "b"; t=30; r=0, "c,r=0"; r=7; t=600' }, 30_000],
    [{ ratelimit: 'limit=100, remaining=0, reset=30' }, 30_000],
    [{ ratelimit: 'limit=100, remaining=10, reset=30' }, undefined],
    [{ 'retry-after-ms': '1500', 'retry-after': '2' }, 1500],
    [{ 'x-ms-retry-after-ms': '100' }, 100],
    [{ 'retry-after': epoch - 30 }, undefined],
    [{ ...exhausted, 'x-ratelimit-reset': epoch + 2400, age: '3000' }, undefined],
    [{ ...exhausted, age: '30' }, undefined],
    [{ ratelimit: '"q";r=0;t=3600', age: '1' }, undefined],
    [{ ...exhausted, age: '0' }, 90_000],
    [{ ...exhausted, 'retry-after': '0' }, 90_000],
    [{ 'retry-after-ms': '0', 'retry-after': '2' }, 2000],
    [{ 'retry-after': 'Sun, 03 Jan 2027 08:50 GMT' }, 60_000],
    [{ 'retry-after': 'Sun Jan  3 08:50 2027' }, 60_000],
    [{ ...exhausted, 'x-ratelimit-reset': '2027-01-03T08:50Z' }, 60_000],
    [{ ...exhausted, 'x-ratelimit-reset': '2027-01-03T09:50+01:00' }, 60_000],
    [{ ...exhausted, age: 'old' }, 90_000],
    [{ 'retry-after': '40', age: '30' }, 10_000],
    [{ 'x-poll-interval': '60', age: '3000' }, 60_000],
  ]) {
    it(`reads ${JSON.stringify(headers).slice(0, 120)} as ${expected}`, () => {
      expect(retryAfterMs(new Response('', { headers: { date, ...headers } }))).to.equal(expected);
    });
  }

  for (const [headers, expected] of [
    [{ 'x-ratelimit-reset': epoch + 90 }, 90_000],
    [{ 'x-ratelimit-reset-after': 90 }, 90_000],
    [{ 'x-rate-limit-reset': epoch + 90 }, 90_000],
    [{ 'ratelimit-reset': 90 }, 90_000],
    [{ ratelimit: '"q";t=90' }, 90_000],
    [{ 'ratelimit-reset': 90, 'ratelimit-remaining': 7 }, undefined],
  ]) {
    it(`reads ${JSON.stringify(headers)} on a 429 as ${expected}`, () => {
      const response = new Response('', { status: 429, headers: { date, ...headers } });
      expect(retryAfterMs(response)).to.equal(expected);
    });
  }

  it('refuses what is no response', () => {
    expect(() => retryAfterMs(new Headers())).to.throw(TypeError, 'response must be a Response');
  });

  it('measures against our clock when the Date header is hidden', () => {
    const headers = { 'retry-after': new Date(Date.now() + 3_600_000).toUTCString() };
    expect(retryAfterMs(new Response('', { headers }))).to.be.within(3_500_000, 3_600_000);
  });

  for (const TZ of ['UTC', 'America/Los_Angeles', 'Asia/Kathmandu']) {
    it(`reads every spelling alike in ${TZ}`, async () => {
      const source = `import { retryAfterMs } from 'xb/http';
        const read = (value) => retryAfterMs(new Response('', { headers: { date: '${date}', 'retry-after': value } }));
        console.log(${JSON.stringify(SPELLINGS)}.map(read).join());`;
      const printed = await runModule(source, { env: { ...process.env, TZ } });
      expect(printed).to.equal(SPELLINGS.map(() => 37_000).join());
    });
  }
});
