// A seal between two reads can merge blocks, so each read goes by seq and takes whichever block holds it now.

import { type Block, headOf, limits, type StoredRow, sliceBlock } from "#core";
import { looseRecords } from "../pieces.ts";
import type { Piece } from "../store.ts";
import { blocksOf } from "../stretch.ts";
import type { Query } from "./database.ts";
import { shelfOf } from "./schema.ts";
import { piecesOf, StoredPiece } from "./stored-pieces.ts";
import { runsIn } from "./tail-text.ts";

/** Most reads want a block or two. */
const firstReadBytes = 16 * 1024;

/** The nearest `count` pieces whose last seq stands in `relation` to `seq`. */
function nearest(relation: ">" | ">=" | "<=", seq: string, count: number): string {
  const [order, shelves] = relation === "<=" ? ["desc", "<="] : ["asc", ">="];
  const range = `generation = $1 and last_seq ${relation} ${seq}`;
  const first = `last_seq ${order} limit ${count}`;
  return `
    (select last_seq, false as loose, bytes from afterseq.blocks where ${range} order by ${first}) union all
    (select last_seq, true, bytes from afterseq.tails where ${range} and ${shelfOf("last_seq")} ${shelves} ${shelfOf(seq)}
     order by ${shelfOf("last_seq")} ${order}, ${first}) order by ${first}`;
}

/** The pieces that start within the first `$3` bytes. The size of one is known without fetching it. */
const within = (pieces: string, order: string): string => `
  select last_seq, loose, bytes from (
    select last_seq, loose, bytes, sum(length(bytes)) over (order by last_seq ${order}) - length(bytes) as before
    from (${pieces}) nearest
  ) counted where before < $3 order by last_seq ${order}`;

const forward = within(nearest(">", "$2", looseRecords), "asc");
const backward = `with holder as (${nearest(">=", "$2", 1)})
  ${within(nearest("<=", "(select last_seq from holder)", looseRecords), "desc")}`;

/** `tail` came with the row. What lies before it was in the tables by then. */
export async function* blocksAfter(query: Query, row: StoredRow, tail: string, seq: number): AsyncGenerator<Block> {
  const { generation } = row;
  const kept = runsIn(tail, headOf(row));
  let reached = seq;
  const following = function* (pieces: Piece[]): Generator<Block> {
    for (const block of blocksOf(pieces.filter(({ end }) => end.seq > reached))) {
      yield* reached === seq ? [block] : sliceBlock(block, reached, block.end.seq);
      reached = block.end.seq;
    }
  };
  for (let bytes = firstReadBytes; reached < (kept[0]?.start.seq ?? row.lastSeq); bytes = limits.pageBytes) {
    const from = reached;
    yield* following(piecesIn(generation, await query(StoredPiece, forward, [generation, reached, bytes])));
    if (reached === from) break;
  }
  yield* following(kept);
}

export async function* blocksThrough(query: Query, row: StoredRow, tail: string, seq: number): AsyncGenerator<Block> {
  const { generation } = row;
  let wanted = seq;
  const preceding = function* (pieces: Piece[]): Generator<Block> {
    for (const block of blocksOf(pieces.filter(({ start }) => start.seq < wanted)).reverse()) {
      yield block;
      wanted = block.start.seq;
    }
  };
  yield* preceding(runsIn(tail, headOf(row)));
  for (let bytes = firstReadBytes; wanted > 0; bytes = limits.pageBytes) {
    const from = wanted;
    yield* preceding(piecesIn(generation, (await query(StoredPiece, backward, [generation, wanted, bytes])).reverse()));
    if (wanted === from) return;
  }
}

const piecesIn = (generation: string, found: StoredPiece[]): Piece[] =>
  found.flatMap((stored) => piecesOf(generation, stored));
