// Several daemons write here at once. Each decides its commit on the heads that it last saw, and the database takes
// each session's part only if its head is still that one. docs/scaling.md has the tables and the timings.

import * as v from "valibot";
import {
  AfterseqError,
  type Block,
  type Damage,
  type Listeners,
  type Receipt,
  type Runtime,
  type StoredRow,
  Verdict,
  within,
} from "#core";
import type { Basis, Change, ReceiptKey, SharedStore } from "../store.ts";
import { blocksAfter, blocksThrough } from "./blocks.ts";
import { CommitFeed, commitsKeptMs } from "./commit-feed.ts";
import { CommitStatement } from "./commit-statement.ts";
import { Database, type Query } from "./database.ts";
import { type Head, readHeads } from "./heads.ts";
import { readReceipts, receiptsAfter } from "./receipts.ts";
import { Recovery } from "./recovery.ts";
import { RollCall } from "./roll-call.ts";
import { prepare } from "./schema.ts";
import { Sealer } from "./sealer.ts";
import { PostgresSettings } from "./settings.ts";

const pollMs = 500;
const beatMs = 1000;
const choresMs = 5000;
/** How long closing may spend on chores. */
const partingMs = 3000;

const trim = `
  with daemons as (delete from afterseq.daemons where seen_at < now() - interval '1 hour')
  delete from afterseq.commits where at < now() - interval '${commitsKeptMs} ms'`;
const Tombstone = v.object({ verdict: v.pipe(v.string(), v.parseJson(), Verdict) });

export class PostgresStore implements SharedStore {
  hostId = "";
  readonly resets: Listeners;
  readonly settings: PostgresSettings;
  readonly #database: Database;
  readonly #runtime: Runtime;
  readonly #recovery: Recovery;
  readonly #read: Query;
  readonly #feed = new CommitFeed();
  readonly changes = this.#feed.changes;
  readonly #rollCall: RollCall;
  readonly #sealer: Sealer;
  /** New at each reconnect, so that a commit from before, which may yet land, is heard of like another daemon's. */
  #writer = "";
  #commitCount = 0;
  #pollWaits = false;
  /** The tail that came with each row that `rows` gave. */
  readonly #tails = new WeakMap<StoredRow, string>();
  #wantedRows: { ids: Set<string>; heads: Promise<Map<string, Head>> } | undefined;

  private constructor(database: Database, runtime: Runtime) {
    this.#database = database;
    this.#runtime = runtime;
    this.#recovery = new Recovery(database, runtime);
    this.#read = this.#recovery.read;
    this.resets = this.#recovery.resets;
    this.settings = new PostgresSettings(database);
    this.#rollCall = new RollCall(database.pulse, runtime);
    this.#sealer = new Sealer(this.#read);
  }

  static async open(url: string, runtime: Runtime): Promise<PostgresStore> {
    const database = new Database(url);
    const store = new PostgresStore(database, runtime);
    try {
      await store.#connect();
    } catch (error) {
      await database.close();
      throw error;
    }
    store.#start();
    return store;
  }

  get name(): string {
    return this.#database.name;
  }

  get failure(): AfterseqError | undefined {
    return this.#recovery.failure;
  }

  get holder(): string {
    return this.#rollCall.holder;
  }

  isAlive(holder: string): Promise<boolean> {
    return this.#rollCall.isAlive(holder);
  }

  /** From the database, so that they show every daemon's commits. The calls of one tick share a statement. */
  async rows(ids: readonly string[]): Promise<(StoredRow | undefined)[]> {
    if (!this.#wantedRows) {
      const wanted = new Set<string>();
      const heads = new Promise(setImmediate).then(() => {
        this.#wantedRows = undefined;
        return this.#currentHeads([...wanted]);
      });
      this.#wantedRows = { ids: wanted, heads };
    }
    for (const id of ids) this.#wantedRows.ids.add(id);
    const heads = await this.#wantedRows.heads;
    return ids.map((id) => heads.get(id)?.row);
  }

  /** While the database has failed, the last rows that it gave, so that watches go stale and do not end. */
  async allRows(prefix: string): Promise<StoredRow[]> {
    const list = (query: Query): Promise<Map<string, Head>> => this.#poll(query).then(() => this.#feed.list(query));
    const heads = await (this.failure ? Promise.reject(this.failure) : this.#database.inTurn(list)).catch((error) =>
      this.failure && this.#feed.listed ? this.#feed.listed : Promise.reject(error),
    );
    const rows: StoredRow[] = [];
    for (const [id, { row }] of heads) if (id.startsWith(prefix)) rows.push(row);
    return rows;
  }

