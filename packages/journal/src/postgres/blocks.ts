// A seal between two reads can merge blocks, so each read goes by seq and takes whichever block holds it now.

import { type Block, limits, sliceBlock } from "#core";
import { blocksOf, looseRecords } from "../pieces.ts";
import type { Query } from "./database.ts";
import { shelfOf } from "./schema.ts";
import { piecesOf, StoredPiece } from "./stored-pieces.ts";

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
  select loose, bytes from (
    select last_seq, loose, bytes, sum(length(bytes)) over (order by last_seq ${order}) - length(bytes) as before
    from (${pieces}) nearest
  ) counted where before < $3 order by last_seq ${order}`;

const forward = within(nearest(">", "$2", looseRecords), "asc");
const backward = `with holder as (${nearest(">=", "$2", 1)})
  ${within(nearest("<=", "(select last_seq from holder)", looseRecords), "desc")}`;

export async function* blocksAfter(query: Query, generation: string, seq: number): AsyncGenerator<Block> {
  for (let reached = seq, bytes = firstReadBytes; ; bytes = limits.pageBytes) {
    const found = await query(StoredPiece, forward, [generation, reached, bytes]);
    const from = reached;
    for (const block of blocksIn(generation, found)) {
      yield* reached === seq ? [block] : sliceBlock(block, reached, block.end.seq);
      reached = block.end.seq;
    }
    if (reached <= from) return;
  }
}

export async function* blocksThrough(query: Query, generation: string, seq: number): AsyncGenerator<Block> {
  for (let wanted = seq, bytes = firstReadBytes; wanted > 0; bytes = limits.pageBytes) {
    const found = await query(StoredPiece, backward, [generation, wanted, bytes]);
    const from = wanted;
    for (const block of blocksIn(generation, found.reverse()).reverse()) {
      if (block.start.seq >= wanted) continue;
      yield block;
      wanted = block.start.seq;
    }
    if (wanted === from) return;
  }
}

function blocksIn(generation: string, found: StoredPiece[]): Block[] {
  return blocksOf(found.flatMap((stored) => piecesOf(generation, stored)));
}
