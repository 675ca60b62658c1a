// A commit is one synced put of one key, however many sessions it touches. A checkpoint later moves what the commits
// hold under per-session keys, in one batch that also deletes them. Until then, reads find it in memory.

import PQueue from "p-queue";
import * as v from "valibot";
import {
  AfterseqError,
  type Block,
  type Cancel,
  type Damage,
  Listeners,
  type Runtime,
  type StoredRow,
  type Verdict,
} from "#core";
import { KeyValue, type Location, putJson, under } from "#store";
import { receiptId } from "../draft.ts";
import type { Change, Receipt, Store } from "../store.ts";
import { checkpointWrites } from "./checkpoint.ts";
import { idOf, packEntry } from "./commit-entry.ts";
import { formatVersion, keys } from "./keys.ts";
import { purge } from "./purge.ts";
import { Recent } from "./recent.ts";
import { replay } from "./replay.ts";
import { readJson, Settled } from "./settled.ts";

export interface LevelTuning {
  /** A checkpoint is due when the commit log is this big. It bounds memory, and the work of opening after a crash. */
  checkpointBytes: number;
}

const defaultTuning: LevelTuning = { checkpointBytes: 8 * 1024 * 1024 };
const checkpointCommits = 10_000;
/** How soon a failed store is tried again, and a removed session's text is purged. */
const upkeepMs = 1000;

const Meta = v.object({ format: v.number(), hostId: v.string() });

export class LevelJournalStore implements Store {
  readonly hostId: string;
  readonly resets = new Listeners();
  failure: AfterseqError | undefined;
  readonly #kv: KeyValue;
  readonly #settled: Settled;
  readonly #runtime: Runtime;
  readonly #tuning: LevelTuning;
  /** Commits, checkpoints and recovery, one at a time. */
  readonly #writer = new PQueue({ concurrency: 1 });
  readonly #background = new PQueue({ concurrency: 1 });
  #recent: Recent;
  #cancelUpkeep: Cancel | undefined;
  #closed = false;

  private constructor(kv: KeyValue, hostId: string, recent: Recent, runtime: Runtime, tuning: LevelTuning) {
    this.#kv = kv;
    this.#settled = new Settled(kv);
    this.hostId = hostId;
    this.#recent = recent;
    this.#runtime = runtime;
    this.#tuning = tuning;
    this.#tidy();
    if (recent.tombstones.size > 0) this.#scheduleUpkeep();
  }

  static async open(location: Location, runtime: Runtime, tuning = defaultTuning): Promise<LevelJournalStore> {
    const kv = await KeyValue.open(location);
    try {
      return new LevelJournalStore(
        kv,
        await readHostId(kv, runtime),
        await replay(kv, new Settled(kv)),
        runtime,
        tuning,
      );
    } catch (error) {
      await kv.close();
      throw error;
    }
  }

  // Each read looks at what is recent first and at the keys second. A checkpoint in between only adds to the keys.

