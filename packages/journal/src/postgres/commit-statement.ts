import * as v from "valibot";
import type { Cursor } from "#core";
import { grouped } from "../pieces.ts";
import { beginsArrival, type Change, sessionOf } from "../store.ts";
import { byteArrays, type Query } from "./database.ts";
import { packRow } from "./heads.ts";
import { packRuns } from "./stored-pieces.ts";

/** The stamp that each session of a commit must still have. Null for one that must not exist. */
export type Expected = ReadonlyMap<string, string | null>;

const text = "select afterseq.commit($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12) as lost";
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
  // SQL counts from 1.
  const owners = new Map(ids.map((id, i) => [id, i + 1]));
  const bodies = new Map<string, Uint8Array>();
  const blocks: { owner: number | undefined; end: Cursor; loose: boolean; bytes: Uint8Array }[] = [];
  const receipts: object[] = [];
  const ends: object[] = [];
  for (const change of changes) {
    const id = sessionOf(change);
    const owner = owners.get(id);
    bodies.set(id, change.kind === "remove" ? removed : packRow(change.row));
    if (change.kind === "append") {
      for (const group of grouped(change.pieces, 0, change.pieces.length)) {
        const loose = Array.isArray(group);
        const { end } = loose ? (group.at(-1) ?? group[0]) : group;
        blocks.push({ owner, end, loose, bytes: loose ? packRuns(group) : group.bytes });
      }
      for (const { key, content, head } of change.receipts) receipts.push({ owner, key, content, ...head });
    } else if (change.kind === "remove") {
      ends.push({ owner, generation: change.generation, verdict: JSON.stringify(change.tombstone) });
    } else if (beginsArrival(change)) {
      ends.push({ owner, generation: change.row.generation });
    }
  }
  const values = [
    stamp,
    writer,
    ids,
    [...expected.values()],
    byteArrays(ids.map((id) => bodies.get(id) ?? null)),
    `{${blocks.map(({ owner }) => owner)}}`,
    blocks.map(({ end }) => end.generation),
    `{${blocks.map(({ end }) => end.seq)}}`,
    `{${blocks.map(({ loose }) => (loose ? "t" : "f"))}}`,
    byteArrays(blocks.map(({ bytes }) => bytes)),
    receipts.length > 0 ? JSON.stringify(receipts) : null,
    ends.length > 0 ? JSON.stringify(ends) : null,
  ];
  return async (query) => new Set((await query(Outcome, text, values)).flatMap(({ lost }) => lost));
}
