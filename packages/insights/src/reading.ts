// Insights read only what this machine holds, and only with `page`: unlike an attach, that never dials a peer.

import {
  type Block,
  type Cursor,
  cursorIn,
  hasCode,
  headOf,
  limits,
  type Page,
  type Row,
  type Source,
  sameCursor,
} from "#core";

/** What this machine holds of a chat: the records after `afterSeq`, up to `end`. */
export interface Held {
  readonly afterSeq: number;
  readonly end: Cursor;
}

export const isOwn = (address: string): boolean => !address.includes("/");

/** A peer's row is taken from the list, since asking for it would go to the peer. */
export async function findRow(source: Source, address: string): Promise<Row | undefined> {
  if (!isOwn(address)) return (await source.call("list", { prefix: address })).find((row) => row.address === address);
  return source
    .call("row", { address })
    .catch((error) => (hasCode(error, "not_found") ? undefined : Promise.reject(error)));
}

export const ownHeld = (row: Row): Held => ({ afterSeq: 0, end: headOf(row) });

/** Null for a peer's session that has no copy here. */
export async function heldOf(source: Source, row: Row): Promise<Held | null> {
  if (isOwn(row.address)) return ownHeld(row);
  const copy = await source.call("copy", { address: row.address });
  return copy?.end.generation === row.generation ? { afterSeq: copy.start.seq, end: copy.end } : null;
}

/** Whether a read failed because the records are not to be had, rather than because something is wrong here. */
export const isUnreadable = (error: unknown): boolean =>
  hasCode(error, "damaged", "history_ended", "not_found", "unreachable");

/** The page that ends at `before` and goes back to `afterSeq` at most, in whole blocks: cutting one means sealing it again. */
function pageBefore(source: Source, address: string, before: Cursor, afterSeq: number): Promise<Page> {
  const records = before.seq - afterSeq;
  return source.page({ address, before, records, afterSeq: Math.max(0, afterSeq - limits.blockRecords) });
}

/** The blocks that hold the records after `afterSeq`, up to `end`. For short stretches. */
export async function readBlocks(source: Source, address: string, { afterSeq, end }: Held): Promise<Block[]> {
  let blocks: Block[] = [];
  for (let before = end; before.seq > afterSeq; ) {
    const page = await pageBefore(source, address, before, afterSeq);
    blocks = [...page.blocks, ...blocks];
    before = page.start;
  }
  return blocks;
}

/** A stretch of any length, found from its end and then read from its start, a page at a time. Damage cuts its start off. */
export interface Stretch extends Held {
  /** Whether it passes through the cursor that it was asked about. Undefined if it starts after that. */
  readonly continues: boolean | undefined;
  blocks(): AsyncGenerator<Block>;
}

export async function findStretch(
  source: Source,
  address: string,
  wanted: Held,
  known: Cursor,
  pause: () => Promise<void>,
): Promise<Stretch> {
  const ends: Cursor[] = [];
  let oldest: Page | undefined;
  let start = wanted.end;
  let continues = known.seq >= start.seq ? sameCursor(known, start) : undefined;
  while (start.seq > wanted.afterSeq) {
    await pause();
    try {
      oldest = await pageBefore(source, address, start, wanted.afterSeq);
    } catch (error) {
      if (hasCode(error, "damaged")) break;
      throw error;
    }
    const block = oldest.blocks.find(({ start, end }) => start.seq <= known.seq && known.seq < end.seq);
    if (block) continues = sameCursor(cursorIn(block, known.seq), known);
    ends.unshift(start);
    start = oldest.start;
  }
  return {
    afterSeq: Math.max(start.seq, wanted.afterSeq),
    end: wanted.end,
    continues,
    async *blocks() {
      yield* oldest?.blocks ?? [];
      for (const [i, end] of ends.entries()) {
        const afterSeq = ends[i - 1]?.seq;
        if (afterSeq !== undefined) yield* await readBlocks(source, address, { afterSeq, end });
      }
    },
  };
}
