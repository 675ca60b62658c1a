import * as v from "valibot";
import { emptyRow, parse, StoredRow } from "#core";
import { packText, unpackText } from "./checked-text.ts";
import { Bytes, type Query } from "./database.ts";

/** A session's row, and the commit that wrote it. Stamps are never drawn twice, not even after a restore. */
export interface Head {
  stamp: string;
  row: StoredRow;
}

const Found = v.object({ id: v.string(), stamp: v.string(), body: Bytes });
const listedPerRead = 5000;

export const packRow = (row: StoredRow): Uint8Array => packText(JSON.stringify(row));

function headOf({ id, stamp, body }: v.InferOutput<typeof Found>): Head {
  const json = unpackText(body);
  if (json !== undefined) return { stamp, row: parse(StoredRow, JSON.parse(json), "stored row") };
  return { stamp, row: { ...emptyRow({ id, generation: "damaged", createdAt: 0 }), damagedAt: 1 } };
}

/** With `lock`, no other daemon writes to these sessions until the transaction ends. */
export async function readHeads(query: Query, ids: readonly string[], lock = false): Promise<Map<string, Head>> {
  if (ids.length === 0) return new Map();
  const text = "select id, stamp, body from afterseq.sessions where id = any($1)";
  const found = await query(Found, lock ? `${text} order by id for update` : text, [ids]);
  return new Map(found.map((each) => [each.id, headOf(each)]));
}

export async function readAllHeads(query: Query): Promise<Map<string, Head>> {
  const text = `select id, stamp, body from afterseq.sessions where id > $1 order by id limit ${listedPerRead}`;
  const heads = new Map<string, Head>();
  for (let after: string | undefined = ""; after !== undefined; ) {
    const found: v.InferOutput<typeof Found>[] = await query(Found, text, [after]);
    for (const each of found) heads.set(each.id, headOf(each));
    after = found[listedPerRead - 1]?.id;
  }
  return heads;
}
