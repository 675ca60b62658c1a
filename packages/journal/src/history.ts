import {
  AfterseqError,
  type Block,
  type Cursor,
  cursorIn,
  hasCode,
  headOf,
  type Page,
  PageBudget,
  pageOf,
  type StoredRow,
  sameCursor,
  sliceBlock,
  startOf,
  type Verdict,
} from "#core";
import type { Records } from "./store.ts";

/** Told the first seq of a session that could not be read back. */
export type DamageReport = (row: StoredRow, seq: number) => void;

/** Reads one session as of one row. What it returns is unbroken; where the store has a gap, it fails with `damaged`. */
export class History {
  readonly row: StoredRow;
  readonly #store: Records;
  readonly #report: DamageReport;

  constructor(store: Records, row: StoredRow, report: DamageReport) {
    this.#store = store;
    this.row = row;
    this.#report = report;
  }

  /** The place at `seq`, which must not be past the head. */
  async cursorAt(seq: number): Promise<Cursor> {
    if (seq === this.row.lastSeq) return headOf(this.row);
    if (seq === 0) return startOf(this.row.generation);
    for await (const block of this.#intact(this.#store.blocksAfter(this.row, seq - 1))) {
      if (block.start.seq < seq) return cursorIn(block, seq);
      break;
    }
    throw this.#damagedAt(seq);
  }

  /** Why a cursor of this generation is not on this history, or undefined if it is. */
  async judge(cursor: Cursor): Promise<Verdict | undefined> {
    const { lastSeq, damagedAt } = this.row;
    const mismatch: Verdict = { kind: damagedAt !== null && damagedAt <= cursor.seq ? "damaged" : "diverged" };
    if (cursor.seq > lastSeq) return mismatch;
    try {
      return sameCursor(await this.cursorAt(cursor.seq), cursor) ? undefined : mismatch;
    } catch (error) {
      if (hasCode(error, "damaged")) return { kind: "damaged" };
      throw error;
    }
  }

  /** A page that starts at `cursor`, which has been judged. It stops short of damage, and fails if that comes first. */
  async after(cursor: Cursor): Promise<Page> {
    const { lastSeq } = this.row;
    const blocks: Block[] = [];
    if (cursor.seq === lastSeq) return pageOf(cursor, blocks);
    const budget = new PageBudget();
    let end = cursor;
    for await (const block of this.#intact(this.#store.blocksAfter(this.row, cursor.seq))) {
      if (!admits(budget, block)) break;
      const parts = sliceBlock(block, end.seq, lastSeq);
      if (!parts[0] || !sameCursor(parts[0].start, end)) break;
      blocks.push(...parts);
      end = parts.at(-1)?.end ?? end;
      if (end.seq === lastSeq) break;
    }
    if (blocks.length === 0) throw this.#damagedAt(cursor.seq + 1);
    return { start: cursor, end, blocks };
  }

  /** A page that ends at `cursor`, which has been judged, and holds nothing at or before `afterSeq`. */
  async before(cursor: Cursor, afterSeq: number, records?: number): Promise<Page> {
    const blocks: Block[] = [];
    if (cursor.seq <= afterSeq) return pageOf(cursor, blocks);
    const budget = new PageBudget(records);
    let start = cursor;
    for await (const block of this.#intact(this.#store.blocksThrough(this.row, cursor.seq))) {
      if (!admits(budget, block)) break;
      const parts = sliceBlock(block, afterSeq, start.seq);
      const last = parts.at(-1);
      if (!last || !sameCursor(last.end, start)) break;
      blocks.unshift(...parts);
      start = parts[0]?.start ?? start;
      if (start.seq <= afterSeq) break;
    }
    if (blocks.length === 0) throw this.#damagedAt(cursor.seq);
    return { start, end: cursor, blocks };
  }

  /** Ends at damage, which the reader then meets as a gap. */
  async *#intact(blocks: AsyncIterable<Block>): AsyncGenerator<Block> {
    try {
      yield* blocks;
    } catch (error) {
      if (!hasCode(error, "damaged")) throw error;
    }
  }

  #damagedAt(seq: number): AfterseqError {
    this.#report(this.row, seq);
    return new AfterseqError(
      "damaged",
      `Record ${seq} of "${this.row.id}" is damaged on its host. Run \`afterseq verify\` there.`,
    );
  }
}

function admits(budget: PageBudget, { bytes, rawBytes, start, end }: Block): boolean {
  return budget.admits(bytes.length, rawBytes, end.seq - start.seq);
}
