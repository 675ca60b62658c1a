import { Readable } from "node:stream";
import { expect, test } from "vitest";
import { batchesOf } from "./append.ts";

async function cut(chunks: Iterable<Buffer>, maxBytes?: number) {
  const batches = [];
  for await (const { events } of batchesOf(Readable.from(chunks), false, maxBytes)) batches.push(events.join());
  return batches;
}

test("the same events are cut at the same places, however they were saved and however they arrive", async () => {
  const lines = ["é", "😀", "\u2028", "d", "e"].map((type) => JSON.stringify({ type }));
  const expected = [lines.slice(0, 2).join(), lines.slice(2, 4).join(), lines[4]];
  expect(await cut([Buffer.from(`${lines.join("\n")}\n`)], 32)).toEqual(expected);
  const saved = Buffer.from(`\ufeff${lines.join(" \r\n\r\n").replaceAll(":", ": ")}`);
  expect(
    await cut(
      [...saved].map((byte) => Buffer.of(byte)),
      32,
    ),
  ).toEqual(expected);
});

test("no input is one empty append", async () => {
  expect(await cut([Buffer.from("\n\n")])).toEqual([""]);
});

test.each([
  [Buffer.from('{"type":"caf\xe9"}', "latin1"), /Line 2 is not valid UTF-8/],
  [Buffer.from("[1]"), /line 2 is refused.*"type"/],
  [Buffer.from('{"type":"a","n":1e999}'), /line 2 is refused.*too large/],
  [Buffer.from(`{"type":"a","n":${"[".repeat(300)}${"]".repeat(300)}}`), /line 2 is refused.*nested/],
])("a bad line is named (%#)", async (line, message) => {
  await expect(cut([Buffer.from('{"type":"a"}\n'), line])).rejects.toThrow(message);
});

test("a line that never ends is refused", async () => {
  const part = Buffer.alloc(1024 * 1024, "x");
  function* endless() {
    for (;;) yield part;
  }
  await expect(cut(endless())).rejects.toThrow("Line 1 is over the limit of 64 MiB");
});
