import { runInNewContext } from 'node:vm';
import { isDeepStrictEqual } from 'node:util';
import { expect } from 'chai';
import fc from 'fast-check';
import { createXb, pollValue } from '../../lib/index.js';

/** Whether a value that is `first` stays when a call gives `second`. */
async function isKept(first, second) {
  const values = [first, second];
  const polled = pollValue(() => [values.shift()], { xb: createXb() });
  return (await polled.refresh()) === (await polled.refresh());
}

function ring(length, label = () => 'same') {
  const nodes = Array.from({ length }, (_, index) => ({ label: label(index) }));
  nodes.forEach((node, index) => (node.next = nodes[(index + 1) % length]));
  return nodes[0];
}

describe('The default equals', () => {
  class Point {
    x = 1;
  }
  const map = new Map();
  const nested = (leaf) => Array.from({ length: 50_000 }).reduce((inner) => [inner], leaf);
  for (const [name, first, second, expected] of [
    ['keys in another order', { a: 1, b: [2] }, { b: [2], a: 1 }, true],
    ['NaN', NaN, NaN, true],
    ['equal dates', new Date(5), new Date(5), true],
    ['invalid dates', new Date(NaN), new Date(NaN), true],
    ['an object with no prototype', Object.create(null), {}, true],
    ['data of another realm', runInNewContext('[{}, new Date(5)]'), [{}, new Date(5)], true],
    ['one Map', { map }, { map }, true],
    ['cycles of different lengths', ring(2), ring(3), true],
    ['deep nesting', nested(1), nested(1), true],
    ['deep nesting around a change', nested(1), nested(2), false],
    ['cycles that differ', ring(3), ring(3, (index) => (index < 2 ? 'same' : 'other')), false],
    ['other dates', new Date(5), new Date(6), false],
    ['a date and its time', new Date(5), 5, false],
    ['null and undefined', null, undefined, false],
    ['an array and an object', [], {}, false],
    ['another key', { a: undefined }, { b: undefined }, false],
    ['one more key', {}, { a: undefined }, false],
    ['arrays of holes', Array(1), Array(2), false],
    ['two Maps', new Map(), new Map(), false],
    ['two instances', new Point(), new Point(), false],
    ['an object and an instance', { x: 1 }, new Point(), false],
  ]) {
    it(`finds ${expected ? 'no ' : ''}news in ${name}`, async () => {
      expect(await isKept(first, second)).to.equal(expected);
    });
  }

  it("agrees with Node's comparison on JSON", async () => {
    const json = fc.json({ maxDepth: 3 }).map((text) => JSON.parse(text));
    const agrees = async (a, b) =>
      (await isKept(a, structuredClone(a))) && (await isKept(a, b)) === isDeepStrictEqual(a, b);
    await fc.assert(fc.asyncProperty(json, json, agrees), { seed: 1, numRuns: 60 });
  });

  it('reads each field of a 1 MB value a fixed number of times', async () => {
    let reads = 0;
    const row = (_, id) => ({
      text: 'x'.repeat(40),
      get id() {
        reads++;
        return id;
      },
    });
    const rows = () => Array.from({ length: 20_000 }, row);
    expect(await isKept(rows(), rows())).to.equal(true);
    expect(reads).to.equal(40_000);
  });
});
