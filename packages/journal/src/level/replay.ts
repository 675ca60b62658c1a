import { decodeBlock, foldRow, headOf, looseBlock, type StoredRow, sameCursor } from "#core";
import { type KeyValue, under } from "#store";
import { type CommitEntry, idOf, type LoggedChange, unpackEntry } from "./commit-entry.ts";
import { keys } from "./keys.ts";
import { Recent } from "./recent.ts";
import { damagedRow, type Settled } from "./settled.ts";

/**
 * Rebuilds what is recent from the commit log. Commits are numbered, so one that LevelDB dropped leaves a gap; the
 * sessions that it touched are marked damaged, and no others.
 */
export async function replay(kv: KeyValue, settled: Settled): Promise<Recent> {
  const log: { key: string; number: number; bytes: number; entry: CommitEntry | undefined }[] = [];
  for await (const [key, value] of kv.scan(under(keys.commits))) {
    const number = Number.parseInt(key.slice(keys.commits.length), 16);
    const intact = value !== "damaged";
    log.push({ key, number, bytes: intact ? value.length : 0, entry: intact ? unpackEntry(value) : undefined });
  }

  const recent = new Recent();
  const rowOf = async (id: string): Promise<StoredRow | undefined> =>
    recent.rows.has(id) ? (recent.rows.get(id) ?? undefined) : (await settled.rows([id]))[0];
  const from = log.findLastIndex(({ entry }) => entry?.checkpoint);
  let unreadable = false;
  for (const [index, { key, number, bytes, entry }] of log.entries()) {
    if (!entry || index < from) {
      recent.commitKeys.push(key);
      unreadable ||= index > from;
      continue;
    }
    const firstLost = recent.lastCommit + 1;
    if (!entry.checkpoint && number > firstLost) {
      if (entry.echo.since > firstLost) noteLoss(recent, firstLost, entry.echo.since - 1);
      for (const [id, commit] of entry.echo.touched) {
        if (commit >= firstLost) recent.apply({ kind: "put", row: shortened(id, await rowOf(id)) });
      }
    }
    unreadable = false;
    for (const change of entry.changes) replayChange(recent, change, await rowOf(idOf(change)));
    recent.logged(key, number, bytes, new Set(entry.changes.map(idOf)));
  }
  if (unreadable) noteLoss(recent, recent.lastCommit + 1, recent.lastCommit + 1);
  return recent;
}

function noteLoss(recent: Recent, first: number, last: number): void {
  const message = `Commits ${first} to ${last} were lost, and so was the note of which sessions they touched.`;
  recent.losses.set(first, `${message} Machines that kept more of a session have it under \`afterseq ls --rescued\`.`);
}

function shortened(id: string, row: StoredRow | undefined): StoredRow {
  return row ? { ...row, damagedAt: row.damagedAt ?? row.lastSeq + 1 } : damagedRow(id);
}

function replayChange(recent: Recent, change: LoggedChange, before: StoredRow | undefined): void {
  if (change.kind !== "append") {
    recent.apply(change);
    return;
  }
  const { id, generation, pieces, receipts } = change;
  const row = before?.generation === generation ? { ...before } : damagedRow(id, generation);
  for (const piece of pieces) {
    if (!sameCursor(piece.start, headOf(row))) row.damagedAt ??= row.lastSeq + 1;
    row.lastSeq = piece.start.seq;
    for (const { at, event } of decodeBlock("json" in piece ? looseBlock([piece]) : piece)) foldRow(row, at, event);
    row.digest = piece.end.digest;
  }
  recent.apply({ kind: "append", row, pieces, receipts });
}
