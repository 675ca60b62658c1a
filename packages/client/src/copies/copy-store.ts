import PQueue from "p-queue";
import * as v from "valibot";
import { AfterseqError, type Block, type Cancel, messageOf, type Runtime, within } from "#core";
import { KeyValue, Ledger, type Location, toJson, type Write } from "#store";
import type { Span } from "./copy.ts";
import { deleteOrphans, parseEntries, rescueOrphans } from "./recovery.ts";
import type { RescuedCopy } from "./rescued-copy.ts";
import { blockKey, blockOf, Header, identity, type Stored, spansOf } from "./stored.ts";
import { Waste } from "./waste.ts";

/** Something that the mux keeps under one key. */
export interface Entry {
  readonly key: string;
  /** The blocks that it refers to. */
  readonly spans?: readonly Span[];
  /** A last chance to tidy before it is written. */
  compact?(): Promise<void> | undefined;
  /** Null deletes it. */
  stored(): Stored | null;
}

/** A span whose bytes are missing or wrong. */
export class DamagedSpan extends AfterseqError {
  readonly span: Span;

  constructor(span: Span) {
    super("damaged", `Records ${span.start.seq + 1} to ${span.end.seq} of this machine's copy are damaged.`);
    this.span = span;
  }
}

const saveDelayMs = 100;
const retryDelayMs = 1000;
/** Big indexes are saved less often, so that rewriting them takes no more than this. */
const indexBytesPerMs = 2000;
/** Fetching waits for a save once this much is unsaved. On its way into the tables, a save is on the disk twice. */
const backlogBytes = 4 * 1024 * 1024;
/** A store that may hang is given this long for a read or a save. */
const patienceMs = 2000;

/**
 * Writes the mux's state behind it. What changed is saved in one synced batch, so a copy's blocks, its cursor and any
 * rescue land together. Until then, and for as long as the store fails or hangs, it is all read from memory.
 */
export class CopyStore {
  /** Why nothing is reaching the disk. */
  error: AfterseqError | undefined;
  readonly #location: Location | undefined;
  readonly #runtime: Runtime;
  readonly #readOnly: boolean;
  readonly #saver = new PQueue({ concurrency: 1 });
  readonly #rescues: boolean;
  #disk: { kv: KeyValue; ledger: Ledger } | undefined;
  #dirty = new Map<string, Entry>();
  #released: Span[] = [];
  readonly #waste = new Waste();
  #scrub = false;
  #unsavedBytes = 0;
  #clearing: Promise<void> | undefined;
  #lastSlot = 0;
  #delayMs = saveDelayMs;
  #cancelSave: Cancel | undefined;
  #closed = false;

  /** Without `rescues`, blocks whose entry is lost are deleted. */
  constructor(location: Location | undefined, runtime: Runtime, readOnly: boolean, rescues: boolean) {
    this.#rescues = rescues;
    this.#location = location;
    this.#runtime = runtime;
    this.#readOnly = readOnly;
    if (location) this.error = new AfterseqError("storage", `The store at ${location.name} has not opened.`);
  }

