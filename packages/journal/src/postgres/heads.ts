import * as v from "valibot";
import { emptyRow, parse, StoredRow } from "#core";
import { packText, unpackText } from "./checked-text.ts";
import { Bytes, type Query } from "./database.ts";

/** A session's row, and the commit that wrote it. Stamps are never drawn twice, not even after a restore. */
export interface Head {
  stamp: string;
  row: StoredRow;
}

const Found = v.object({ id: v.string(), stamp: v.string(), head: Bytes, body: Bytes });
const select = "select id, stamp, head, body from afterseq.sessions";
const listedPerRead = 5000;
const bodyFields = v.keyof(v.omit(StoredRow, ["lastSeq", "digest", "updatedAt"])).options;

/** What every append changes. It is stored apart from the body, so that most commits need send no more. */
export const packHead = ({ lastSeq, digest, updatedAt }: StoredRow): Uint8Array =>
  packText(`[${lastSeq},${digest},${updatedAt}]`);

/** Null if it is as it was. A fold keeps the objects that it does not change. */
export function packBody(row: StoredRow, before: StoredRow | undefined): Uint8Array | null {
  if (before && bodyFields.every((field) => row[field] === before[field])) return null;
  return packText(JSON.stringify({ ...row, lastSeq: undefined, digest: undefined, updatedAt: undefined }));
}

function headOf({ id, stamp, head, body }: v.InferOutput<typeof Found>): Head {
  const [headJson, bodyJson] = [unpackText(head), unpackText(body)];
  if (headJson === undefined || bodyJson === undefined) {
    return { stamp, row: { ...emptyRow({ id, generation: "damaged", createdAt: 0 }), damagedAt: 1 } };
  }
  const [lastSeq, digest, updatedAt] = JSON.parse(headJson);
  const row = Object.assign(JSON.parse(bodyJson), { lastSeq, digest, updatedAt });
  return { stamp, row: parse(StoredRow, row, "stored row") };
}

/** With `lock`, no other daemon writes to these sessions until the transaction ends. */
export async function readHeads(query: Query, ids: readonly string[], lock = false): Promise<Map<string, Head>> {
  if (ids.length === 0) return new Map();
  const text = `${select} where id = any($1)`;
  const found = await query(Found, lock ? `${text} order by id for update` : text, [ids]);
  return new Map(found.map((each) => [each.id, headOf(each)]));
}

export async function readAllHeads(query: Query): Promise<Map<string, Head>> {
  const text = `${select} where id > $1 order by id limit ${listedPerRead}`;
  const heads = new Map<string, Head>();
  for (let after: string | undefined = ""; after !== undefined; ) {
    const found: v.InferOutput<typeof Found>[] = await query(Found, text, [after]);
    for (const each of found) heads.set(each.id, headOf(each));
    after = found[listedPerRead - 1]?.id;
  }
  return heads;
}
