import {
  type AppendRequest,
  type Block,
  type Cursor,
  decodeBlock,
  limits,
  looseBlock,
  nextDigest,
  type Run,
  type SessionEvent,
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

export function passesSeal(fromSeq: number, toSeq: number): boolean {
  return Math.floor(toSeq / looseRecords) > Math.floor(fromSeq / looseRecords);
}

/** An append of this many events, or this much text, is sealed at once. */
const sealedRecords = limits.blockRecords / 4;
const sealedChars = limits.blockRawBytes / 4;
/** A run of this many events comes from a session that will soon fill a block. */
const busyRecords = 8;

/** The records of an append that follows `start`, and the digest at the end of each of its parts, if it has several. */
export function piecesOf(
  start: Cursor,
  { json, times, parts }: AppendRequest,
  events: SessionEvent[],
  at: number,
): { pieces: Piece[]; digests?: number[] | undefined } {
  const joined = parts !== undefined && parts.length > 1;
  const seals = times !== undefined || events.length >= sealedRecords || json.length >= sealedChars;
  const seal = (end?: Cursor): Block[] =>
    sealBlocks(
      start,
      events.map((event, i) => ({ seq: start.seq + i + 1, at: times?.[i] ?? at, event })),
      end,
    );
  if (seals && !joined) return { pieces: seal() };

  const digests: number[] | undefined = joined ? [] : undefined;
  let { digest } = start;
  let index = 0;
  for (const count of joined ? parts : [events.length]) {
    for (const next = index + count; index < next; index++) digest = nextDigest(digest, at, events[index]);
    digests?.push(digest);
  }
  const end = { generation: start.generation, seq: start.seq + events.length, digest };
  const run = { start, end, at, json, events: events.length >= busyRecords ? events : undefined };
  return { pieces: seals ? seal(end) : [run], digests };
}

/** An append of this much text is sealed a slice at a time. In one go, it could silence a host until its links died. */
export const slicedChars = 4 * 1024 * 1024;
const sliceRecords = 16 * limits.blockRecords;

/** Seals a huge append, and lets other work run between slices. */
export async function sealInSlices(
  start: Cursor,
  { json, times }: AppendRequest,
  events: SessionEvent[],
  at: number,
  pause: () => Promise<void>,
): Promise<Block[]> {
  const blocks: Block[] = [];
  const step = Math.min(sliceRecords, Math.ceil((events.length * slicedChars) / json.length));
  for (let from = 0; from < events.length; from += step) {
    await pause();
    const head = blocks.at(-1)?.end ?? start;
    const records = events
      .slice(from, from + step)
      .map((event, i) => ({ seq: head.seq + i + 1, at: times?.[from + i] ?? at, event }));
    blocks.push(...sealBlocks(head, records));
  }
  return blocks;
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
