import {
  checksum,
  decodeBlock,
  emptyRow,
  foldRow,
  headOf,
  type StoredRow,
  sameCursor,
  sliceBlock,
  truncate,
} from "#core";
import type { KeyValue } from "#store";
import { eventsOf, isRun } from "../pieces.ts";
import type { Piece } from "../store.ts";
import { type LoggedChange, unpackEntry } from "./commit-entry.ts";
import { Recent } from "./recent.ts";
import type { Settled } from "./settled.ts";

const idOf = (change: LoggedChange): string => ("row" in change ? change.row.id : change.id);

const copiesAdvice = "Machines that kept more of a session have it under `afterseq ls --rescued`.";

/**
 * Rebuilds what is recent from the commit log. Commits are numbered, so one that was dropped leaves a gap; the
 * sessions that it touched are marked damaged, and no others.
 */
export async function replay(kv: KeyValue, settled: Settled): Promise<Recent> {
  const { log } = kv;
  const recent = new Recent(settled.lastCommit ?? 0);
  const rowOf = (id: string): StoredRow | undefined =>
    recent.rows.has(id) ? (recent.rows.get(id) ?? undefined) : settled.row(id);
  const noteLoss = (first: number, last: number): Promise<void> =>
    kv.noteDamage(
      `Commits ${first} to ${last} were lost, with the note of which sessions they touched. ${copiesAdvice}`,
    );

  for (const id of settled.doubted ?? []) await confirmRow(recent, settled, id);
  const { commits, lastNumber } = await log.read(recent.lastCommit);
  recent.replayed = commits.size > 0;
  for (const [number, value] of commits) {
    const firstLost = recent.lastCommit + 1;
    const { changes, echo } = unpackEntry(value);
    if (number > firstLost) {
      if (echo.since > firstLost) await noteLoss(firstLost, echo.since - 1);
      for (const [id, commit] of echo.touched) {
        if (commit >= firstLost) recent.apply({ kind: "put", row: shortened(id, rowOf(id)) });
      }
    }
    for (const change of changes) await replayChange(recent, settled, change, rowOf(idOf(change)));
    recent.logged(number, value.length, new Set(changes.map(idOf)));
  }
  if (lastNumber > recent.lastCommit) await noteLoss(recent.lastCommit + 1, lastNumber);
  // A crash may have come between a checkpoint and taking a removed session's text out of the log.
  if (commits.size === 0) await log.erase();

  if (settled.doubted) {
    const rows = [...new Set([...settled.ids(), ...recent.rows.keys()])].map(rowOf);
    const found = await recoverRows(recent, settled, new Set(rows.map((row) => row?.generation)));
    const named = truncate(JSON.stringify([...found, ...settled.doubted]), 1000);
    const doubt = `Sessions may be missing, and these may be as they were at an earlier time: ${named}.`;
    await kv.noteDamage(`Part of the list of sessions was lost. ${doubt} ${copiesAdvice}`);
  }
  return recent;
}

/** A row that may be out of date is checked against what else there is: its tombstone, and later blocks. */
async function confirmRow(recent: Recent, settled: Settled, id: string): Promise<void> {
  const row = settled.row(id);
  if (!row) return;
  const tombstone = await settled.tombstone(row.generation);
  if (tombstone && tombstone.kind !== "damaged" && (tombstone.moves ?? Infinity) >= (row.moves ?? 0))
    recent.apply({ kind: "remove", id, generation: row.generation, tombstone });
  else recent.apply({ kind: "put", row: await withLaterBlocks(settled, { ...row }) });
}

/** Blocks whose row is lost become a session of their own, since they cannot say what its id was. */
async function recoverRows(recent: Recent, settled: Settled, known: Set<string | undefined>): Promise<string[]> {
  const ids: string[] = [];
  for await (const generation of settled.generations()) {
    if (known.has(generation) || recent.tombstones.has(generation) || (await settled.tombstone(generation))) continue;
    const id = `recovered-${generation}`;
    recent.apply({ kind: "put", row: await withLaterBlocks(settled, emptyRow({ id, generation, createdAt: 0 })) });
    ids.push(id);
  }
  return ids;
}

/** A session of which nothing is left is listed as damaged rather than gone. */
function shortened(id: string, known: StoredRow | undefined): StoredRow {
  const row = known ?? emptyRow({ id, generation: `lost${checksum(id).toString(36)}`, createdAt: 0 });
  return { ...row, damagedAt: row.damagedAt ?? row.lastSeq + 1 };
}

async function replayChange(
  recent: Recent,
  settled: Settled,
  change: LoggedChange,
  before: StoredRow | undefined,
): Promise<void> {
  if (change.kind !== "append") {
    recent.apply(change);
    return;
  }
  const { id, generation, pieces, receipts } = change;
  const row =
    before?.generation === generation
      ? { ...before }
      : await withLaterBlocks(settled, emptyRow({ id, generation, createdAt: 0 }));
  // Its title, agent and folder went with the commit that created it.
  if (before?.generation !== generation) row.damagedAt ??= row.lastSeq + 1;
  for (const piece of pieces) foldPiece(row, piece);
  recent.apply({ kind: "append", row, pieces, receipts });
}

async function withLaterBlocks(settled: Settled, row: StoredRow): Promise<StoredRow> {
  for await (const block of settled.blocksAfter(row.generation, row.lastSeq)) {
    for (const part of sliceBlock(block, row.lastSeq, block.end.seq)) foldPiece(row, part);
  }
  return row;
}

function foldPiece(row: StoredRow, piece: Piece): void {
  if (!sameCursor(piece.start, headOf(row))) row.damagedAt ??= row.lastSeq + 1;
  row.lastSeq = piece.start.seq;
  if (isRun(piece)) for (const event of eventsOf(piece)) foldRow(row, piece.at, event);
  else for (const { at, event } of decodeBlock(piece)) foldRow(row, at, event);
  row.digest = piece.end.digest;
}
