import * as v from "valibot";
import { AfterseqError, type Block, Count, parseBlock, Receipt, StoredRow, sliceBlock, Verdict } from "#core";
import {
  getTwins,
  type KeyValue,
  Ledger,
  type LedgerContents,
  type Range,
  readJson,
  toJson,
  twinKeys,
  under,
  type Write,
} from "#store";
import type { ReceiptKey } from "../store.ts";
import { identity, keys } from "./keys.ts";

/** `lastCommit` is the last that a checkpoint has taken in. */
const Header = v.object({ hostId: v.string(), lastCommit: Count });

/** What checkpoints have written. Rows are held in memory; blocks, receipts and tombstones are read as needed. */
export class Settled {
  readonly hostId: string;
  /** Undefined if that was lost, or nothing was ever written. */
  readonly lastCommit: number | undefined;
  /** If rows were lost in both twins, the ids of those that remain and may be out of date. */
  readonly doubted: ReadonlySet<string> | undefined;
  readonly #kv: KeyValue;
  readonly #ledger: Ledger;
  /** Each is parsed when it is first read. */
  readonly #rows: Map<string, StoredRow | Uint8Array>;
  /** Made at the first list by prefix after a session has gone, or many have changed. */
  #sortedIds: string[] | undefined;

  private constructor(kv: KeyValue, contents: LedgerContents, newHostId: () => string) {
    const header = v.parse(v.optional(Header), contents.header);
    this.hostId = header?.hostId ?? newHostId();
    this.lastCommit = header?.lastCommit;
    this.doubted = contents.proven ? undefined : contents.doubted;
    this.#kv = kv;
    this.#ledger = contents.ledger;
    this.#rows = contents.entries;
  }

  static async load(kv: KeyValue, newHostId: () => string, thorough = false): Promise<Settled> {
    return new Settled(kv, await Ledger.load(kv, identity, thorough), newHostId);
  }

  /** Whether a checkpoint is due even with nothing recent: the store is new, or a twin is to be mended. */
  get needsWrite(): boolean {
    return this.#ledger.needsWrite;
  }

  /** Writes rows, with null for one that is removed, in one batch with `others`. */
  async write(lastCommit: number, rows: ReadonlyMap<string, StoredRow | null>, others: Write[]): Promise<void> {
    const changes = new Map([...rows].map(([id, row]) => [id, row && toJson(row)]));
    await this.#ledger.write({ hostId: this.hostId, lastCommit }, changes, others);
    for (const [id, row] of rows) {
      if (!row || rows.size > 1000) this.#sortedIds = undefined;
      else if (!this.#rows.has(id)) this.#sortedIds?.splice(firstFrom(this.#sortedIds, id), 0, id);
      if (row) this.#rows.set(id, row);
      else this.#rows.delete(id);
    }
  }

  ids(prefix = ""): Iterable<string> {
    if (prefix === "") return this.#rows.keys();
    this.#sortedIds ??= [...this.#rows.keys()].sort();
    const ids = this.#sortedIds;
    const first = firstFrom(ids, prefix);
    let end = first;
    while (ids[end]?.startsWith(prefix)) end++;
    return ids.slice(first, end);
  }

  row(id: string): StoredRow | undefined {
    const held = this.#rows.get(id);
    if (!(held instanceof Uint8Array)) return held;
    const row = readJson(StoredRow, held);
    this.#rows.set(id, row);
    return row;
  }

  async tombstone(generation: string): Promise<Verdict | undefined> {
    const [value] = await getTwins(this.#kv, [keys.tombstone(generation)]);
    return value === "damaged" ? { kind: "damaged" } : value && readJson(Verdict, value);
  }

  async receipts(wanted: readonly ReceiptKey[]): Promise<(Receipt | "damaged" | undefined)[]> {
    const names = wanted.map(({ generation, key }) => keys.receipt(generation, key));
    const values = await getTwins(this.#kv, names);
    return values.map((value) => (value === "damaged" ? value : value && readJson(Receipt, value)));
  }

  async receiptsAfter(generation: string, key: string, count: number): Promise<Receipt[]> {
    const found = new Set<string>();
    for (const prefix of twinKeys(keys.receipts(generation))) {
      const range = { gt: prefix + key, lt: under(prefix).lt, limit: count };
      for await (const [stored] of this.#kv.scan(range)) found.add(stored.slice(prefix.length));
    }
    const first = [...found].sort((a, b) => Buffer.from(a).compare(Buffer.from(b))).slice(0, count);
    return (await this.receipts(first.map((each) => ({ generation, key: each })))).flatMap((receipt) => {
      if (receipt === "damaged") throw new AfterseqError("damaged", "A key is damaged. Run `afterseq verify`.");
      return receipt ?? [];
    });
  }

  /** Every generation that has a block. */
  async *generations(): AsyncGenerator<string> {
    const { gte, lt } = under(keys.allBlocks);
    for (let from: string | undefined = gte; from !== undefined; ) {
      const range: Range = { gte: from, lt };
      from = undefined;
      for await (const [key, value] of this.#kv.scan(range)) {
        if (value === "damaged") continue;
        const generation = key.slice(gte.length, key.lastIndexOf("/"));
        from = under(keys.blocks(generation)).lt;
        yield generation;
        break;
      }
    }
  }

  async *blocksAfter(generation: string, seq: number): AsyncGenerator<Block> {
    const range = { gt: keys.block(generation, seq), lt: under(keys.blocks(generation)).lt };
    let reached = 0;
    for await (const block of this.#blocks(generation, range)) {
      // A repair can bring back a small block that was merged into the next.
      yield* sliceBlock(block, reached, block.end.seq);
      reached = block.end.seq;
    }
  }

  /** Newest first, from the last block that ends at or before `seq`. */
  blocksEndingBy(generation: string, seq: number): AsyncGenerator<Block> {
    return this.#blocks(generation, { gte: keys.blocks(generation), lte: keys.block(generation, seq), reverse: true });
  }

  /** One that fails its checksum is left out, and its reader meets a gap. Its key may be as wrong as the rest of it. */
  async *#blocks(generation: string, range: Range): AsyncGenerator<Block> {
    for await (const [, value] of this.#kv.scan(range)) if (value !== "damaged") yield parseBlock(generation, value);
  }
}

/** The index of the first of `sorted` that is not before `text`. */
function firstFrom(sorted: readonly string[], text: string): number {
  let first = 0;
  for (let high = sorted.length; first < high; ) {
    const middle = (first + high) >>> 1;
    if ((sorted[middle] ?? "") < text) first = middle + 1;
    else high = middle;
  }
  return first;
}
