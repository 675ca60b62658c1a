import PQueue from "p-queue";
import * as v from "valibot";
import { type Block, type Cursor, limits, pageOf, reseal, sameCursor } from "#core";
import { isRun, looseRecords, passesSeal } from "../pieces.ts";
import type { Piece } from "../store.ts";
import { blocksOf } from "../stretch.ts";
import type { Query } from "./database.ts";
import { knownByBytes, shelfOf } from "./schema.ts";
import { SqlArray } from "./sql-array.ts";
import { piecesOf, StoredPiece } from "./stored-pieces.ts";
import { startSeqOf } from "./tail-text.ts";

const sweptPerRead = 10_000;

/** Stored pieces that follow one another, with the last seq and the bytes of each. */
interface Stretch {
  start: Cursor;
  end: Cursor;
  pieces: Piece[];
  stored: { seq: number; bytes: Uint8Array }[];
}

/** A tail, after the block before it, which is topped up if it is small. */
const readTail = `
  with tail as (select last_seq, bytes from afterseq.tails where generation = $1
                order by ${shelfOf("last_seq")}, last_seq limit ${4 * looseRecords})
  select last_seq, bytes, true as loose from tail
  union all (select last_seq, bytes, false from afterseq.blocks
             where generation = $1 and last_seq < (select min(last_seq) from tail) order by 1 desc limit 1)
  order by 1`;
const findDue = `
  select generation from afterseq.tails group by 1
  having max(at) <= now() - $1 * interval '1 ms' or sum(length(bytes)) >= ${limits.blockRawBytes}
  order by random() limit ${sweptPerRead}`;

/**
 * Compresses the small appends of a session into blocks, behind the commits. It changes no record and no row, so any
 * daemon may do it at any time, and what is left undone only takes more room until a later sweep.
 */
export class Sealer {
  readonly #query: Query;
  readonly #queue = new PQueue({ concurrency: 2 });
  /** Two seals of one tail would race, and the one that read more of it could lose. */
  readonly #sealing = new Set<string>();
  readonly #due = new Set<string>();
  #stopped = false;

  constructor(query: Query) {
    this.#query = query;
  }

  /** Says that a row of `tails` has been added. */
  added(tail: string, end: Cursor): void {
    if (passesSeal({ ...end, seq: startSeqOf(tail) }, end.seq)) this.#add(end.generation);
  }

  /** Seals the tails that are big, or have had no append for `quietMs`. */
  async sweep(quietMs: number): Promise<void> {
    const due = await this.#query(v.object({ generation: v.string() }), findDue, [quietMs]);
    for (const { generation } of due) this.#add(generation);
    await this.#queue.onIdle();
  }

  stop(): void {
    this.#stopped = true;
    this.#queue.clear();
  }

  #add(generation: string): void {
    this.#due.add(generation);
    if (this.#stopped || this.#sealing.has(generation)) return;
    this.#sealing.add(generation);
    void this.#queue.add(async () => {
      this.#due.delete(generation);
      // A failure of the database is reported where it is met, and damage by the reader that meets it.
      await this.#seal(generation).catch(() => {});
      this.#sealing.delete(generation);
      if (this.#due.has(generation)) this.#add(generation);
    });
  }

  async #seal(generation: string): Promise<void> {
    // Sealed appends lie between some stretches of loose ones.
    const stretches: Stretch[] = [];
    for (const stored of await this.#query(StoredPiece, readTail, [generation])) {
      const pieces = piecesOf(generation, stored);
      const [first, last] = [pieces[0], pieces.at(-1)];
      if (!first || !last || !(isRun(first) || isSmall(first))) continue;
      let stretch = stretches.at(-1);
      if (!stretch || !sameCursor(stretch.end, first.start)) {
        stretch = { start: first.start, end: first.start, pieces: [], stored: [] };
        stretches.push(stretch);
      }
      stretch.end = last.end;
      stretch.pieces.push(...pieces);
      stretch.stored.push({ seq: last.end.seq, bytes: stored.bytes });
    }
    for (const { start, end, pieces, stored } of stretches.filter(({ pieces }) => pieces.some(isRun))) {
      const blocks = reseal(pageOf(start, blocksOf(pieces)));
      const ends = [...stored.slice(0, 1), ...stored.slice(-1)];
      await this.#query(v.unknown(), "select afterseq.seal($1, $2, $3, $4, $5, $6, $7)", [
        generation,
        ends[0]?.seq,
        end.seq,
        stored.length,
        SqlArray.of(ends.map(({ bytes }) => bytes.subarray(0, knownByBytes))),
        blocks.map(({ end }) => end.seq),
        SqlArray.of(blocks.map(({ bytes }) => bytes)),
      ]);
    }
  }
}

function isSmall({ start, end, rawBytes }: Block): boolean {
  return end.seq - start.seq < looseRecords && rawBytes < limits.blockRawBytes / 2;
}
