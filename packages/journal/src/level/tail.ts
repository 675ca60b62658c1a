import { type Block, bodyOf, Columns, type Cursor, fitsBlock, looseBlock, placeBody, sameCursor } from "#core";
import { countOf, eventsOf, isRun, looseRecords } from "../pieces.ts";
import type { Piece, Run } from "../store.ts";

/** Consecutive runs that will be one block. It only grows. */
class Stretch {
  readonly start: Cursor;
  end: Cursor;
  readonly #columns = new Columns();
  /** The digest after each record that ends a run, and -1 after the others. */
  readonly #digests: number[] = [];
  #chars = 0;

  constructor(start: Cursor) {
    this.start = this.end = start;
  }

  /** After a lost commit, neighbours are not consecutive. */
  takes(run: Run): boolean {
    return sameCursor(this.end, run.start) && fitsBlock(run.end.seq - this.start.seq, this.#chars + run.json.length);
  }

  add(run: Run): number {
    let chunks = 0;
    let left = countOf(run);
    for (const event of eventsOf(run)) {
      if (this.#columns.add(run.at, event)) chunks += 1;
      this.#digests.push(--left === 0 ? run.end.digest : -1);
    }
    this.#chars += run.json.length;
    this.end = run.end;
    return chunks;
  }

  /** From the run that holds the record after `afterSeq`, through the one that holds `throughSeq`. */
  loose(afterSeq: number, throughSeq: number): Block {
    let from = Math.max(0, afterSeq - this.start.seq);
    let to = Math.min(throughSeq, this.end.seq) - this.start.seq;
    while (this.#digests[from - 1] === -1) from--;
    while (this.#digests[to - 1] === -1) to++;
    return looseBlock(this.#cursorAt(from), this.#cursorAt(to), this.#columns, from);
  }

  sealed(): Block {
    return placeBody(bodyOf(this.#columns), this.start, this.end);
  }

  #cursorAt(count: number): Cursor {
    const { generation, seq, digest } = this.start;
    return { generation, seq: seq + count, digest: this.#digests[count - 1] ?? digest };
  }
}

/** One generation's records since the last checkpoint. What it gives can go past the row that a reader holds. */
export class Tail {
  /** Only ever added to, or changed for the same records, so that a reader can go through it across an await. */
  readonly #parts: (Stretch | Block)[] = [];
  /** How many of the parts are known to be sealed. */
  #sealedCount = 0;

  /** The seq before its first record. */
  get startSeq(): number {
    return this.#parts[0]?.start.seq ?? 0;
  }

  /** Whether it has runs that no more can join. */
  get ripe(): boolean {
    return this.#sealedCount < this.#parts.length - 1;
  }

  /** Gives how many of its records are held as their text alone. */
  add(piece: Piece): number {
    if (!isRun(piece)) {
      this.#parts.push(piece);
      return 0;
    }
    const last = this.#parts[this.#parts.length - 1];
    const stretch = last instanceof Stretch && last.takes(piece) ? last : new Stretch(piece.start);
    if (stretch !== last) this.#parts.push(stretch);
    return stretch.add(piece);
  }

  /** Compresses its runs, but for the last few, which more can join. */
  seal(): void {
    for (; this.ripe; this.#sealedCount++) {
      const part = this.#parts[this.#sealedCount];
      if (part instanceof Stretch) this.#parts[this.#sealedCount] = part.sealed();
    }
  }

  /** All of it, for a checkpoint. The last runs stay loose unless they are enough to compress well. */
  blocks(): Block[] {
    return this.#parts.map((part) => {
      if (!(part instanceof Stretch)) return part;
      return countOf(part) >= looseRecords / 2 ? part.sealed() : part.loose(0, part.end.seq);
    });
  }

  /** Oldest first, from the block that holds the record after `seq`. */
  *after(seq: number): Generator<Block> {
    let reached = seq;
    for (let i = this.#parts.findLastIndex(({ end }) => end.seq <= seq) + 1; i < this.#parts.length; i++) {
      // The last part can grow while its reader is away.
      for (let part = this.#parts[i]; part && part.end.seq > reached; part = this.#parts[i]) {
        const block = part instanceof Stretch ? part.loose(reached, part.end.seq) : part;
        reached = block.end.seq;
        yield block;
      }
    }
  }

  /** Newest first, from the block that holds `seq`. */
  *through(seq: number): Generator<Block> {
    for (
      let i = this.#parts.findLastIndex(({ start }) => start.seq < seq), part = this.#parts[i];
      part;
      part = this.#parts[--i]
    ) {
      yield part instanceof Stretch ? part.loose(0, seq) : part;
    }
  }
}
