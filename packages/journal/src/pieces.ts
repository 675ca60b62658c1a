import {
  type Block,
  bodyOf,
  Columns,
  type Cursor,
  checksum,
  decodeEvents,
  type EventsJson,
  fitsBlock,
  limits,
  looseBlock,
  nextDigest,
  placeBody,
  type SessionEvent,
  sameCursor,
} from "#core";
import type { Piece, Run } from "./store.ts";

export const isRun = (piece: Piece): piece is Run => "json" in piece;
const countOf = ({ start, end }: Pick<Piece, "start" | "end">): number => end.seq - start.seq;
export const eventsOf = ({ events, json }: Run): readonly SessionEvent[] =>
  events ?? (typeof json === "string" ? JSON.parse(json) : decodeEvents(json));

/** A small append as it follows `start`. Text comes with its `events`. */
export function runOf(start: Cursor, at: number, json: EventsJson, events: readonly SessionEvent[] = []): Run {
  let { generation, seq, digest } = start;
  if (typeof json !== "string") {
    const end = { generation, seq: seq + 1, digest: json.form.nextDigest(digest, at, json.text) };
    return { start, end, at, json, events: undefined };
  }
  for (const event of events) digest = nextDigest(digest, at, event);
  return { start, end: { generation, seq: seq + events.length, digest }, at, json, events };
}

/**
 * Compressing a few records saves little, and with a thousand busy sessions would cost more than their appends. So a
 * short tail is stored loose, and sealed with the loose blocks before it each time the seq passes a multiple of this.
 */
export const looseRecords = limits.blockRecords / 2;

/** Whatever their number, records that come to this much are worth compressing. */
export const looseBytes = 16 * 1024;

/** Each generation counts from a place of its own, or sessions that grow alike would all be sealed at one moment. */
export function passesSeal({ generation, seq }: Cursor, toSeq: number): boolean {
  const offset = checksum(generation) % looseRecords;
  return Math.floor((toSeq + offset) / looseRecords) > Math.floor((seq + offset) / looseRecords);
}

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
    for (let left = countOf(run); left > 0; left--) this.#digests.push(left === 1 ? end.digest : -1);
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
