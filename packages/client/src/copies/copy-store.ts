import PQueue from "p-queue";
import * as v from "valibot";
import {
  AfterseqError,
  type Block,
  type Cancel,
  fromUtf8,
  hasCode,
  parseBlock,
  type Runtime,
  sameCursor,
  within,
} from "#core";
import { KeyValue, type Location, numberKey, putJson, under, type Write } from "#store";
import type { Span } from "./copy.ts";
import { formatVersion, Stored } from "./stored.ts";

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

const entries = "entry/";
const blocks = "block/";
const blockKey = (slot: number): string => blocks + numberKey(slot);

const saveDelayMs = 100;
const retryDelayMs = 1000;
/** Big indexes are saved less often, so that rewriting them takes no more than this. */
const indexBytesPerMs = 2000;
/** A store that may hang is given this long for a read or a save. */
const patienceMs = 2000;
const compactAfterBytes = 32 * 1024 * 1024;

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
  #kv: KeyValue | undefined;
  #dirty = new Map<string, Entry>();
  #released: Span[] = [];
  #releasedBytes = 0;
  #scrub = false;
  #lastSlot = 0;
  #delayMs = saveDelayMs;
  #cancelSave: Cancel | undefined;
  #closed = false;

  constructor(location: Location | undefined, runtime: Runtime, readOnly: boolean) {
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
      const stored = await readEntries(kv);
      if (this.#closed) return await kv.close();
      for (const entry of stored) {
        for (const span of ("spans" in entry && entry.spans?.list) || [])
          this.#lastSlot = Math.max(this.#lastSlot, span[6]);
      }
      this.#kv = kv;
      this.error = undefined;
      // The outbox belongs to whoever writes the store. A second sender would send what the user has dropped.
      restore(this.#readOnly ? stored.filter(({ kind }) => kind !== "prompt") : stored);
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

  /** Frees blocks, in the same batch as the entry that no longer refers to them. */
  readonly release = (spans: readonly Span[]): void => {
    if (this.#readOnly) return;
    for (const span of spans) if (span.slot !== undefined) this.#released.push(span);
  };

  /** Has the next save take what was released off the disk, and not only out of sight. */
  scrub(): void {
    this.#scrub = true;
  }

  async read(spans: readonly Span[]): Promise<Block[]> {
    // Taken now, because a save may let go of them while the others are read.
    const held = spans.map(({ block }) => block);
    const keys = spans.filter((_, i) => !held[i]).map(({ slot = 0 }) => blockKey(slot));
    const values = (keys.length > 0 ? await this.#patiently(this.#open().get(keys)) : []).values();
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

  /** Whether `save` makes anything last. */
  get durable(): boolean {
    return this.#location !== undefined && !this.#readOnly;
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#cancelSave?.();
    if (!this.#kv) return;
    // A copy that cannot be saved costs a refetch.
    await this.save().catch(() => {});
    await this.#patiently(this.#kv.close()).catch(() => {});
  }

  #open(): KeyValue {
    if (!this.#kv) throw this.error;
    return this.#kv;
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
    if (this.#cancelSave || this.#closed || !this.#kv || this.#dirty.size === 0 || this.#saver.size > 0) return;
    this.#cancelSave = this.#runtime.after(this.#delayMs, () => {
      this.#cancelSave = undefined;
      // A failure is kept in `error`, and tried again.
      this.#saver.add(() => this.#save()).catch(() => {});
    });
  }

  async #save(): Promise<void> {
    const kv = this.#open();
    if (this.#dirty.size === 0 && this.#released.length === 0) return;
    try {
      await kv.reopen();
      await Promise.all([...this.#dirty.values()].map((entry) => entry.compact?.()));
      await this.#writeDirty(kv);
      this.error = undefined;
      if (this.#scrub || this.#releasedBytes >= compactAfterBytes) await this.#compact(kv);
    } catch (error) {
      this.error = AfterseqError.from(error, "storage");
      this.#delayMs = retryDelayMs;
      throw this.error;
    } finally {
      this.#schedule();
    }
  }

  async #writeDirty(kv: KeyValue): Promise<void> {
    const [dirty, released] = [this.#dirty, this.#released];
    this.#dirty = new Map();
    this.#released = [];
    const writes: Write[] = [putJson("format", formatVersion)];
    for (const { slot = 0 } of released) writes.push({ type: "del", key: blockKey(slot) });
    const written: Span[] = [];
    let indexBytes = 0;
    for (const entry of dirty.values()) {
      for (const span of entry.spans ?? []) {
        if (!span.block) continue;
        span.slot ??= ++this.#lastSlot;
        writes.push({ type: "put", key: blockKey(span.slot), value: span.block.bytes });
        written.push(span);
      }
      const stored = entry.stored();
      const write: Write = stored ? putJson(entries + entry.key, stored) : { type: "del", key: entries + entry.key };
      indexBytes += write.type === "put" ? write.value.length : 0;
      writes.push(write);
    }
    try {
      await kv.write(writes, { sync: true });
    } catch (error) {
      this.#dirty = new Map([...dirty, ...this.#dirty]);
      this.#released = [...released, ...this.#released];
      throw error;
    }
    for (const span of written) span.block = undefined;
    for (const { bytes } of released) this.#releasedBytes += bytes;
    this.#delayMs = Math.max(saveDelayMs, Math.min(indexBytes / indexBytesPerMs, 2000));
  }

  async #compact(kv: KeyValue): Promise<void> {
    this.#scrub = false;
    this.#releasedBytes = 0;
    await kv.compact(blocks);
    await kv.compact(entries);
  }
}

function blockOf(span: Span, value: Uint8Array | "damaged" | undefined): Block | undefined {
  try {
    const block = value instanceof Uint8Array ? parseBlock(span.start.generation, value) : undefined;
    return block && sameCursor(block.start, span.start) && sameCursor(block.end, span.end) ? block : undefined;
  } catch (error) {
    if (hasCode(error, "damaged")) return undefined;
    throw error;
  }
}

async function readEntries(kv: KeyValue): Promise<Stored[]> {
  const [format] = await kv.get(["format"]);
  if (format instanceof Uint8Array && fromUtf8(format) !== String(formatVersion)) {
    throw new AfterseqError(
      "incompatible",
      `The copies at ${kv.name} have format ${fromUtf8(format)}. Upgrade afterseq to open them.`,
    );
  }
  const stored: Stored[] = [];
  for await (const [, value] of kv.scan(under(entries))) {
    // A damaged entry is a copy that has to be fetched again.
    if (value !== "damaged") stored.push(v.parse(Stored, JSON.parse(fromUtf8(value))));
  }
  return stored;
}
