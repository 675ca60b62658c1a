import { expect, test } from "vitest";
import { checksum } from "#core";
import { formatMark, Marks, parseMark } from "./marks.ts";

test("marks are all kept as the set grows, and come back from their text", () => {
  const all = [0, 1, 2 ** 53 - 1, ...Array.from({ length: 50_000 }, (_, i) => checksum(i))];
  const marks = new Marks();
  expect(all.every((mark) => marks.add(mark))).toBe(true);
  expect(all.some((mark) => marks.add(parseMark(formatMark(mark))))).toBe(false);
  expect(all.some((mark) => marks.has(checksum([mark])))).toBe(false);
});
