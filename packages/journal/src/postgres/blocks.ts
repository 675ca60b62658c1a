// A seal between two reads can merge blocks, so each read goes by seq and takes whichever block holds it now.

import { type Block, limits, sliceBlock } from "#core";
import { blocksOf } from "../pieces.ts";
import type { Query } from "./database.ts";
import { piecesOf, StoredPiece } from "./stored-pieces.ts";

/** Most reads want a block or two. */
const firstReadBytes = 16 * 1024;

/** The blocks that start within the first `$3` bytes. The size of a block is known without fetching it. */
const within = (range: string, order: string): string => `
  select loose, bytes from (
    select last_seq, loose, bytes, sum(length(bytes)) over (order by last_seq ${order}) - length(bytes) as before
    from (select last_seq, loose, bytes from afterseq.records where generation = $1 and ${range}
          order by last_seq ${order} limit ${limits.blockRecords / 2}) nearest
  ) counted where before < $3 order by last_seq ${order}`;

const forward = within("last_seq > $2", "asc");
const backward = within(
  "last_seq <= (select last_seq from afterseq.records where generation = $1 and last_seq >= $2 order by 1 limit 1)",
  "desc",
);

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
