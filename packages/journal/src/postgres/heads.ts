import * as v from "valibot";
import { checksum, emptyRow, parse, StoredRow } from "#core";
import { Bytes, type Query } from "./database.ts";
import { uncheckedText } from "./sql-array.ts";
import { noTail, type TailText } from "./tail-text.ts";

/** A session's row, and the commit that wrote it. Stamps are never drawn twice, not even after a restore. */
export interface Head {
  stamp: string;
  row: StoredRow;
  /** Its last small appends, which are nowhere else. */
  tail: TailText;
}

const Found = v.object({ id: v.string(), stamp: v.string(), head: Bytes, body: Bytes, tail: Bytes });
const select = "select id, stamp, head, body, tail from afterseq.sessions";
const listedPerRead = 5000;
const bodyFields = v.keyof(v.omit(StoredRow, ["lastSeq", "digest", "updatedAt"])).options;

/** What every append changes. It is stored apart from the body, so that most commits need send no more. */
export function headNumbers({ lastSeq, digest, updatedAt }: StoredRow): number[] {
  const numbers = [lastSeq, digest, updatedAt];
  numbers.push(checksum(numbers));
  return numbers;
}

/** Null if it is as it was. A fold keeps the objects that it does not change. */
export function bodyText(row: StoredRow, before: StoredRow | undefined): string | null {
  if (before && bodyFields.every((field) => row[field] === before[field])) return null;
  return JSON.stringify({ ...row, lastSeq: undefined, digest: undefined, updatedAt: undefined });
}

function headOf({ id, stamp, head, body, tail }: v.InferOutput<typeof Found>): Head {
  const numbers = head.length === 32 ? [0, 8, 16].map((at) => head.readDoubleBE(at)) : undefined;
  const bodyJson = uncheckedText(body);
  if (!numbers || checksum(numbers) !== head.readDoubleBE(24) || bodyJson === undefined) {
    return { stamp, row: { ...emptyRow({ id, generation: "damaged", createdAt: 0 }), damagedAt: 1 }, tail: noTail };
  }
  const [lastSeq, digest, updatedAt] = numbers;
  const row = Object.assign(JSON.parse(bodyJson), { lastSeq, digest, updatedAt });
  return { stamp, row: parse(StoredRow, row, "stored row"), tail: { ...noTail, text: tail.toString() } };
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
