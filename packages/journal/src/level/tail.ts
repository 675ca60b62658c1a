import { type Block, limits } from "#core";
import { blockOf, countOf, grouped, isRun, sealRuns } from "../pieces.ts";
import type { Piece } from "../store.ts";

/** One generation's records since the last checkpoint. */
export class Tail {
  /** Only ever added to, or replaced by another array, so that a reader can hold it across an await. */
  #pieces: Piece[] = [];
  /** How many of the pieces are known to be sealed. */
  #sealedCount = 0;
  #runRecords = 0;
  #runChars = 0;

  add(piece: Piece): void {
    this.#pieces.push(piece);
    if (!isRun(piece)) return;
    this.#runRecords += countOf(piece);
    this.#runChars += piece.json.length;
  }

  /** Whether its runs would fill a block. */
  get ripe(): boolean {
    return this.#runRecords >= limits.blockRecords || this.#runChars >= limits.blockRawBytes;
  }

  /** Compresses its runs, but for the last few, which would not fill a block. */
  seal(): void {
    const pieces = this.#pieces.slice(0, this.#sealedCount);
    const groups = [...grouped(this.#pieces, this.#sealedCount, this.#pieces.length)];
    const last = groups.at(-1);
    const rest = Array.isArray(last) && groups.length > 1 ? last : [];
    for (const group of groups) {
      if (group === rest) break;
      if (Array.isArray(group)) pieces.push(...sealRuns(group));
      else pieces.push(group);
    }
    this.#pieces = pieces;
    this.#sealedCount = pieces.length;
    this.#runRecords = this.#runChars = 0;
    for (const run of rest) this.add(run);
  }

  /** Its records as they are now. Later commits do not change what this gives. */
  freeze(): FrozenTail {
    return new FrozenTail(this.#pieces, this.#pieces.length);
  }
}

export class FrozenTail {
  readonly #pieces: readonly Piece[];
  readonly #length: number;

  constructor(pieces: readonly Piece[], length: number) {
    this.#pieces = pieces;
    this.#length = length;
  }

  /** The seq before its first record. */
  get startSeq(): number {
    return this.#pieces[0]?.start.seq ?? 0;
  }

  /** Oldest first, from the block that holds the record after `seq`. */
  *after(seq: number): Generator<Block> {
    for (const group of grouped(this.#pieces, this.#indexAfter(seq), this.#length)) yield blockOf(group);
  }

  /** Newest first, from the block that holds `seq`. */
  *through(seq: number): Generator<Block> {
    const groups = [...grouped(this.#pieces, 0, Math.min(this.#indexAfter(seq - 1) + 1, this.#length))];
    for (const group of groups.reverse()) yield blockOf(group);
  }

  #indexAfter(seq: number): number {
    let low = 0;
    for (let high = this.#length; low < high; ) {
      const middle = (low + high) >>> 1;
      if ((this.#pieces[middle]?.end.seq ?? 0) > seq) high = middle;
      else low = middle + 1;
    }
    return low;
  }
}
