import PQueue from "p-queue";
import { AfterseqError, messageOf, toUtf8 } from "#core";
import { crc32 } from "#zlib";
import type { Location, Range, Write } from "./level-store.ts";

/** A value, or word that it fails its checksum. */
export type Stored = Uint8Array | "damaged";

const encodings = { keyEncoding: "utf8", valueEncoding: "view" } as const;
const scanOptions = { ...encodings, highWaterMarkBytes: 128 * 1024 };

/**
 * A level store without its two ways of losing data in silence.
 *
 * 1. LevelDB can return wrong bytes with no error. Here each value carries a checksum of itself and its key.
 * 2. After one failed write, LevelDB accepts later ones and loses them at the next open. Here writes go one at a time,
 *    and after a failure all are refused until `reopen`. Reads go on meanwhile.
 */
export class KeyValue {
  /** Why writes are refused. The write that failed may or may not be there after `reopen`. */
  failure: AfterseqError | undefined;
  readonly #location: Location;
  readonly #writer = new PQueue({ concurrency: 1 });
  #reopening: Promise<void> | undefined;
  #reopenCount = 0;
  #closed = false;

  private constructor(location: Location) {
    this.#location = location;
  }

  static async open(location: Location): Promise<KeyValue> {
    const store = new KeyValue(location);
    try {
      await location.db.open();
    } catch (error) {
      location.release?.();
      throw store.#explain(error);
    }
    return store;
  }

  get name(): string {
    return this.#location.name;
  }

  async get(keys: string[]): Promise<(Stored | undefined)[]> {
    if (keys.length === 0) return [];
    for (;;) {
      const attempt = await this.#settled();
      try {
        const values = await this.#location.db.getMany(keys, encodings);
        return keys.map((key, i) => (values[i] === undefined ? undefined : unwrap(key, values[i])));
      } catch (error) {
        if (attempt === this.#reopenCount) throw this.#explain(error);
      }
    }
  }

  /** The entries of a range, as they were when the scan began. */
  async *scan(range: Range): AsyncGenerator<[key: string, value: Stored]> {
    await this.#settled();
    try {
      const iterator = this.#location.db.iterator({ ...range, ...scanOptions });
      try {
        // Most scans want an entry or two.
        for (let size = 2; ; size = Math.min(size * 4, 1024)) {
          const entries = await iterator.nextv(size);
          if (entries.length === 0) return;
          for (const [key, value] of entries) yield [String(key), unwrap(String(key), value)];
        }
      } finally {
        await iterator.close();
      }
    } catch (error) {
      throw this.#explain(error);
    }
  }

  /** All the writes or none. With `sync`, they and all before them are on disk when this resolves. */
  write(writes: readonly Write[], { sync }: { sync: boolean }): Promise<void> {
    const wrapped = writes.map((write) =>
      write.type === "put" ? { ...write, value: wrap(write.key, write.value) } : write,
    );
    return this.#writer.add(async () => {
      if (this.failure) throw this.failure;
      try {
        await this.#location.db.batch(wrapped, { ...encodings, sync });
      } catch (error) {
        this.failure = this.#explain(error, "storage");
        throw this.failure;
      }
    });
  }

  /** Takes writes again after a failure. While there is no room it fails, and leaves the store open for reads. */
  reopen(): Promise<void> {
    return this.#writer.add(async () => {
      const { db, checkRoom } = this.#location;
      if (!this.failure) return;
      try {
        if (this.#closed) throw this.failure;
        await checkRoom?.();
        this.#reopenCount += 1;
        const reopening = db.close().then(() => db.open());
        this.#reopening = reopening.catch(() => {});
        await reopening;
        this.failure = undefined;
      } catch (error) {
        throw this.#explain(error, "storage");
      } finally {
        this.#reopening = undefined;
      }
    });
  }

  /** Rewrites the keys under `prefix`, so that what was deleted there leaves the disk. */
  async compact(prefix: string): Promise<void> {
    await this.#settled();
    const { gte, lt } = under(prefix);
    await this.#location.compact?.(gte, lt).catch((error) => Promise.reject(this.#explain(error)));
  }

  async close(): Promise<void> {
    if (this.#closed) return;
    this.#closed = true;
    await this.#writer.onIdle();
    try {
      await this.#location.db.close();
    } finally {
      this.#location.release?.();
    }
  }

  async #settled(): Promise<number> {
    while (this.#reopening) await this.#reopening;
    return this.#reopenCount;
  }

  #explain(error: unknown, forced?: "storage"): AfterseqError {
    if (error instanceof AfterseqError) return error;
    const cause = error instanceof Error && error.cause instanceof Error ? error.cause : error;
    const code = cause instanceof Error && "code" in cause ? cause.code : undefined;
    const { name } = this.#location;
    if (this.#closed) return new AfterseqError("closed", `The store at ${name} is closed.`, { cause });
    if (code === "LEVEL_LOCKED") return new AfterseqError("locked", `Another process has ${name} open.`, { cause });
    if (code === "LEVEL_CORRUPTION" && !forced) {
      return new AfterseqError("damaged", `The store at ${name} is damaged: ${messageOf(cause)}`, { cause });
    }
    return new AfterseqError("storage", `The store at ${name} failed: ${messageOf(cause)}`, { cause });
  }
}

/** The keys that start with `prefix`, which ends in a slash. */
export function under(prefix: string): { gte: string; lt: string } {
  return { gte: prefix, lt: `${prefix.slice(0, -1)}0` };
}

/** A number as part of a key, so that keys sort as the numbers do. */
export function numberKey(value: number): string {
  return value.toString(16).padStart(14, "0");
}

export function putJson(key: string, value: unknown): Write {
  return { type: "put", key, value: toUtf8(JSON.stringify(value)) };
}

/** Always a buffer of its own: IndexedDB would store all of a shared one. */
function wrap(key: string, value: Uint8Array): Uint8Array {
  const bytes = new Uint8Array(4 + value.length);
  new DataView(bytes.buffer).setUint32(0, crc32(value, crc32(toUtf8(key))));
  bytes.set(value, 4);
  return bytes;
}

function unwrap(key: string, bytes: unknown): Stored {
  if (!(bytes instanceof Uint8Array) || bytes.length < 4) return "damaged";
  const value = bytes.subarray(4);
  const intact = new DataView(bytes.buffer, bytes.byteOffset).getUint32(0) === crc32(value, crc32(toUtf8(key)));
  return intact ? value : "damaged";
}
