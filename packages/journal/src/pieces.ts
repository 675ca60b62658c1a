import {
  type Block,
  Columns,
  type Cursor,
  checksum,
  fitsBlock,
  limits,
  looseBlock,
  type SessionEvent,
  sameCursor,
} from "#core";
import type { Piece, Run } from "./store.ts";

export const isRun = (piece: Piece): piece is Run => "json" in piece;
export const countOf = ({ start, end }: Pick<Piece, "start" | "end">): number => end.seq - start.seq;
export const eventsOf = ({ events, json }: Run): readonly SessionEvent[] => events ?? JSON.parse(json);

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

type Group = Block | [Run, ...Run[]];

function blockOf(group: Group): Block {
  if (!Array.isArray(group)) return group;
  const columns = new Columns();
  for (const run of group) for (const event of eventsOf(run)) columns.add(run.at, event);
  return looseBlock(group[0].start, (group.at(-1) ?? group[0]).end, columns);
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
    if (runs && follows && isRun(piece) && fitsBlock(records, chars)) {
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
