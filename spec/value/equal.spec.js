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
  class Cache extends Map {}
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
    [
      'maps in another order',
      new Map([
        [1, [2]],
        [3, 4],
      ]),
      new Map([
        [3, 4],
        [1, [2]],
      ]),
      true,
    ],
    ['maps with objects for keys', new Map([[{ a: 1 }, 2]]), new Map([[{ a: 1 }, 2]]), true],
    ['sets of objects', new Set([1, { a: 1 }]), new Set([{ a: 1 }, 1]), true],
    ['maps of another realm', runInNewContext('new Map([[1, 2]])'), new Map([[1, 2]]), true],
    ['typed arrays', Float64Array.of(0, NaN).subarray(1), Float64Array.of(NaN), true],
    [
      'buffers',
      [Buffer.from('a'), new ArrayBuffer(2)],
      [Buffer.from('a'), new ArrayBuffer(2)],
      true,
    ],
    ['another value in a map', new Map([[1, 2]]), new Map([[1, 3]]), false],
    ['another key in a map', new Map([[1, undefined]]), new Map([[2, undefined]]), false],
    ['one more member', new Set([1]), new Set([1, 2]), false],
    ['another object in a set', new Set([{ a: 1 }]), new Set([{ a: 2 }]), false],
    ['a map and a set', new Map([[1, 1]]), new Set([1]), false],
    ["a map's subclass", new Cache(), new Cache(), false],
    ['other bytes', Uint8Array.of(1, 2), Uint8Array.of(1, 3), false],
    ['other buffers', Uint8Array.of(1).buffer, Uint8Array.of(2).buffer, false],
    ['another type of array', Uint8Array.of(255), Int8Array.of(-1), false],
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

  it('reads an object that all rows share only once', async () => {
    let reads = 0;
    function rows() {
      const field = { enumerable: true, get: () => ++reads > 0 };
      const shared = {};
      for (let key = 0; key < 4000; key++) Object.defineProperty(shared, `k${key}`, field);
      return Array.from({ length: 4000 }, (_, id) => ({ id, shared }));
    }
    expect([await isKept(rows(), rows()), reads]).to.eql([true, 8000]);
  });
});