  /** Opens the store, and hands `restore` what it holds. Nothing is saved before that. */
  async load(restore: (stored: Stored[]) => void): Promise<void> {
    if (!this.#location) return;
    let kv: KeyValue | undefined;
    try {
      kv = await KeyValue.open(this.#location);
      const { ledger, header, entries, proven, doubted } = await Ledger.load(kv, identity);
      const parsed = parseEntries(entries, doubted);
      for (const [key, entry] of parsed) this.#waste.entrySaved(key, entry, entries.get(key)?.length);
      const stored = [...parsed.values()];
      const whole = proven && stored.length === entries.size;
      const recovered = whole || this.#readOnly ? [] : await this.#recover(kv, stored);
      if (this.#closed) return await kv.close();
      stored.push(...recovered.flatMap((copy) => copy.stored() ?? []));
      const spans = stored.flatMap(spansOf);
      for (const { slot = 0 } of spans) this.#lastSlot = Math.max(this.#lastSlot, slot);
      this.#waste.blocksSaved(spans, []);
      for (const generation of v.parse(v.optional(Header), header)?.unscrubbed ?? [])
        this.#waste.unscrubbed.add(generation);
      this.#disk = { kv, ledger };
      this.error = undefined;
      // The outbox belongs to whoever writes the store. A second sender would send what the user has dropped.
      restore(this.#readOnly ? stored.filter(({ kind }) => kind !== "prompt") : stored);
      for (const copy of recovered) this.changed(copy);
      this.#schedule();
    } catch (error) {
      this.error = AfterseqError.from(error, "storage");
      await kv?.close();
      throw this.error;
    }
  }

  changed(entry: Entry): void {
    if (!this.#location || this.#readOnly) return;
    this.#dirty.set(entry.key, entry);
    this.#schedule();
  }

  /** Says that `entry` is as the store has it. */
  unchanged(entry: Entry): void {
    this.#dirty.delete(entry.key);
  }

  /** Counts blocks that a copy has taken in. */
  took(bytes: number): void {
    this.#unsavedBytes += bytes;
  }

  /** What fetching in the background is to wait for, if it has outrun the disk. A store that fails holds nothing up. */
  get backlog(): Promise<void> | undefined {
    if (this.#unsavedBytes < backlogBytes || !this.durable || this.error) return undefined;
    this.#clearing ??= this.save()
      .catch(() => {
        this.#unsavedBytes = 0;
      })
      .finally(() => {
        this.#clearing = undefined;
      });
    return this.#clearing;
  }

  /** Frees blocks, in the same batch as the entry that no longer refers to them. */
  readonly release = (spans: readonly Span[]): void => {
    if (this.#readOnly) return;
    for (const span of spans) if (span.slot !== undefined) this.#released.push(span);
  };

  /** Has the next save take what was released off the disk, and with it all that `generation` ever had there. */
  scrub(generation?: string): void {
    this.#scrub = true;
    if (generation !== undefined && this.durable) this.#waste.unscrubbed.add(generation);
  }

  async read(spans: readonly Span[]): Promise<Block[]> {
    // Taken now, because a save may let go of them while the others are read.
    const held = spans.map(({ block }) => block);
    const keys = spans.filter((_, i) => !held[i]).map(blockKey);
    const values = (keys.length > 0 ? await this.#patiently(this.#open().kv.get(keys)) : []).values();
    return spans.map((span, i) => {
      const block = held[i] ?? blockOf(span, values.next().value);
      if (!block) throw new DamagedSpan(span);
      return block;
    });
  }

  /** Resolves once everything so far is on disk. */
  async save(): Promise<void> {
    if (this.#location && !this.#readOnly) await this.#patiently(this.#saver.add(() => this.#save()));
  }

  /** Checks the store's files and both twins of its entries, deletes orphaned blocks, and says what was lost. */
  async audit(): Promise<string[]> {
    if (!this.durable) return [];
    const faults: string[] = [];
    await this.#saver
      .add(async () => {
        const disk = this.#open();
        await disk.kv.inspect();
        await this.#save();
        const { ledger, entries, proven } = await Ledger.load(disk.kv, identity, true);
        // What the next open will find is then left as it is, for that open to recover.
        if (!proven) throw new Error("Part of its list is lost. Restart afterseq to recover what is left.");
        disk.ledger = ledger;
        const stored = [...parseEntries(entries, new Set()).values()];
        await deleteOrphans(disk.kv, stored);
        await this.#save();
      })
      .catch((error) => faults.push(`The store of copies could not be checked. ${messageOf(error)}`));
    return [...faults, ...((await this.#disk?.kv.damageNotes()) ?? [])];
  }

  /** How many bytes of blocks keep the store within `diskBytes`. */
  roomWithin(diskBytes: number): number {
    return this.#location?.compact ? this.#waste.roomWithin(diskBytes) : diskBytes;
  }

  /** Whether `save` makes anything last. */
  get durable(): boolean {
    return this.#location !== undefined && !this.#readOnly;
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#cancelSave?.();
    if (!this.#disk) return;
    // A copy that cannot be saved costs a refetch.
    await this.save().catch(() => {});
    await this.#patiently(this.#disk.kv.close()).catch(() => {});
  }

  #open(): { kv: KeyValue; ledger: Ledger } {
    if (!this.#disk) throw this.error;
    return this.#disk;
  }

  /** Entries are lost in both twins, and the blocks that they referred to are left. */
  async #recover(kv: KeyValue, stored: readonly Stored[]): Promise<RescuedCopy[]> {
    if (!this.#rescues) return deleteOrphans(kv, stored).then(() => []);
    return rescueOrphans(kv, stored, this, this.#runtime.now());
  }

  get #saveDue(): boolean {
    if (!this.#disk || this.#readOnly) return false;
    const changes = this.#dirty.size + this.#released.length + this.#waste.unscrubbed.size;
    return changes > 0 || this.#disk.ledger.needsWrite || this.#disk.kv.failure !== undefined;
  }

  async #patiently<T>(work: Promise<T>): Promise<T> {
    if (this.#location?.dependable) return work;
    const result = await within(
      this.#runtime,
      patienceMs,
      work.then((value) => ({ value })),
    );
    if (!result) throw new AfterseqError("storage", `The store at ${this.#location?.name} does not answer.`);
    return result.value;
  }

  #schedule(): void {
    if (this.#cancelSave || this.#closed || !this.#saveDue || this.#saver.size > 0) return;
    this.#cancelSave = this.#runtime.after(this.#delayMs, () => {
      this.#cancelSave = undefined;
      // A failure is kept in `error`, and tried again.
      this.#saver.add(() => this.#save()).catch(() => {});
    });
  }

  async #save(): Promise<void> {
    const { kv, ledger } = this.#open();
    if (!this.#saveDue) return;
    try {
      await kv.reopen();
      await Promise.all([...this.#dirty.values()].map((entry) => entry.compact?.()));
      const scrubbed = await this.#writeDirty(ledger);
      this.error = undefined;
      await this.#waste.reclaim(kv, ledger, scrubbed);
    } catch (error) {
      this.error = AfterseqError.from(error, "storage");
      this.#delayMs = retryDelayMs;
      throw this.error;
    } finally {
      this.#schedule();
    }
  }

  /** Resolves with the generations that are then due to be scrubbed. */
  async #writeDirty(ledger: Ledger): Promise<string[]> {
    const [dirty, released] = [this.#dirty, this.#released];
    this.#dirty = new Map();
    this.#released = [];
    this.#unsavedBytes = 0;
    if (this.#scrub) for (const { start } of released) this.#waste.unscrubbed.add(start.generation);
    this.#scrub = false;
    const writes = released.map((span): Write => ({ type: "del", key: blockKey(span) }));
    const changes = new Map<string, Uint8Array | null>();
    const written: Span[] = [];
    let indexBytes = 0;
    for (const entry of dirty.values()) {
      for (const span of entry.spans ?? []) {
        if (!span.block) continue;
        span.slot ??= ++this.#lastSlot;
        writes.push({ type: "put", key: blockKey(span), value: span.block.bytes });
        written.push(span);
      }
      const stored = entry.stored();
      const value = stored && toJson(stored);
      indexBytes += value?.length ?? 0;
      changes.set(entry.key, value);
      this.#waste.entrySaved(entry.key, stored, value?.length);
    }
    const unscrubbed = [...this.#waste.unscrubbed];
    try {
      await ledger.write({ unscrubbed }, changes, writes);
    } catch (error) {
      this.#dirty = new Map([...dirty, ...this.#dirty]);
      this.#released = [...released, ...this.#released];
      throw error;
    }
    for (const span of written) span.block = undefined;
    this.#waste.blocksSaved(written, released);
    this.#delayMs = Math.max(saveDelayMs, Math.min(indexBytes / indexBytesPerMs, 2000));
    return unscrubbed;
  }
}