  async tombstone(generation: string): Promise<Verdict | undefined> {
    const text = "select verdict from afterseq.tombstones where generation = $1";
    return (await this.#read(Tombstone, text, [generation]))[0]?.verdict;
  }

  receiptsAfter(generation: string, key: string, count: number): Promise<Receipt[]> {
    return receiptsAfter(this.#read, generation, key, count);
  }

  blocksAfter(row: StoredRow, seq: number): AsyncIterable<Block> {
    return blocksAfter(this.#read, row, this.#tails.get(row) ?? "", seq);
  }

  blocksThrough(row: StoredRow, seq: number): AsyncIterable<Block> {
    return blocksThrough(this.#read, row, this.#tails.get(row) ?? "", seq);
  }

  ready(): Promise<void> {
    return this.#recovery.ready();
  }

  /** First on what it remembers, then on what is there, then under a lock, so that a busier daemon cannot starve it. */
  commit(
    ids: readonly string[],
    keys: readonly ReceiptKey[],
    losses: number,
    decide: (basis: Basis) => readonly Change[],
  ): Promise<ReadonlySet<string>> {
    const known = ids.map((id) => (losses > 0 ? undefined : this.#feed.heads.get(id)));
    const unknown = ids.filter((_, i) => !known[i]);
    const prepare = (heads: (Head | undefined)[], receipts: Basis[1]): CommitStatement => {
      const stamp = `${this.#writer}.${(++this.#commitCount).toString(36)}`;
      return new CommitStatement(stamp, this.#writer, ids, heads, decide([heads.map((head) => head?.row), receipts]));
    };
    // With nothing to read, it is prepared while the database works on the commit before it.
    let statement = unknown.length + keys.length === 0 ? prepare(known, []) : undefined;
    return this.#recovery.persistently(async (query) => {
      const locked = losses > 1 && !statement;
      if (locked) await query(v.unknown(), "begin");
      if (!statement) {
        const read = await this.#feed.refresh(query, unknown, locked);
        const heads = ids.map((id, i) => known[i] ?? read.get(id));
        // After the heads: a receipt that is missed here came with a newer head, which the commit then finds.
        statement = prepare(heads, await readReceipts(query, keys));
      }
      const lost = await statement.send(query);
      if (locked) await query(v.unknown(), "commit");
      this.#landed(statement, lost);
      return lost;
    });
  }

  #landed({ parts, tails, writer }: CommitStatement, lost: ReadonlySet<string>): void {
    const changed = parts.filter(({ id, before, after }) => after !== before && !lost.has(id));
    for (const { id, after } of changed) this.#feed.set(id, after);
    for (const { content, end } of tails) this.#sealer.added(content, end);
    // It may have landed before a reconnect, and others' commits after it.
    if (writer !== this.#writer) this.#feed.doubt(parts.map(({ id }) => id));
    if (changed.length > 0 && !this.#rollCall.alone) this.#database.notify();
  }

  async audit(): Promise<Damage[]> {
    return [];
  }

  async close(): Promise<void> {
    this.#recovery.stop();
    const part = async (): Promise<void> => {
      await this.#rollCall.leave();
      if (this.#rollCall.alone) await this.#sealer.sweep(0);
    };
    // Neither is needed: the others find a daemon dead, and the next one sweeps.
    if (!this.failure) await within(this.#runtime, partingMs, part()).catch(() => {});
    this.#sealer.stop();
    await this.#database.close();
  }

  async #currentHeads(ids: string[]): Promise<Map<string, Head>> {
    const before = ids.map((id) => this.#feed.heads.get(id)?.row);
    const heads = await readHeads(this.#read, ids);
    for (const { row, tail } of heads.values()) this.#tails.set(row, tail.text);
    const wentBack = before.some((old) => {
      const row = old && heads.get(old.id)?.row;
      return row && row.generation === old.generation && row.moves === old.moves && row.lastSeq < old.lastSeq;
    });
    if (wentBack)
      this.#recovery.fail(new AfterseqError("storage", `The database at ${this.name} has gone back in time.`));
    return heads;
  }

  async #connect(): Promise<void> {
    const database = this.#database;
    this.hostId = await prepare(database.query, database.name, this.#runtime);
    await this.#rollCall.beat();
    await database.inTurn(async (query) => {
      this.#writer = this.#runtime.newId();
      this.#feed.restart();
      await this.#feed.poll(query, this.#writer);
      await this.settings.load(query);
    });
    // Tells the others that they are no longer alone.
    database.notify();
  }

  #start(): void {
    this.#recovery.start(() => {
      this.#rollCall.reconnected();
      return this.#connect();
    });
    this.#feed.lost.add(() => this.resets.emit());
    this.#database.notified.add(() => {
      this.#pollSoon();
      if (this.#rollCall.alone && this.#recovery.working) this.#rollCall.beat().catch(() => {});
    });
    this.#recovery.every(pollMs, async () => this.#pollSoon());
    this.#recovery.every(beatMs, () => this.#rollCall.beat());
    this.#recovery.every(choresMs, async () => this.#rollCall.first && this.#read(v.unknown(), trim));
    this.#recovery.every(choresMs, async () => this.#rollCall.first && this.#sealer.sweep(choresMs));
  }

  async #poll(query: Query): Promise<void> {
    if ((await this.#feed.poll(query, this.#writer)) !== this.settings.version) await this.settings.load(query);
  }

  #pollSoon(): void {
    if (this.#pollWaits || !this.#recovery.working) return;
    this.#pollWaits = true;
    const poll = (query: Query): Promise<void> => {
      this.#pollWaits = false;
      return this.#poll(query);
    };
    this.#database.inTurn(poll).catch(() => {
      this.#pollWaits = false;
    });
  }
}
