import {
  type Block,
  type Cursor,
  checksum,
  decodeBlock,
  limits,
  looseBlock,
  type Run,
  type SessionRecord,
  sameCursor,
  sealBlocks,
} from "#core";
import type { Piece } from "./store.ts";

export const isRun = (piece: Piece): piece is Run => "json" in piece;
export const countOf = ({ start, end }: Piece): number => end.seq - start.seq;

/**
 * Compressing a few records saves little, and with a thousand busy sessions would cost more than their appends. So a
 * short tail is stored loose, and sealed with the loose blocks before it each time the seq passes a multiple of this.
 */
export const looseRecords = limits.blockRecords / 2;

/** Each generation counts from a place of its own, or sessions that grow alike would all be sealed at one moment. */
export function passesSeal({ generation, seq }: Cursor, toSeq: number): boolean {
  const offset = checksum(generation) % looseRecords;
  return Math.floor((toSeq + offset) / looseRecords) > Math.floor((seq + offset) / looseRecords);
}

/** Compresses consecutive runs. */
export function sealRuns(runs: readonly [Run, ...Run[]]): Block[] {
  const records: SessionRecord[] = [];
  if (runs.some(({ events }) => events)) {
    for (const run of runs) {
      let { seq } = run.start;
      if (!run.events) decodeBlock(looseBlock([run]), records);
      for (const event of run.events ?? []) records.push({ seq: ++seq, at: run.at, event });
    }
  } else {
    decodeBlock(looseBlock(runs), records);
  }
  return sealBlocks(runs[0].start, records, runs.at(-1)?.end);
}

type Group = Block | [Run, ...Run[]];

export function blockOf(group: Group): Block {
  return Array.isArray(group) ? looseBlock(group) : group;
}

export function blocksOf(pieces: readonly Piece[]): Block[] {
  return [...grouped(pieces, 0, pieces.length)].map(blockOf);
}

/** Gathers neighbouring runs into groups that fit a block. */
export function* grouped(pieces: readonly Piece[], from: number, to: number): Generator<Group> {
  let runs: [Run, ...Run[]] | undefined;
  let records = 0;
  let chars = 0;
  for (const piece of pieces.slice(from, to)) {
    records += countOf(piece);
    chars += isRun(piece) ? piece.json.length : 0;
    // After a lost commit, neighbours are not consecutive.
    const follows = runs && sameCursor((runs.at(-1) ?? runs[0]).end, piece.start);
    if (runs && follows && isRun(piece) && records <= limits.blockRecords && chars <= limits.blockRawBytes) {
      runs.push(piece);
      continue;
    }
    if (runs) yield runs;
    runs = isRun(piece) ? [piece] : undefined;
    records = countOf(piece);
    chars = isRun(piece) ? piece.json.length : 0;
    if (!isRun(piece)) yield piece;
  }
  if (runs) yield runs;
}
