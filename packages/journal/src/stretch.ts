import {
  type Block,
  bodyOf,
  Columns,
  type Cursor,
  fitsBlock,
  keepShape,
  looseBlock,
  placeBody,
  sameCursor,
  startOf,
} from "#core";
import { eventsOf, isRun, runOf } from "./pieces.ts";
import type { Piece, Run } from "./store.ts";

/** Consecutive runs that will be one block. It only grows. */
export class Stretch {
  readonly start: Cursor;
  end: Cursor;
  readonly #columns = new Columns();
  /** The digest after each record that ends a run, and -1 after the others. */
  readonly #digests: number[] = [];
  #chars = 0;

  constructor(first: Run) {
    this.start = this.end = first.start;
    this.add(first);
  }

  /** About how long its events are as JSON. */
  get chars(): number {
    return this.#chars;
  }

  /** After a lost commit, neighbours are not consecutive. */
  takes(run: Run): boolean {
    return sameCursor(this.end, run.start) && fitsBlock(run.end.seq - this.start.seq, this.#chars + run.json.length);
  }

  add(run: Run): void {
    const { at, json, end } = run;
    if (typeof json === "string") for (const event of eventsOf(run)) this.#columns.add(at, event);
    else this.#columns.addChunk(at, json.form, json.text);
    for (let left = end.seq - run.start.seq; left > 0; left--) this.#digests.push(left === 1 ? end.digest : -1);
    this.#chars += json.length;
    this.end = end;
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

keepShape(new Stretch(runOf(startOf(""), 0, "[]")));

/** Adds a piece to the parts that will be its blocks. */
export function gather(parts: (Stretch | Block)[], piece: Piece): void {
  const last = parts[parts.length - 1];
  if (!isRun(piece)) parts.push(piece);
  else if (last instanceof Stretch && last.takes(piece)) last.add(piece);
  else parts.push(new Stretch(piece));
}

export function blocksOf(pieces: readonly Piece[]): Block[] {
  const parts: (Stretch | Block)[] = [];
  for (const piece of pieces) gather(parts, piece);
  return parts.map((part) => (part instanceof Stretch ? part.loose(0, part.end.seq) : part));
}
