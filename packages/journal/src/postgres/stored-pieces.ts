// A row of `blocks` is a block. A row of `tails` is the digest at the end of a tail, a NUL, and the tail.

import * as v from "valibot";
import { type Cursor, hasCode, parseBlock } from "#core";
import type { Piece } from "../store.ts";
import { Bytes, Whole } from "./database.ts";
import { runsIn } from "./tail-text.ts";

export const StoredPiece = v.object({ last_seq: Whole, loose: v.boolean(), bytes: Bytes });
export type StoredPiece = v.InferOutput<typeof StoredPiece>;

export const tailRow = (text: string, end: Cursor): string => `${end.digest}\0${text}`;

/** None if it is damaged, which leaves a gap for the journal to find. */
export function piecesOf(generation: string, { last_seq, loose, bytes }: StoredPiece): Piece[] {
  if (loose) {
    const split = bytes.indexOf(0);
    const digest = Number(bytes.toString("utf8", 0, split));
    return runsIn(bytes.toString("utf8", split + 1), { generation, seq: last_seq, digest });
  }
  try {
    return [parseBlock(generation, bytes)];
  } catch (error) {
    if (hasCode(error, "damaged")) return [];
    throw error;
  }
}
