// The codec's tests. Each file that calls this has first chosen which build of msgpackr and of zlib it runs on.

import { readFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import {
  advance,
  ChunkJson,
  Columns,
  checksum,
  cursorIn,
  decodeBlock,
  decodeEvents,
  encodeEvents,
  formatCursor,
  limits,
  looseBlock,
  nextDigest,
  pack,
  parseBlock,
  recordsOf,
  sealBlocks,
  sliceBlock,
  startOf,
  stubBlock,
} from "#core";
import { json, runs } from "./values.ts";

const vectors = JSON.parse(readFileSync(new URL("vectors.json", import.meta.url), "utf8"));

const start = startOf("g");
const recordsFor = (events, at = (i) => 1_700_000_000_000 + i) =>
  decodeEvents(encodeEvents(events)).map((event, i) => ({ seq: i + 1, at: at(i), event }));
const stored = (blocks) => blocks.map(({ bytes }) => parseBlock("g", new Uint8Array(bytes)));

function looseOf(records) {
  const columns = new Columns();
  for (const { at, event } of records) columns.add(at, event);
  return looseBlock(start, records.reduce(advance, start), columns);
}

/** As text, which shows the order of keys and an own `__proto__` too. */
function expectSame(blocks, records) {
  expect(JSON.stringify(recordsOf({ blocks: stored(blocks) })) === JSON.stringify(records)).toBe(true);
}

export function testCodec() {
  const events = fc.array(
    json.map((value) => ({ type: "any", value })),
    { minLength: 1, maxLength: 6 },
  );

  test("any JSON value comes back the same from a block, under one digest however it is stored or cut", () => {
    const times = fc.array(fc.integer({ min: 0, max: 8.64e15 }), { minLength: 6, maxLength: 6 });
    const property = fc.property(events, times, fc.nat(5), (given, at, cut) => {
      const records = recordsFor(given, (i) => at[i]);
      const [block] = sealBlocks(start, records);
      expectSame([block], records);
      expect(recordsOf({ blocks: stored([block]) }).reduce(advance, start)).toEqual(block.end);
      const seq = cut % records.length;
      const parts = [...sliceBlock(block, 0, seq), ...sliceBlock(block, seq, records.length)];
      expectSame(parts, records);
      expect([parts.at(-1).start, parts.at(-1).end]).toEqual([cursorIn(block, seq), block.end]);
      expectSame([looseOf(records)], records);
    });
    fc.assert(property, runs(500));
  });

  test("chunks come back the same, however little they differ from one another, and share no object", () => {
    // Few keys and values, so that many chunks are alike, or alike but for a field or the order of two.
    const field = fc.tuple(
      fc.constantFrom("a", "0", "text", "content", "__proto__"),
      fc.constantFrom(1, "1", null, {}),
    );
    const fields = fc.oneof({ arbitrary: fc.constant([]), weight: 5 }, fc.array(field, { maxLength: 2 }));
    const around = (key, inner) =>
      fc
        .tuple(fields, inner, fields)
        .map(([before, value, after]) => Object.fromEntries([...before, [key, value], ...after]));
    const text = fc.oneof(fc.string(), fc.constantFrom("\ud83d", "\ude00", "\ufeff", "é😀"));
    const chunk = around("update", around("content", around("text", text))).map((rest) => ({ type: "any", ...rest }));
    const objectsOf = (value) =>
      value && typeof value === "object" ? [value, ...Object.values(value).flatMap(objectsOf)] : [];
    const property = fc.property(fc.array(chunk, { minLength: 2, maxLength: 30, size: "max" }), (given) => {
      const records = recordsFor(given);
      for (const { at, event } of records) {
        const formed = ChunkJson.of([event], undefined);
        if (!formed) continue;
        expect(JSON.stringify(decodeEvents(formed))).toBe(encodeEvents([event]));
        expect(formed.form.nextDigest(7, at, formed.text)).toBe(nextDigest(7, at, event));
      }
      for (const blocks of [sealBlocks(start, records), [looseOf(records)]]) {
        expectSame(blocks, records);
        const objects = objectsOf([recordsOf({ blocks }), recordsOf({ blocks })]);
        expect(new Set(objects).size).toBe(objects.length);
      }
    });
    fc.assert(property, runs(300));
  });

  test("a block keeps what its chunks share once", () => {
    const chunk = (text) => ({ type: "agent.update", update: { messageId: "m", content: { type: "text", text } } });
    const { bytes } = looseOf(recordsFor(Array.from({ length: 100 }, (_, i) => chunk(`word ${i}`))));
    expect(
      Buffer.from(bytes)
        .toString()
        .match(/messageId/g),
    ).toHaveLength(2);
  });

  const nested = (depth) => JSON.parse(`${"[".repeat(depth)}${"]".repeat(depth)}`);
  const keys = (count, from = 0) => Object.fromEntries(Array.from({ length: count }, (_, i) => [`k${from + i}`, i]));
  test.each([
    ["an emoji split over two chunks", ["a\ud83d", "\ude00b"]],
    ["a long string that starts with a byte order mark", [`\ufeff${"x".repeat(500)}`]],
    ["the key __proto__", [JSON.parse('{"__proto__":{"admin":true}}')]],
    ["a toJSON that is no function", [{ toJSON: 1 }]],
    ["70,000 keys", [keys(70_000)]],
    ["more shapes of object than msgpackr keeps", Array.from({ length: 300 }, (_, i) => keys(2, i % 150))],
    ["the numbers that msgpackr uses for its records", [Array.from({ length: 200 }, (_, i) => i)]],
    ["nesting at the limit", [nested(limits.eventDepth - 1)]],
  ])("a block keeps %s", (_, values) => {
    const records = recordsFor(values.map((value) => ({ type: "any", value })));
    expectSame(sealBlocks(start, records), records);
  });

  test("a block owns its memory, so keeping it keeps nothing else and later packing cannot change it", () => {
    const [{ bytes }] = sealBlocks(start, recordsFor([{ type: "note" }]));
    expect(bytes.buffer.byteLength).toBe(bytes.length);
  });

  test("packing one big value does not leave a big buffer in use for ever", () => {
    pack("x".repeat(8e6));
    expect(pack("x").buffer.byteLength).toBeLessThan(1e6);
  });

  test("digests and cursors are what they have always been", () => {
    for (const [value, sum] of vectors.checksums) expect(checksum(value)).toBe(sum);
    for (const { records, cursor } of vectors.blocks) expect(formatCursor(records.reduce(advance, start))).toBe(cursor);
  });

  test("blocks of every encoding read as they did when they were written", () => {
    for (const { hex, records, cursor } of vectors.blocks) {
      const block = parseBlock("g", Buffer.from(hex, "hex"));
      expect([decodeBlock(block), formatCursor(block.end)]).toEqual([records, cursor]);
    }
    const [{ hex, records }] = vectors.blocks;
    const loose = looseOf(records);
    expect(Buffer.from(loose.bytes).toString("hex")).toBe(hex);
    expect(Buffer.from(stubBlock(loose).bytes).toString("hex")).toBe(vectors.stub);
  });
}
