// A filter says for certain that a stretch of a chat lacks a term, without holding any of its text. It is two bit sets:
//
//   triples  one bit for each three characters in a row. Exact for ASCII letters, so that short words are sharp.
//   grams    hashes of each four characters, of each word gap with three either side, and outside ASCII of one to three.
//
// A term sets a subset of the bits of any text that holds it. Each set is halved, by laying one half over the other,
// for as long as it stays sparse, so a filter's size follows its text's.

const tripleBits = 2 ** 15;
const maxGramBits = 2 ** 20;
const minBits = 64;
const maxFill = 0.25;
const space = 32;

/** Five bits for each ASCII character: its own for a letter and for a space, and a shared one for the rest. */
const classes = Uint8Array.from({ length: 128 }, (_, code) =>
  code >= 97 && code <= 122 ? code - 96 : code === space ? 0 : 27 + (code % 5),
);

/** Every kind of white space that folding leaves. */
const isSpace = (code: number): boolean =>
  code <= space ? code === space || (code >= 9 && code <= 13) : code === 0x1680 || code === 0x2028 || code === 0x2029;

function mix(a: number, b: number): number {
  const hash = Math.imul(Math.imul(a, 0x9e3779b1) ^ (a >>> 15) ^ b, 0x85ebca6b);
  return Math.imul(hash ^ (hash >>> 15), 0xc2b2ae35) >>> 12;
}

function set(bits: Uint8Array, index: number): void {
  const byte = (index >>> 3) & (bits.length - 1);
  bits[byte] = (bits[byte] ?? 0) | (1 << (index & 7));
}

/** Sets the bits of folded text. A run of white space counts as one space. */
function mark(text: string, triples: Uint8Array, grams: Uint8Array): void {
  let seen = 0;
  let triple = 0;
  // The last eight characters, a byte each; and the last four, two bytes each.
  let older = 0;
  let newer = 0;
  let olderPair = 0;
  let pair = 0;
  for (let i = 0; i < text.length; i++) {
    let code = text.charCodeAt(i);
    if (isSpace(code)) {
      if ((pair & 0xffff) === space) continue;
      code = space;
    }
    seen++;
    triple = ((triple << 5) | (classes[code & 127] ?? 0)) & (tripleBits - 1);
    older = (older << 8) | (newer >>> 24);
    newer = (newer << 8) | (code & 0xff);
    olderPair = (olderPair << 16) | (pair >>> 16);
    pair = (pair << 16) | code;
    if (seen >= 3) set(triples, triple);
    if (seen >= 4) set(grams, mix(olderPair, pair));
    if (seen >= 7 && newer >>> 24 === space) set(grams, mix(older & 0xffffff, newer));
    if (code < 128) continue;
    // In many scripts one or two characters are a word, and a rare one must not pass on one bit alone.
    for (let salt = 1; salt <= 3; salt++) set(grams, mix(-salt, code));
    if (seen >= 2) set(grams, mix(-4, pair));
    if (seen >= 3) set(grams, mix(olderPair | 0xffff0000, pair));
  }
}

const ones = Uint8Array.from({ length: 256 }, (_, byte) => byte.toString(2).replaceAll("0", "").length);

function shrink(bits: Uint8Array, leastBits: number): Uint8Array {
  const half = bits.length / 2;
  if (half * 8 < Math.max(minBits, leastBits)) return bits;
  const halved = new Uint8Array(half);
  let count = 0;
  for (let i = 0; i < half; i++) {
    const byte = (bits[i] ?? 0) | (bits[half + i] ?? 0);
    halved[i] = byte;
    count += ones[byte] ?? 0;
  }
  return count > half * 8 * maxFill ? bits : shrink(halved, leastBits);
}

export interface Filter {
  readonly triples: Uint8Array;
  readonly grams: Uint8Array;
}

export function filterOf(foldedTexts: readonly string[]): Filter {
  const chars = foldedTexts.reduce((sum, text) => sum + text.length, 0);
  const room = (most: number): Uint8Array =>
    new Uint8Array(Math.min(most, 2 ** Math.ceil(Math.log2(Math.max(minBits, chars * 16)))) / 8);
  const [triples, grams] = [room(tripleBits), room(maxGramBits)];
  for (const text of foldedTexts) mark(text, triples, grams);
  // Much text costs much to read in vain, so it keeps more bits however few it sets.
  return { triples: shrink(triples, chars), grams: shrink(grams, chars / 2) };
}

function indexesOf(bits: Uint8Array): number[] {
  const indexes: number[] = [];
  for (let index = 0; index < bits.length * 8; index++) {
    if (bits[index >>> 3] === 0) index |= 7;
    else if (has(bits, index)) indexes.push(index);
  }
  return indexes;
}

function has(bits: Uint8Array, index: number): boolean {
  return ((bits[(index >>> 3) & (bits.length - 1)] ?? 0) & (1 << (index & 7))) !== 0;
}

/** A test that every filter passes whose text has all of these folded terms, and few others do. */
export function probeFor(terms: readonly string[]): (filter: Filter) => boolean {
  const [tripleSet, gramSet] = [new Uint8Array(tripleBits / 8), new Uint8Array(maxGramBits / 8)];
  for (const term of terms) mark(term, tripleSet, gramSet);
  const [triples, grams] = [indexesOf(tripleSet), indexesOf(gramSet)];
  return (filter) =>
    grams.every((index) => has(filter.grams, index)) && triples.every((index) => has(filter.triples, index));
}
