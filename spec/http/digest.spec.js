import { expect } from 'chai';
import fc from 'fast-check';
import { digest, digestText } from '../../lib/http/digest.js';

/** The same noise in every run. */
const noise = (length, seed = 1) =>
  Uint8Array.from(fc.sample(fc.noBias(fc.nat(255)), { numRuns: length, seed }));
const bitsOf = (bytes) =>
  Array.from(digest([bytes])).flatMap((letter) =>
    [3, 2, 1, 0].map((shift) => ((letter.charCodeAt(0) - 0x61) >> shift) & 1),
  );
function flipped(bytes, ...bits) {
  const copy = bytes.slice();
  for (const bit of bits) copy[bit >> 3] ^= 1 << (bit & 7);
  return copy;
}

describe('The digest', () => {
  it('does not depend on where chunks end', () => {
    const bytes = noise(13_000);
    const place = fc.oneof(fc.nat(bytes.length), fc.constantFrom(0, 16, 4095, 4096, 4097, 8192));
    const property = fc.property(fc.array(place, { minLength: 1 }), (places) => {
      const ends = places.toSorted((a, b) => a - b);
      const chunks = ends.map((end, i) => bytes.subarray(ends[i - 1] ?? 0, end));
      expect(digest(chunks)).to.equal(digest([bytes.slice(0, ends.at(-1))]));
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });

  it('of a text is that of its UTF-16', () => {
    for (const text of ['', 'zoë 🙂', ...[2047, 2048, 5000].map((length) => '€'.repeat(length))]) {
      expect(digestText(text)).to.equal(digest([Buffer.from(text, 'utf16le')]));
    }
  });

  it('flips each of its 128 bits half the time, whichever bit of the input flips', () => {
    const [length, samples] = [21, 200];
    const flips = Array.from({ length: length * 8 }, () => Array(128).fill(0));
    for (let seed = 0; seed < samples; seed++) {
      const bytes = noise(length, seed);
      const before = bitsOf(bytes);
      flips.forEach((counts, bit) =>
        bitsOf(flipped(bytes, bit)).forEach((value, i) => (counts[i] += value ^ before[i])),
      );
    }
    // Each count has a standard deviation of 7, which makes a variance of 50.
    const offsets = flips.flat().map((count) => count - samples / 2);
    expect(Math.max(...offsets.map(Math.abs))).to.be.below(36);
    expect(offsets.reduce((sum, each) => sum + each ** 2, 0) / offsets.length).to.be.within(47, 53);
  });

  it('lets no change of one bit cancel that of another, even in half of its bits', () => {
    const zeros = new Uint8Array(48);
    const digests = [digest([zeros])];
    for (let a = 0; a < zeros.length * 8; a++) {
      digests.push(digest([flipped(zeros, a)]));
      for (let b = 0; b < a; b++) digests.push(digest([flipped(zeros, a, b)]));
    }
    for (const start of [0, 16]) {
      const halves = new Set(digests.map((each) => each.slice(start, start + 16)));
      expect(halves.size).to.equal(digests.length);
    }
  });

  it('tells runs of zeros apart by their length', () => {
    const digests = Array.from({ length: 4200 }, (_, length) => digest([new Uint8Array(length)]));
    expect(new Set(digests).size).to.equal(digests.length);
  });
});
