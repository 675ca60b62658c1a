import * as v from "valibot";
import {
  AfterseqError,
  type Block,
  Count,
  Cursor,
  emptyRow,
  fromUtf8,
  parse,
  parseBlock,
  StoredRow,
  Verdict,
} from "#core";
import { type KeyValue, type Range, type Stored, under } from "#store";
import type { Receipt } from "../store.ts";
import { keys } from "./keys.ts";

const StoredReceipt = v.object({ key: v.string(), content: Count, head: Cursor });

/** Reads what checkpoints have written: rows, blocks, receipts and tombstones under their own keys. */
export class Settled {
  readonly #kv: KeyValue;

  constructor(kv: KeyValue) {
    this.#kv = kv;
  }

  async rows(ids: readonly string[]): Promise<(StoredRow | undefined)[]> {
    const values = await this.#kv.get(ids.map(keys.row));
    return ids.map((id, i) => values[i] && rowOf(id, values[i]));
  }

  async *allRows(prefix: string): AsyncGenerator<StoredRow> {
    for await (const [key, value] of this.#kv.scan({ ...under(keys.rows), gte: keys.row(prefix) })) {
      const id = key.slice(keys.rows.length);
      if (!id.startsWith(prefix)) return;
      yield rowOf(id, value);
    }
  }

  async tombstone(generation: string): Promise<Verdict | undefined> {
    const [value] = await this.#kv.get([keys.tombstone(generation)]);
    return value === "damaged" ? { kind: "damaged" } : value && readJson(Verdict, value);
  }

  async receipts(wanted: readonly { generation: string; key: string }[]): Promise<(Receipt | "damaged" | undefined)[]> {
    const values = await this.#kv.get(wanted.map(({ generation, key }) => keys.receipt(generation, key)));
    return values.map((value) => (value === "damaged" ? value : value && readJson(StoredReceipt, value)));
  }

  blocksAfter(generation: string, seq: number): AsyncGenerator<Block> {
    return this.#blocks(generation, { gt: keys.block(generation, seq), lt: under(keys.blocks(generation)).lt });
  }

  /** Newest first, from the last block that ends at or before `seq`. */
  blocksEndingBy(generation: string, seq: number): AsyncGenerator<Block> {
    return this.#blocks(generation, { gte: keys.blocks(generation), lte: keys.block(generation, seq), reverse: true });
  }

  async *#blocks(generation: string, range: Range): AsyncGenerator<Block> {
    for await (const [key, value] of this.#kv.scan(range)) {
      if (value === "damaged") throw new AfterseqError("damaged", `The block at ${key} fails its checksum.`);
      yield parseBlock(generation, value);
    }
  }
}

export function readJson<S extends v.GenericSchema>(schema: S, value: Uint8Array): v.InferOutput<S> {
  return parse(schema, JSON.parse(fromUtf8(value)), "stored value");
}

/** Stands for a session of which nothing trustworthy is left, so that it is listed as damaged rather than gone. */
export function damagedRow(id: string, generation = "damaged"): StoredRow {
  return { ...emptyRow({ id, generation, createdAt: 0 }), damagedAt: 1 };
}

function rowOf(id: string, value: Stored): StoredRow {
  return value === "damaged" ? damagedRow(id) : readJson(StoredRow, value);
}
