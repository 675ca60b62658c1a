// A commit is one synced record of a log, however many sessions it touches. A checkpoint later puts what the commits
// hold under per-session keys, in one batch, and the log starts again. Until then, reads find it in memory.

import PQueue from "p-queue";
import {
  AfterseqError,
  type Block,
  type Cancel,
  type Damage,
  Listeners,
  messageOf,
  type Runtime,
  type StoredRow,
  type Verdict,
} from "#core";
import { type CommitLog, KeyValue, type Location, mendTwins } from "#store";
import { receiptId } from "../draft.ts";
import { beginsArrival, type Change, type Receipt, type ReceiptKey, type Store, sessionOf } from "../store.ts";
import { checkpointWrites } from "./checkpoint.ts";
import { packEntry } from "./commit-entry.ts";
import { keys } from "./keys.ts";
import { findUnpurged, purge } from "./purge.ts";
import { Recent } from "./recent.ts";
import { replay } from "./replay.ts";
import { Settled } from "./settled.ts";

export interface LevelTuning {
  /** A checkpoint is due when the commits hold this much text. It bounds memory, and the work of opening after a crash. */
  checkpointBytes: number;
}

const defaultTuning: LevelTuning = { checkpointBytes: 4 * 1024 * 1024 };
const checkpointCommits = 10_000;
const bulkyBytes = 512 * 1024;
/** How soon a failed store is tried again, a removed session's text is purged, and a quiet store is shrunk. */
const upkeepMs = 1000;

export class LevelJournalStore implements Store {
  readonly hostId: string;
  readonly resets = new Listeners();
  failure: AfterseqError | undefined;
  readonly #kv: KeyValue;
  readonly #log: CommitLog;
  readonly #runtime: Runtime;
  readonly #tuning: LevelTuning;
  /** Commits, checkpoints and recovery, one at a time. */
  readonly #writer = new PQueue({ concurrency: 1 });
  readonly #background = new PQueue({ concurrency: 1 });
  #settled: Settled;
  #recent: Recent;
  #cancelUpkeep: Cancel | undefined;
  #cancelSeal: Cancel | undefined;
  #closed = false;
  #tidyWaits = false;

