import { type Block, keepShape } from "#core";
import { looseBytes } from "../pieces.ts";
import type { Piece } from "../store.ts";
import { gather, Stretch } from "../stretch.ts";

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

  add(piece: Piece): void {
    gather(this.#parts, piece);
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
      return part.chars >= looseBytes ? part.sealed() : part.loose(0, part.end.seq);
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

keepShape(new Tail());
