// The insights store. All of it is derived, and none of it is chat text.
//
//   format                   absent while a rebuild is under way
//   archive                  how far the archive of a shared journal has been read
//   chat/KEY                 how far a chat has been read, and its rollup
//   segment/KEY/INDEX        a search filter
//   log/KEY/FIRST-LAST       a chat's turns and usage reports
//   call/ID                  the chats that hold one model call

import { createHash } from "node:crypto";
import { type Cursor, fromUtf8, type Row, startOf } from "#core";
import { KeyValue, type Location, numberKey, putJson, type Stored, under, type Write } from "#store";
import type { SegmentStart } from "./search/segment.ts";
import { type Bucket, Rollup } from "./usage/rollup.ts";

const formatVersion = 1;
/** Every write is synced, so changes are gathered up to about this much. */
const batchBytes = 2 * 1024 * 1024;
const entryBytes = 500;

/** The part of a chat that has filters: from `afterSeq` to the chat's `end`. */
export interface Index {
  afterSeq: number;
  firstSegment: number;
  open: SegmentStart;
  /** Whether a stub stood in for an event. */
  stubbed: boolean;
}

/** One generation of a session at one address. */
export interface Chat {
  readonly key: string;
  readonly address: string;
  readonly createdAt: number;
  agent: string | null;
  /** How far it has been read. */
  end: Cursor;
  /** Its log has every record up to here. */
  wholeSeq: number;
  /** The earliest record that was ever read. */
  firstSeq: number;
  readAt: number;
  /** Deleted, or moved away. Only its usage remains. */
  gone: boolean;
  index: Index | null;
  buckets: Rollup;
}

/** Something in the store fails its checksum or is missing. A rebuild mends it. */
export class StoreDamage extends Error {}

export const segmentsOf = ({ key }: Chat): string => `segment/${key}/`;
export const segmentKey = (chat: Chat, index: number): string => segmentsOf(chat) + numberKey(index);

type Identity = Pick<Row, "address" | "generation" | "createdAt" | "agent">;

export function chatKey({ address, generation }: Identity): string {
  return createHash("sha256").update(`${generation} ${address}`).digest("hex").slice(0, 20);
}

/** The store, and the chats in it. They are changed in memory and then saved: after a failed flush, open it anew. */
export class Catalog {
  /** By key. */
  readonly chats = new Map<string, Chat>();
  /** Those that are not gone, by address. */
  readonly present = new Map<string, Chat>();
  /** Whether it has to be rebuilt before it is used. */
  broken = false;
  archiveEnd: Cursor | undefined;
  readonly store: KeyValue;
  #format = "";
  #pending = new Map<string, Write>();
  #pendingBytes = 0;
  readonly #changed = new Set<Chat>();
  #flushing: Promise<void> = Promise.resolve();

  private constructor(store: KeyValue) {
    this.store = store;
  }

  static async open(location: Location): Promise<Catalog> {
    const catalog = new Catalog(await KeyValue.open(location));
    try {
      await catalog.#load();
      return catalog;
    } catch (error) {
      await catalog.store.close();
      throw error;
    }
  }

  async #load(): Promise<void> {
    // A repair may have dropped entries without a trace, except for its note.
    this.#format = JSON.stringify([formatVersion, await this.store.damageNotes()]);
    const [format, archiveEnd] = await this.store.get(["format", "archive"]);
    if (archiveEnd instanceof Uint8Array) this.archiveEnd = decode(archiveEnd);
    this.broken = !(format instanceof Uint8Array) || decode(format) !== this.#format;
    for await (const [key, value] of this.store.scan(under("chat/"))) {
      if (value === "damaged") {
        await this.markBroken(true);
        await this.save([], [{ type: "del", key }]);
        continue;
      }
      const stored = decode<Omit<Chat, "buckets"> & { buckets: [string, Bucket][] }>(value);
      const chat = { ...stored, buckets: new Rollup(stored.buckets) };
      this.chats.set(chat.key, chat);
      if (!chat.gone) this.present.set(chat.address, chat);
    }
  }

  /** A chat, which is taken to be gone if it is new here. */
  recall(identity: Identity): Chat {
    const { address, generation, createdAt, agent } = identity;
    const key = chatKey(identity);
    const unread = {
      end: startOf(generation),
      wholeSeq: 0,
      firstSeq: 0,
      readAt: 0,
      index: null,
      buckets: new Rollup(),
    };
    const chat = this.chats.get(key) ?? { key, address, createdAt, agent, gone: true, ...unread };
    this.chats.set(key, chat);
    return chat;
  }

  /** The chat for a row. One that was gone may be back, after a restore or a move. */
  admit(row: Row): Chat {
    const chat = this.recall(row);
    chat.gone = false;
    this.present.set(row.address, chat);
    return chat;
  }

  async retire(chat: Chat): Promise<void> {
    chat.gone = true;
    this.present.delete(chat.address);
    await this.save([chat]);
  }

  async remove(chat: Chat): Promise<void> {
    this.chats.delete(chat.key);
    this.#changed.delete(chat);
    this.present.delete(chat.address);
    await this.save([], [{ type: "del", key: `chat/${chat.key}` }]);
  }

  /** Reads see these changes at once. They reach the disk together, and in order with others, by the next `flush`. */
  async save(chats: Iterable<Chat>, writes: readonly Write[] = []): Promise<void> {
    for (const chat of chats) this.#changed.add(chat);
    for (const write of writes) {
      this.#pending.set(write.key, write);
      this.#pendingBytes += entryBytes + (write.type === "put" ? write.value.length : 0);
    }
    if (this.#pendingBytes >= batchBytes) await this.flush();
  }

  flush(): Promise<void> {
    const writes = [...this.#pending.values()];
    for (const chat of this.#changed) writes.push(putJson(`chat/${chat.key}`, chat));
    this.#pending = new Map();
    this.#pendingBytes = 0;
    this.#changed.clear();
    if (writes.length > 0) this.#flushing = this.store.write(writes);
    return this.#flushing;
  }

  setArchiveEnd(end: Cursor | undefined): Promise<void> {
    this.archiveEnd = end;
    return this.save([], [end ? putJson("archive", end) : { type: "del", key: "archive" }]);
  }

  markBroken(broken: boolean): Promise<void> {
    this.broken = broken;
    return this.save([], [broken ? { type: "del", key: "format" } : putJson("format", this.#format)]);
  }

  async get(keys: string[]): Promise<(Uint8Array | undefined)[]> {
    const pending = keys.map((key) => this.#pending.get(key));
    await this.#flushing;
    const stored = (await this.store.get(keys.filter((_, i) => !pending[i]))).values();
    return pending.map((write) => {
      if (write) return write.type === "put" ? write.value : undefined;
      const { value } = stored.next();
      if (value === "damaged") throw new StoreDamage("An entry of the insights store fails its checksum.");
      return value;
    });
  }

  async *scan(prefix: string): AsyncGenerator<[key: string, value: Stored]> {
    await ([...this.#pending.keys()].some((key) => key.startsWith(prefix)) ? this.flush() : this.#flushing);
    yield* this.store.scan(under(prefix));
  }

  async clear(prefix: string): Promise<void> {
    for await (const [key] of this.scan(prefix)) await this.save([], [{ type: "del", key }]);
  }
}

/** What `putJson` stored. Its checksum vouches for its shape. */
export function decode<T>(value: Uint8Array): T {
  return JSON.parse(fromUtf8(value));
}
