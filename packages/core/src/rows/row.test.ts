import { expect, test } from "vitest";
import { copyRow, StoredRow } from "./row.ts";
import { emptyRow } from "./row-fold.ts";

test("a copy of a row has every field that the row has, and no other", () => {
  const full = Object.fromEntries(Object.keys(StoredRow.entries).map((key) => [key, `the ${key}`]));
  for (const row of [full, emptyRow({ id: "a", generation: "g", createdAt: 1 })]) {
    expect(copyRow(row)).toStrictEqual(row);
    expect(copyRow(row)).not.toBe(row);
  }
});
