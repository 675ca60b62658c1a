import * as v from "valibot";
import { AfterseqError } from "../error.ts";
import { checksum } from "./digest.ts";

/** A whole number from 0 to 2^53 - 1. */
export const Count = v.pipe(v.number(), v.safeInteger(), v.minValue(0));
/** Checked in one loop, since frames hold thousands. */
export const Counts = v.custom<number[]>(
  (list) => Array.isArray(list) && list.every((n) => Number.isSafeInteger(n) && n >= 0),
  "expected whole numbers",
);
export const Generation = v.pipe(v.string(), v.regex(/^[0-9a-z]{1,40}$/, "not a generation"));

export const Cursor = v.object({ generation: Generation, seq: Count, digest: Count });
/** A place in one particular history. Users see it as an opaque string. */
export type Cursor = Readonly<v.InferOutput<typeof Cursor>>;

/** The place before a generation's first record. */
export function startOf(generation: string): Cursor {
  return { generation, seq: 0, digest: checksum(generation) };
}

export function sameCursor(a: Cursor, b: Cursor): boolean {
  return a.seq === b.seq && a.digest === b.digest && a.generation === b.generation;
}

const half = 36 ** 5;

export function formatCursor({ generation, seq, digest }: Cursor): string {
  // In two parts, because small integers print several times as fast.
  const low = (digest % half) | 0;
  const high = ((digest - low) / half) | 0;
  return `${generation}.${seq}.${high.toString(36)}${low.toString(36).padStart(5, "0")}`;
}

export function parseCursor(text: string): Cursor {
  const [, generation = "", seq, high = "", low = ""] =
    /^(\w+)\.(\d{1,16})\.([0-9a-z]{1,6})([0-9a-z]{5})$/.exec(text) ?? [];
  const cursor = { generation, seq: Number(seq), digest: Number.parseInt(high, 36) * half + Number.parseInt(low, 36) };
  if (v.is(Cursor, cursor)) return cursor;
  throw new AfterseqError(
    "invalid",
    `${JSON.stringify(String(text).slice(0, 80))} is not a cursor. Pass one as it was given.`,
  );
}
