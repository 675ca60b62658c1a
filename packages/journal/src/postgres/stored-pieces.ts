// A row of `blocks` is a block. A row of `tails` is one commit's small appends to one session, as the text that they came
// in, since making a block of each would cost more than the rest of the append. JSON never holds a bare NUL, so that
// parts the fields: the seq and digest before, then for each append the seq and digest after, its time and its events.

import * as v from "valibot";
import { type Cursor, hasCode, parseBlock } from "#core";
import type { Piece, Run } from "../store.ts";
import { packText, unpackText } from "./checked-text.ts";
import { Bytes } from "./database.ts";

export const StoredPiece = v.object({ loose: v.boolean(), bytes: Bytes });
export type StoredPiece = v.InferOutput<typeof StoredPiece>;

export function packRuns(runs: readonly [Run, ...Run[]]): Uint8Array {
  let text = `${runs[0].start.seq}\0${runs[0].start.digest}`;
  for (const { end, at, json } of runs) text += `\0${end.seq}\0${end.digest}\0${at}\0${json}`;
  return packText(text);
}

/** None if it is damaged, which leaves a gap for the journal to find. */
export function piecesOf(generation: string, { loose, bytes }: StoredPiece): Piece[] {
  try {
    return loose ? unpackRuns(generation, unpackText(bytes)?.split("\0") ?? []) : [parseBlock(generation, bytes)];
  } catch (error) {
    if (hasCode(error, "damaged")) return [];
    throw error;
  }
}

function unpackRuns(generation: string, fields: string[]): Run[] {
  const cursorAt = (i: number): Cursor => ({ generation, seq: Number(fields[i]), digest: Number(fields[i + 1]) });
  const runs: Run[] = [];
  for (let i = 2; i < fields.length; i += 4) {
    const start = runs.at(-1)?.end ?? cursorAt(0);
    runs.push({ start, end: cursorAt(i), at: Number(fields[i + 2]), json: fields[i + 3] ?? "" });
  }
  return runs;
}
