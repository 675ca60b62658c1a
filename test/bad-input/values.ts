import fc from "fast-check";
import { crc32 } from "#zlib";

/** Seeded, so that a failure repeats. AFTERSEQ_FUZZ=100 runs a hundred times as many. */
export const runs = (count: number) => ({ seed: 20_260_301, numRuns: count * Number(process.env.AFTERSEQ_FUZZ ?? 1) });

const awkward = fc.constantFrom(
  ...[
    "\ud83d",
    "\ude00",
    "😀",
    "\ufeff",
    "\0",
    "\ufffd",
    "\u2028",
    "é",
    '"',
    "\\",
    "[",
    "{",
    "x".repeat(70),
    "語".repeat(90),
  ],
);
const text = fc.oneof(
  fc.string({ unit: "binary" }),
  fc.array(awkward, { maxLength: 4 }).map((parts) => parts.join("")),
);
const key = fc.oneof(
  {
    arbitrary: fc.constantFrom("a", "b", "text", "length", "valueOf", "hasOwnProperty", "", "0", "7", "-1"),
    weight: 8,
  },
  fc.constantFrom("__proto__", "__proto_", "constructor", "toJSON"),
  text,
);
const number = fc.oneof(
  fc.integer({ min: -200, max: 200 }),
  fc.maxSafeInteger(),
  fc.double({ noNaN: true, noDefaultInfinity: true }),
  fc.constantFrom(2 ** 31, -(2 ** 31) - 1, 2 ** 32, 2 ** 53, 2 ** 63, 2 ** 64, -(2 ** 63), 5e-324),
);

export const { json } = fc.letrec((tie) => ({
  json: fc.oneof(
    { maxDepth: 4 },
    fc.constantFrom(null, true, false),
    number,
    text,
    fc.array(tie("json"), { maxLength: 5 }),
    fc.array(fc.tuple(key, tie("json")), { maxLength: 5 }).map(Object.fromEntries),
  ),
}));

/** A valid value with some of its parts, at any depth, replaced by others or left out. */
export function mangled(value: unknown): fc.Arbitrary<unknown> {
  const edit = fc.tuple(fc.array(fc.nat(20), { minLength: 1, maxLength: 5 }), fc.option(json, { nil: undefined }));
  const apply = (node, [step, ...rest]: number[], replacement) => {
    const keys = typeof node === "object" && node !== null && !(node instanceof Uint8Array) ? Object.keys(node) : [];
    if (step === undefined || keys.length === 0) return replacement;
    const chosen = keys[step % keys.length];
    const entries = keys.map((each) => [each, each === chosen ? apply(node[each], rest, replacement) : node[each]]);
    const kept = entries.filter(([, each]) => each !== undefined);
    return Array.isArray(node) ? kept.map(([, each]) => each) : Object.fromEntries(kept);
  };
  return fc
    .array(edit, { maxLength: 2 })
    .map((edits) => edits.reduce((node, [path, replacement]) => apply(node, path, replacement), value));
}

/** Valid bytes with a few changed, and perhaps cut short. */
export function mangledBytes(bytes: Uint8Array) {
  const changes = fc.array(fc.tuple(fc.nat(bytes.length - 1), fc.nat(255)), { minLength: 1, maxLength: 4 });
  return fc.tuple(changes, fc.nat(bytes.length * 5)).map(([each, length]) => {
    const copy = new Uint8Array(bytes);
    for (const [at, byte] of each) copy[at] = byte;
    return copy.slice(0, length);
  });
}

/** Gives a block the checksum of what it now holds, as a hostile host would. */
export function resigned(bytes: Uint8Array) {
  if (bytes.length >= 4) new DataView(bytes.buffer, bytes.byteOffset).setUint32(0, crc32(bytes.subarray(4)));
  return bytes;
}

/** A block of any header and body. */
export function forge({ encoding = 3, count = 1, rawBytes, start, digest = 1, body }) {
  const bytes = Buffer.concat([Buffer.alloc(37), body]);
  bytes.writeUInt8(encoding, 4);
  bytes.writeUInt32BE(count, 5);
  bytes.writeUInt32BE(rawBytes, 9);
  for (const [i, value] of [start.seq, start.digest, digest].entries()) bytes.writeDoubleBE(value, 13 + 8 * i);
  return resigned(bytes);
}

/** A batch of frames as it travels. */
export function batch(body: Uint8Array) {
  const bytes = Buffer.concat([Buffer.alloc(4), body]);
  bytes.writeUInt32BE(body.length);
  return bytes;
}

/** Msgpack for an array of `count` copies of a one-byte value. */
export function packedArray(count: number, marker: number) {
  const bytes = Buffer.alloc(5 + count, marker);
  bytes.writeUInt8(0xdd);
  bytes.writeUInt32BE(count, 1);
  return bytes;
}