  private constructor(kv: KeyValue, settled: Settled, recent: Recent, runtime: Runtime, tuning: LevelTuning) {
    this.#kv = kv;
    this.#log = kv.log;
    this.#settled = settled;
    this.hostId = settled.hostId;
    this.#recent = recent;
    this.#runtime = runtime;
    this.#tuning = tuning;
    this.#tidy();
    if (this.#upkeepDue) this.#scheduleUpkeep();
  }

  static async open(location: Location, runtime: Runtime, tuning = defaultTuning): Promise<LevelJournalStore> {
    const kv = await KeyValue.open(location);
    try {
      const settled = await Settled.load(kv, () => runtime.newId());
      const store = new LevelJournalStore(kv, settled, await replay(kv, settled), runtime, tuning);
      // The host's id must be on disk before anyone hears it.
      if (settled.lastCommit === undefined) await store.#checkpoint();
      return store;
    } catch (error) {
      await kv.close();
      throw error;
    }
  }

  async rows(ids: readonly string[]): Promise<(StoredRow | undefined)[]> {
    return ids.map((id) => this.#row(id));
  }

  async allRows(prefix: string): Promise<StoredRow[]> {
    const recent = [...this.#recent.rows.keys()].filter((id) => id.startsWith(prefix));
    return [...new Set([...this.#settled.ids(prefix), ...recent])].flatMap((id) => this.#row(id) ?? []);
  }

  // Each read looks at what is recent first and at the keys second. A checkpoint in between only adds to the keys.

  async tombstone(generation: string): Promise<Verdict | undefined> {
    const tombstone = this.#recent.tombstones.get(generation);
    return tombstone === undefined ? this.#settled.tombstone(generation) : (tombstone ?? undefined);
  }

  async receipts(wanted: readonly ReceiptKey[]): Promise<(Receipt | "damaged" | undefined)[]> {
    const recent = wanted.map(({ generation, key }) => this.#recent.receipts.get(receiptId(generation, key)));
    const settled = await this.#settled.receipts(wanted);
    return recent.map((receipt, i) => receipt ?? settled[i]);
  }

  async receiptsAfter(generation: string, key: string, count: number): Promise<Receipt[]> {
    const isRecent = [...this.#recent.receipts.values()].some(({ head }) => head.generation === generation);
    if (isRecent) await this.#exclusively(() => this.#prepare().then(() => this.#checkpoint()));
    return this.#settled.receiptsAfter(generation, key, count);
  }

  async *blocksAfter({ generation }: StoredRow, seq: number): AsyncGenerator<Block> {
    const tail = this.#recent.tails.get(generation);
    let reached = seq;
    if (!tail || seq < tail.startSeq) {
      for await (const block of this.#settled.blocksAfter(generation, seq)) {
        reached = block.end.seq;
        yield block;
      }
    }
    if (tail) yield* tail.after(reached);
  }

  async *blocksThrough({ generation }: StoredRow, seq: number): AsyncGenerator<Block> {
    const tail = this.#recent.tails.get(generation);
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
      for (const { row } of changes.filter(beginsArrival)) {
        // What is left of an earlier stay must be gone before the same keys are written again.
        if (!(await this.tombstone(row.generation))) continue;
        await this.#checkpoint();
        await this.#background.add(() => purge(this.#kv, this.#settled));
      }
      const recent = this.#recent;
      const number = recent.lastCommit + 1;
      const ids = new Set(changes.map(sessionOf));
      const value = packEntry(changes, recent.echoes.echo(number, ids));
      await this.#log.append(number, value);
      recent.logged(number, value.length, ids);
      for (const change of changes) recent.apply(change);
      if (recent.tombstones.size > 0 || this.#bulky) this.#scheduleUpkeep();
      if (recent.hasRipe || this.#checkpointDue) this.#scheduleSeal();
    });
  }

  async audit(): Promise<Damage[]> {
    const kv = this.#kv;
    const messages: string[] = [];
    try {
      // First, so that what is only in memory and in a damaged log is saved.
      await this.#exclusively(() => this.#checkpoint());
      await kv.inspect();
      await this.#exclusively(async () => {
        await this.#prepare();
        await this.#reload(true);
        if (this.#settled.doubted) this.resets.emit();
        await this.#checkpoint();
      });
      await this.#background.add(async () => {
        for (const prefix of [keys.tombstones, keys.allReceipts]) await mendTwins(kv, prefix);
        await findUnpurged(kv, this.#settled);
      });
      this.#tidy();
    } catch (error) {
      messages.push(`Only the records were checked, and not the store's files. ${messageOf(error)}`);
    }
    return [...messages, ...(await kv.damageNotes())].map((message) => ({ address: null, message }));
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#cancelUpkeep?.();
    // If this fails, the commit log still has everything.
    await this.#exclusively(() => this.#shrink()).catch(() => {});
    await this.#background.onIdle();
    await this.#kv.close();
  }

  #row(id: string): StoredRow | undefined {
    const row = this.#recent.rows.get(id);
    return row === undefined ? this.#settled.row(id) : (row ?? undefined);
  }

  get #upkeepDue(): boolean {
    return this.#recent.tombstones.size > 0 || this.#settled.needsWrite;
  }

  get #bulky(): boolean {
    return this.#log.bytes >= bulkyBytes;
  }

  get #checkpointDue(): boolean {
    const { bytes, heldChars, sealedBytes, commitCount, replayed } = this.#recent;
    const { checkpointBytes } = this.#tuning;
    // Small appends gain from waiting, as more of them share a write. Blocks gain nothing, and only take memory.
    const full = heldChars >= checkpointBytes || sealedBytes >= checkpointBytes / 2;
    return replayed || full || bytes >= 8 * checkpointBytes || commitCount >= checkpointCommits;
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
      // The write that failed may have landed.
      await this.#reload(false);
      this.#setFailure(undefined);
    }
    if (this.#checkpointDue) await this.#checkpoint();
  }

  async #reload(thorough: boolean): Promise<void> {
    const settled = await Settled.load(this.#kv, () => this.hostId, thorough);
    const recent = await replay(this.#kv, settled);
    this.#recent = recent.replayed ? await this.#settle(recent, settled) : recent;
    this.#settled = settled;
    this.#tidy();
  }

  async #checkpoint(): Promise<void> {
    if (this.failure || (this.#recent.isEmpty && !this.#settled.needsWrite)) return;
    this.#recent = await this.#settle(this.#recent, this.#settled);
    this.#tidy();
  }

  /** Gives what is recent afterwards. */
  async #settle(recent: Recent, settled: Settled): Promise<Recent> {
    recent.seal();
    await settled.write(recent.lastCommit, recent.rows, await checkpointWrites(recent, settled));
    if (recent.tombstones.size > 0) await this.#log.erase();
    else this.#log.rewind();
    return new Recent(recent.lastCommit, recent.echoes);
  }

  async #shrink(): Promise<void> {
    await this.#checkpoint();
    if (!this.failure) await this.#log.erase();
  }

  #tidy(): void {
    if (this.#tidyWaits) return;
    this.#tidyWaits = true;
    // Whatever fails here is done after the next checkpoint.
    const work = async (): Promise<void> => {
      this.#tidyWaits = false;
      await this.#kv.flush();
      await purge(this.#kv, this.#settled);
    };
    const check = (): void => {
      if (this.#kv.failure) this.#scheduleUpkeep();
    };
    this.#background.add(work).then(check, check);
  }

  /** After the acknowledgements have gone, so that the writers work while the host compresses and checkpoints. */
  #scheduleSeal(): void {
    this.#cancelSeal ??= this.#runtime.after(0, () => {
      this.#cancelSeal = undefined;
      this.#recent.seal();
      // A failure is kept in `failure`.
      if (this.#checkpointDue && !this.#closed) this.ready().catch(() => {});
    });
  }

  #scheduleUpkeep(): void {
    if (this.#closed || this.#cancelUpkeep) return;
    const { lastCommit } = this.#recent;
    this.#cancelUpkeep = this.#runtime.after(upkeepMs, () => {
      this.#cancelUpkeep = undefined;
      const upkeep = async (): Promise<void> => {
        await this.#prepare();
        if (this.#upkeepDue) await this.#checkpoint();
        if (!this.#bulky) return;
        if (this.#recent.lastCommit === lastCommit) await this.#shrink();
        else this.#scheduleUpkeep();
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
