import * as v from "valibot";
import type { Cursor } from "#core";
import { grouped } from "../pieces.ts";
import { beginsArrival, type Change, sessionOf } from "../store.ts";
import { byteArrays, type Query } from "./database.ts";
import { type Head, packBody, packHead } from "./heads.ts";
import { packRuns } from "./stored-pieces.ts";

/** The head that each session of a commit must still have. Undefined for one that must not exist. */
export type Expected = ReadonlyMap<string, Head | undefined>;

interface OwnedPiece {
  owner: number;
  end: Cursor;
  bytes: Uint8Array;
}

const text = `select afterseq.commit(${Array.from({ length: 16 }, (_, i) => `$${i + 1}`)}) as lost`;
const Outcome = v.object({ lost: v.array(v.string()) });
const removed = new Uint8Array();

/** One commit, ready to send. However often that is done, it lands once, and gives the sessions that it lost. */
export function commitStatement(
  stamp: string,
  writer: string,
  expected: Expected,
  changes: readonly Change[],
): (query: Query) => Promise<Set<string>> {
  const ids = [...expected.keys()];
  const owners = new Map(ids.map((id, i) => [id, i]));
  const heads: (Uint8Array | null)[] = ids.map(() => null);
  const bodies = [...heads];
  const tails: OwnedPiece[] = [];
  const blocks: OwnedPiece[] = [];
  const receipts: object[] = [];
  const ends: object[] = [];
  for (const change of changes) {
    const id = sessionOf(change);
    const index = owners.get(id);
    if (index === undefined) throw new Error(`A commit changes "${id}", which its basis lacks.`);
    // SQL counts from 1.
    const owner = index + 1;
    if (change.kind === "remove") {
      const { generation, tombstone } = change;
      heads[index] = removed;
      ends.push({ owner, generation, verdict: JSON.stringify(tombstone), moves: tombstone.moves });
      continue;
    }
    heads[index] = packHead(change.row);
    bodies[index] = packBody(change.row, expected.get(id)?.row);
    if (change.kind === "append") {
      for (const group of grouped(change.pieces, 0, change.pieces.length)) {
        if (Array.isArray(group)) tails.push({ owner, end: (group.at(-1) ?? group[0]).end, bytes: packRuns(group) });
        else blocks.push({ owner, end: group.end, bytes: group.bytes });
      }
      for (const { key, content, head } of change.receipts) receipts.push({ owner, key, content, ...head });
    } else if (beginsArrival(change)) {
      ends.push({ owner, generation: change.row.generation, moves: change.row.moves });
    }
  }
  const values = [
    stamp,
    writer,
    ids,
    ids.map((id) => expected.get(id)?.stamp),
    byteArrays(heads),
    byteArrays(bodies),
    ...columnsOf(tails),
    ...columnsOf(blocks),
    receipts.length > 0 ? JSON.stringify(receipts) : null,
    ends.length > 0 ? JSON.stringify(ends) : null,
  ];
  return async (query) => new Set((await query(Outcome, text, values)).flatMap(({ lost }) => lost));
}

function columnsOf(pieces: readonly OwnedPiece[]): unknown[] {
  return [
    `{${pieces.map(({ owner }) => owner)}}`,
    pieces.map(({ end }) => end.generation),
    `{${pieces.map(({ end }) => end.seq)}}`,
    byteArrays(pieces.map(({ bytes }) => bytes)),
  ];
}
