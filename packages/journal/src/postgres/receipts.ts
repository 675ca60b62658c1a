import * as v from "valibot";
import type { Receipt } from "#core";
import { receiptId } from "../draft.ts";
import type { ReceiptKey } from "../store.ts";
import { type Query, Whole } from "./database.ts";

const Found = v.pipe(
  v.object({ generation: v.string(), key: v.string(), content: Whole, seq: Whole, digest: Whole }),
  v.transform(({ key, content, ...head }): Receipt => ({ key, content, head })),
);

// The limit keeps it a look-up for each key, whatever the planner believes of the table.
const byKeys = `
  select found.* from unnest($1::text[], $2::text[]) wanted(generation, key),
    lateral (select * from afterseq.receipts where generation = wanted.generation and key = wanted.key limit 1) found`;

export async function readReceipts(query: Query, keys: readonly ReceiptKey[]): Promise<(Receipt | undefined)[]> {
  if (keys.length === 0) return [];
  const found = await query(Found, byKeys, [keys.map(({ generation }) => generation), keys.map(({ key }) => key)]);
  const byId = new Map(found.map((receipt) => [receiptId(receipt.head.generation, receipt.key), receipt]));
  return keys.map(({ generation, key }) => byId.get(receiptId(generation, key)));
}

export function receiptsAfter(query: Query, generation: string, key: string, count: number): Promise<Receipt[]> {
  const text = "select * from afterseq.receipts where generation = $1 and key > $2 order by key limit $3";
  return query(Found, text, [generation, key, count]);
}