  async rows(ids: readonly string[]): Promise<(StoredRow | undefined)[]> {
    const recent = ids.map((id) => this.#recent.rows.get(id));
    const others = ids.filter((_, i) => recent[i] === undefined);
    const settled = (others.length > 0 ? await this.#settled.rows(others) : []).values();
    return recent.map((row) => (row === undefined ? settled.next().value : (row ?? undefined)));
  }

  async allRows(prefix: string): Promise<StoredRow[]> {
    const recent = new Map(this.#recent.rows);
    const rows: StoredRow[] = [];
    for await (const row of this.#settled.allRows(prefix)) if (!recent.has(row.id)) rows.push(row);
    for (const row of recent.values()) if (row?.id.startsWith(prefix)) rows.push(row);
    return rows;
  }

  async tombstone(generation: string): Promise<Verdict | undefined> {
    return this.#recent.tombstones.get(generation) ?? this.#settled.tombstone(generation);
  }

  async receipts(wanted: readonly { generation: string; key: string }[]): Promise<(Receipt | "damaged" | undefined)[]> {
    const recent = wanted.map(({ generation, key }) => this.#recent.receipts.get(receiptId(generation, key)));
    const settled = await this.#settled.receipts(wanted);
    return recent.map((receipt, i) => receipt ?? settled[i]);
  }

  async *blocksAfter(generation: string, seq: number): AsyncGenerator<Block> {
    const tail = this.#recent.tails.get(generation)?.freeze();
    let reached = seq;
    if (!tail || seq < tail.startSeq) {
      for await (const block of this.#settled.blocksAfter(generation, seq)) {
        reached = block.end.seq;
        yield block;
      }
    }
    if (tail) yield* tail.after(reached);
  }

  async *blocksThrough(generation: string, seq: number): AsyncGenerator<Block> {
    const tail = this.#recent.tails.get(generation)?.freeze();
    let wanted = seq;
    if (tail && seq > tail.startSeq) {
      yield* tail.through(seq);
      wanted = tail.startSeq;
    }
    // Blocks are keyed by their last seq, so the one that holds a seq is found looking forward, the rest looking back.
    while (wanted > 0) {
      let holder: Block | undefined;
      for await (holder of this.#settled.blocksAfter(generation, wanted - 1)) break;
      if (!holder || holder.start.seq >= wanted) return;
      yield holder;
      wanted = holder.start.seq;
      for await (const block of this.#settled.blocksEndingBy(generation, wanted)) {
        // A checkpoint may have merged the block that ended here into a longer one.
        if (block.end.seq !== wanted) break;
        yield block;
        wanted = block.start.seq;
      }
    }
  }

  async ready(): Promise<void> {
    if (this.failure || this.#kv.failure || this.#checkpointDue) await this.#exclusively(() => this.#prepare());
  }

  commit(changes: readonly Change[]): Promise<void> {
    return this.#exclusively(async () => {
      if (this.failure) throw this.failure;
      const recent = this.#recent;
      const number = recent.lastCommit + 1;
      const key = keys.commit(number);
      const ids = new Set(changes.map(idOf));
      const value = packEntry(false, changes, recent.echoes.echo(number, ids));
      const synced = this.#kv.write([{ type: "put", key, value }], { sync: true });
      // Earlier commits are compressed while this one waits for the disk.
      await Promise.all([synced, Promise.resolve().then(() => recent.seal())]);
      recent.logged(key, number, value.length, ids);
      for (const change of changes) recent.apply(change);
      if (recent.tombstones.size > 0) this.#scheduleUpkeep();
    });
  }

  async audit(): Promise<Damage[]> {
    const messages = new Set(this.#recent.losses.values());
    for await (const [key, value] of this.#kv.scan(under(keys.losses))) {
      messages.add(value === "damaged" ? `The note at ${key} fails its checksum.` : readJson(v.string(), value));
    }
    return [...messages].map((message) => ({ address: null, message }));
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#cancelUpkeep?.();
    // If this fails, the commit log still has everything.
    await this.#exclusively(() => this.#checkpoint()).catch(() => {});
    await this.#background.onIdle();
    await this.#kv.close();
  }

  get #checkpointDue(): boolean {
    return this.#recent.bytes >= this.#tuning.checkpointBytes || this.#recent.commitKeys.length >= checkpointCommits;
  }

  #exclusively(work: () => Promise<void>): Promise<void> {
    return this.#writer.add(async () => {
      try {
        await work();
      } catch (cause) {
        const error = AfterseqError.from(cause, "storage");
        this.#scheduleUpkeep();
        if (!this.failure) this.#setFailure(error);
        throw error;
      }
    });
  }

  async #prepare(): Promise<void> {
    if (this.failure || this.#kv.failure) {
      await this.#kv.reopen();
      // The write that failed may have landed, so the log is read again.
      this.#recent = await replay(this.#kv, this.#settled);
      this.#setFailure(undefined);
    }
    if (this.#checkpointDue) await this.#checkpoint();
  }

  async #checkpoint(): Promise<void> {
    const old = this.#recent;
    if (old.isEmpty || this.failure) return;
    const writes = await checkpointWrites(old, this.#settled);
    const number = old.lastCommit + 1;
    const key = keys.commit(number);
    const value = packEntry(true, [], { since: number, touched: [] });
    await this.#kv.write([...writes, { type: "put", key, value }], { sync: true });
    this.#recent = new Recent();
    this.#recent.logged(key, number, value.length, new Set());
    this.#tidy();
  }

  #tidy(): void {
    if (this.#background.size > 0) return;
    // Compacting nothing still moves LevelDB's own log into a table, where a checkpoint cannot be dropped in silence.
    // Whatever fails here is done after the next checkpoint.
    const work = (): Promise<void> => this.#kv.compact(keys.nothing).then(() => purge(this.#kv));
    this.#background.add(work).catch(() => {});
  }

  #scheduleUpkeep(): void {
    if (this.#closed) return;
    this.#cancelUpkeep ??= this.#runtime.after(upkeepMs, () => {
      this.#cancelUpkeep = undefined;
      const upkeep = async (): Promise<void> => {
        await this.#prepare();
        if (this.#recent.tombstones.size > 0) await this.#checkpoint();
      };
      // A failure is kept in `failure`, and schedules the next try.
      this.#exclusively(upkeep).catch(() => {});
    });
  }

  #setFailure(failure: AfterseqError | undefined): void {
    this.failure = failure;
    this.resets.emit();
  }
}

async function readHostId(kv: KeyValue, runtime: Runtime): Promise<string> {
  const [stored] = await kv.get([keys.meta]);
  if (stored === undefined) {
    for await (const _ of kv.scan({ limit: 1 })) {
      throw new AfterseqError("incompatible", `${kv.name} holds something other than a journal.`);
    }
    const hostId = runtime.newId();
    await kv.write([putJson(keys.meta, { format: formatVersion, hostId })], { sync: true });
    return hostId;
  }
  if (stored === "damaged") throw new AfterseqError("damaged", `The header of the journal at ${kv.name} is damaged.`);
  const { format, hostId } = readJson(Meta, stored);
  if (format === formatVersion) return hostId;
  throw new AfterseqError(
    "incompatible",
    `The journal at ${kv.name} has format ${format}. Upgrade afterseq to open it.`,
  );
}
