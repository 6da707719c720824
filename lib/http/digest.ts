/**
 * A 128-bit digest in plain arithmetic, since no built-in one is on every platform: React Native
 * and pages served over plain HTTP have no `crypto.subtle`. It tells contents apart, and is not
 * meant to withstand someone who forges a collision. Stored `seen` values depend on its every bit.
 */

const BLOCK_BYTES = 16;
const ENDING_BYTES = 6 * BLOCK_BYTES;
const INITIAL_STATE = [0x243f6a88, 0x05a308d3, 0x13198a2e, 0x03707344];

/** Input passes through this one buffer, since making a buffer costs more than a short digest. */
const buffer = /* @__PURE__ */ new Uint8Array(256 * BLOCK_BYTES);
const view = /* @__PURE__ */ new DataView(buffer.buffer);

/** The same however the bytes are split into chunks. */
export function digest(chunks: readonly Uint8Array[]): string {
  const state = [...INITIAL_STATE];
  let size = 0;
  for (const chunk of chunks) {
    for (let at = 0; at < chunk.length;) {
      const filled = size % buffer.length;
      const part = chunk.subarray(at, at + buffer.length - filled);
      buffer.set(part, filled);
      at += part.length;
      size += part.length;
      if (size % buffer.length === 0) absorb(state, buffer.length);
    }
  }
  return finish(state, size);
}

/** The digest of a text's UTF-16 code units, low byte first. */
export function digestText(text: string): string {
  const state = [...INITIAL_STATE];
  let filled = 0;
  for (let i = 0; i < text.length; i++) {
    view.setUint16(filled, text.charCodeAt(i), true);
    filled = (filled + 2) % buffer.length;
    if (!filled) absorb(state, buffer.length);
  }
  return finish(state, text.length * 2);
}

/**
 * Mixes in the blocks that start in the buffer before `end`. Each of four lanes takes one word of a
 * block, and then every lane is added into the others.
 */
function absorb(state: number[], end: number): void {
  let a = state[0]! | 0;
  let b = state[1]! | 0;
  let c = state[2]! | 0;
  let d = state[3]! | 0;
  for (let at = 0; at < end; at += BLOCK_BYTES) {
    a = scramble(a ^ view.getInt32(at, true));
    b = scramble(b ^ view.getInt32(at + 4, true));
    c = scramble(c ^ view.getInt32(at + 8, true));
    d = scramble(d ^ view.getInt32(at + 12, true));
    a = (a + b + c + d) | 0;
    b = (b + a) | 0;
    c = (c + a) | 0;
    d = (d + a) | 0;
  }
  state[0] = a;
  state[1] = b;
  state[2] = c;
  state[3] = d;
}

/** One to one. A product carries each bit upwards, and the shift brings the high bits down. */
function scramble(word: number): number {
  const product = Math.imul(word, 0x2c9277b5);
  return Math.imul(product ^ (product >>> 15), 0x5f356495);
}

function finish(state: number[], size: number): string {
  const filled = size % buffer.length;
  buffer.fill(0, filled, filled + BLOCK_BYTES);
  absorb(state, filled);

  // Then the size, with empty blocks to mix it in.
  buffer.fill(0, 0, ENDING_BYTES);
  view.setFloat64(0, size, true);
  absorb(state, ENDING_BYTES);

  // Every step so far can be undone, which would give away the end of a URL. The sum of the state
  // and a further mix of it cannot.
  const mixed = [...state];
  absorb(mixed, ENDING_BYTES);
  const letters: number[] = [];
  for (let i = 0; i < state.length; i++) {
    const lane = (state[i]! + mixed[i]!) | 0;
    // Like hexadecimal, with the letters a to p for digits.
    for (let shift = 28; shift >= 0; shift -= 4) letters.push(0x61 + ((lane >>> shift) & 15));
  }
  return String.fromCharCode(...letters);
}
