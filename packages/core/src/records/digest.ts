// The digest is part of the storage and wire formats (docs/storage.md): changing a step here changes every cursor.
// It is taken over the JSON value, not over any encoding of it, so that sealing or moving a record cannot change it.
// Two 32-bit multiply-rotate lanes give 53 bits. It catches accidents, and is no defence against a forger.

const tag = { null: 1, false: 2, true: 3, number: 4, string: 5, array: 6, object: 7, end: 8 } as const;

const float = new DataView(new ArrayBuffer(8));
const lanes = new Int32Array(2);
/** While this is set, it is given each word. */
let recorded: number[] | undefined;

const stepLow = (lane: number, word: number): number => {
  const mixed = Math.imul(lane ^ word, 0x9e3779b1);
  return (mixed << 15) | (mixed >>> 17);
};
const stepHigh = (lane: number, word: number): number => {
  const mixed = Math.imul((lane + word) | 0, 0x85ebca77);
  return (mixed << 13) | (mixed >>> 19);
};

function addWord(word: number): void {
  recorded?.push(word);
  lanes[0] = stepLow(lanes[0] ?? 0, word);
  lanes[1] = stepHigh(lanes[1] ?? 0, word);
}

function addNumber(value: number): void {
  // Adding zero turns -0 into 0, as JSON does.
  float.setFloat64(0, value + 0);
  addWord(float.getInt32(0));
  addWord(float.getInt32(4));
}

function addWords(words: Int32Array): void {
  let low = lanes[0] ?? 0;
  let high = lanes[1] ?? 0;
  for (let i = 0; i < words.length; i++) {
    low = stepLow(low, words[i] ?? 0);
    high = stepHigh(high, words[i] ?? 0);
  }
  lanes[0] = low;
  lanes[1] = high;
}

const wordAt = (text: string, i: number): number =>
  text.charCodeAt(i) | (i + 1 < text.length ? text.charCodeAt(i + 1) << 16 : 0);

function addString(text: string): void {
  const { length } = text;
  addWord((length << 4) | tag.string);
  if (recorded) for (let i = 0; i < length; i += 2) recorded.push(wordAt(text, i));
  let low = lanes[0] ?? 0;
  let high = lanes[1] ?? 0;
  for (let i = 0; i < length; i += 2) {
    const word = wordAt(text, i);
    low = stepLow(low, word);
    high = stepHigh(high, word);
  }
  lanes[0] = low;
  lanes[1] = high;
}

function addValue(value: unknown): void {
  if (typeof value === "string") {
    addString(value);
  } else if (typeof value === "number") {
    addWord(tag.number);
    addNumber(value);
  } else if (typeof value === "boolean") {
    addWord(value ? tag.true : tag.false);
  } else if (Array.isArray(value)) {
    addWord(tag.array);
    for (const item of value) addValue(item);
    addWord(tag.end);
  } else if (isObject(value)) {
    addWord(tag.object);
    for (const key in value) {
      addString(key);
      addValue(value[key]);
    }
    addWord(tag.end);
  } else {
    addWord(tag.null);
  }
}

function begin(): void {
  lanes[0] = 0x243f6a88;
  lanes[1] = 0x13198a2e;
}

function finish(): number {
  const low = lanes[0] ?? 0;
  const high = lanes[1] ?? 0;
  addWord(high);
  addWord(low);
  addWord(0);
  return ((lanes[1] ?? 0) >>> 11) * 2 ** 32 + ((lanes[0] ?? 0) >>> 0);
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** A 53-bit checksum of a JSON value. */
export function checksum(value: unknown): number {
  begin();
  addValue(value);
  return finish();
}

function beginAfter(digest: number, at: number): void {
  begin();
  addNumber(digest);
  addNumber(at);
}

/** The digest of a history after one more record. */
export function nextDigest(digest: number, at: number, event: unknown): number {
  beginAfter(digest, at);
  addValue(event);
  return finish();
}

function wordsOf(value: unknown): Int32Array {
  recorded = [];
  addValue(value);
  const words = Int32Array.from(recorded);
  recorded = undefined;
  return words;
}

/** `nextDigest` for events that differ in one string alone. It goes through the rest of them only once. */
export class TextDigester {
  readonly #before: Int32Array;
  readonly #after: Int32Array;

  constructor(eventWith: (text: string) => unknown) {
    const [empty, other] = [wordsOf(eventWith("")), wordsOf(eventWith("."))];
    const place = empty.findIndex((word, i) => word !== other[i]);
    this.#before = empty.subarray(0, place);
    this.#after = empty.subarray(place + 1);
  }

  next(digest: number, at: number, text: string): number {
    beginAfter(digest, at);
    addWords(this.#before);
    addString(text);
    addWords(this.#after);
    return finish();
  }
}
