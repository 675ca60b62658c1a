import PQueue from "p-queue";
import { AfterseqError, messageOf } from "#core";
import { type Stored, unwrap, wrap } from "./envelope.ts";
import { under } from "./keys.ts";
import { type CommitLog, failureCause, failureCode, type Location, type Range, type Write } from "./level-store.ts";

const encodings = { keyEncoding: "utf8", valueEncoding: "view" } as const;
const scanOptions = { ...encodings, highWaterMarkBytes: 128 * 1024 };
/** Sorts after every key, so compacting it only moves LevelDB's log into a table. */
const nothing = "~~";
/** How often one read goes on after the store was reopened under it. */
const readTries = 4;

/**
 * A level store without its ways of losing data in silence.
 *
 * 1. LevelDB can return wrong bytes with no error. Here each value carries a checksum of itself and its key.
 * 2. After one failed write, LevelDB accepts later ones and loses them at the next open. Here writes go one at a time,
 *    and after a failure all are refused until `reopen`. Reads go on meanwhile.
 * 3. LevelDB leaves a full log unsynced when it starts the next. Here every write is synced.
 * 4. A table that LevelDB cannot read fails every read that passes it. Here it is repaired, and the read goes on.
 * 5. LevelDB's notes on its own work grow for as long as it is open. Here it is reopened now and then.
 */
export class KeyValue {
  /** Why writes are refused. The write that failed may or may not be there after `reopen`. */
  failure: AfterseqError | undefined;
  readonly #location: Location;
  readonly #writer = new PQueue({ concurrency: 1 });
  /** Each settles when its read ends. Until then, LevelDB keeps everything that the read could see. */
  readonly #reads = new Set<Promise<unknown>>();
  /** Notes of damage that the location could not keep. */
  readonly #notes = new Set<string>();
  #reopening: Promise<void> | undefined;
  #reopenCount = 0;
  #unflushed = false;
  #closed = false;

  private constructor(location: Location) {
    this.#location = location;
  }

  static async open(location: Location): Promise<KeyValue> {
    const store = new KeyValue(location);
    try {
      await location.db.open();
    } catch (error) {
      await location.release?.();
      throw store.#explain(error);
    }
    return store;
  }

  get name(): string {
    return this.#location.name;
  }

  /** The location's log. It shares the disk, so a failure of either stops both until `reopen`. */
  get log(): CommitLog {
    const { log } = this.#location;
    if (!log) throw new AfterseqError("unsupported", `${this.name} cannot hold a journal.`);
    const fail = (error: unknown): never => {
      this.failure = this.#explain(error, "storage");
      throw this.failure;
    };
    return {
      get bytes() {
        return log.bytes;
      },
      read: (afterNumber) => log.read(afterNumber).catch(fail),
      append: (number, data) => (this.failure ? Promise.reject(this.failure) : log.append(number, data).catch(fail)),
      rewind: () => log.rewind(),
      erase: () => log.erase().catch(fail),
    };
  }

  async get(keys: string[]): Promise<(Stored | undefined)[]> {
    if (keys.length === 0) return [];
    for (let tries = 1; ; tries++) {
      const attempt = await this.#settled();
      const ended = this.#reading();
      try {
        const values = await this.#location.db.getMany(keys, encodings);
        return keys.map((key, i) => (values[i] === undefined ? undefined : unwrap(key, values[i])));
      } catch (error) {
        await this.#recover(error, attempt, tries);
      } finally {
        ended();
      }
    }
  }

  /** The entries of a range as they were when the scan began, or from where the store was reopened, as they were then. */
  async *scan(range: Range): AsyncGenerator<[key: string, value: Stored]> {
    let last: string | undefined;
    for (let tries = 1; ; tries++) {
      const attempt = await this.#settled();
      const ended = this.#reading();
      try {
        const iterator = this.#location.db.iterator({ ...remainder(range, last), ...scanOptions });
        try {
          // Most scans want an entry or two.
          for (let size = 2; ; size = Math.min(size * 4, 1024)) {
            const entries = await iterator.nextv(size);
            if (entries.length === 0) return;
            for (const [key, bytes] of entries) {
              const value = unwrap(String(key), bytes);
              // A damaged key is no place to go on from.
              if (value !== "damaged") last = String(key);
              yield [String(key), value];
            }
          }
        } finally {
          await iterator.close();
        }
      } catch (error) {
        await this.#recover(error, attempt, tries);
      } finally {
        ended();
      }
    }
  }

  /** All the writes or none, on disk when this resolves. */
  write(writes: readonly Write[]): Promise<void> {
    const wrapped = writes.map((write) =>
      write.type === "put" ? { ...write, value: wrap(write.key, write.value) } : write,
    );
    return this.#writer.add(async () => {
      if (this.failure) throw this.failure;
      try {
        this.#unflushed = true;
        await this.#location.db.batch(wrapped, { ...encodings, sync: true });
      } catch (error) {
        if (failureCode(error) === "LEVEL_CORRUPTION") this.#location.suspect?.();
        this.failure = this.#explain(error, "storage");
        throw this.failure;
      }
    });
  }

  /** Takes writes again after a failure. While there is no room it fails, and leaves the store open for reads. */
  reopen(): Promise<void> {
    return this.#writer.add(async () => {
      if (!this.failure) return;
      await this.#restart();
      this.failure = undefined;
    });
  }

  /** Moves LevelDB's log into a table. A bad byte costs a whole write in the log, and one entry in a table. */
  async flush(): Promise<void> {
    if (!this.#unflushed || this.failure) return;
    this.#unflushed = false;
    await this.#compact(nothing, nothing);
    if (this.#closed || !(await this.#location.isOvergrown?.())) return;
    // Without room to reopen, it stays as it is. Any other failure is kept in `failure`.
    await this.#writer.add(() => this.#restart()).catch(() => {});
  }

  /** Takes what was deleted or overwritten under these prefixes off the disk, and not only out of sight. */
  async scrub(prefixes: readonly string[]): Promise<void> {
    if (!this.#location.compact) return;
    await Promise.all(this.#reads);
    await this.flush();
    for (const { gte, lt } of merged(prefixes).map(under)) {
      // LevelDB rewrites its lowest table only to merge something into it. These two span the range, and are no keys.
      await this.write([gte, lt].map((key) => ({ type: "del", key })));
      await this.#compact(gte, lt);
    }
    // The old files go at the first compaction after their last reader. Writing also shows whether compacting failed.
    await Promise.all(this.#reads);
    await this.write([{ type: "del", key: nothing }]);
    await this.flush();
  }

  /** Checks every file, and repairs the store if any is damaged. Says whether it did. */
  async inspect(): Promise<boolean> {
    const attempt = await this.#settled();
    if ((await this.#location.isIntact?.()) !== false) return false;
    await this.#repair(attempt);
    return true;
  }

  /** Keeps word of damage that leaves no other trace. */
  async noteDamage(message: string): Promise<void> {
    this.#notes.add(message);
    await this.#location.noteDamage?.(message).then(
      () => this.#notes.delete(message),
      () => {},
    );
  }

  /** Each note, with what to do about it. */
  async damageNotes(): Promise<string[]> {
    const advice = `Delete ${this.#location.damageFile} to stop this report.`;
    const kept = (await this.#location.damageNotes?.()) ?? [];
    return [...kept.map((note) => `${note} ${advice}`), ...this.#notes];
  }

  async close(): Promise<void> {
    if (this.#closed) return;
    this.#closed = true;
    await this.#writer.onIdle();
    try {
      // If this fails, the log still has everything.
      await this.flush().catch(() => {});
      await this.#location.db.close();
    } finally {
      await this.#location.release?.();
    }
  }

  async #compact(from: string, to: string): Promise<void> {
    await this.#settled();
    await this.#location.compact?.(from, to).catch((error) => Promise.reject(this.#explain(error)));
  }

  #reading(): () => void {
    let end: () => void;
    const read = new Promise<void>((resolve) => {
      end = resolve;
    });
    this.#reads.add(read);
    return () => {
      this.#reads.delete(read);
      end();
    };
  }

  /** Resolves if a failed read is worth trying again. */
  async #recover(error: unknown, attempt: number, tries: number): Promise<void> {
    if (this.#closed || tries === readTries) throw this.#explain(error);
    if (attempt !== this.#reopenCount) return;
    // A length that is out of bounds comes as an I/O error.
    const unreadable = ["LEVEL_CORRUPTION", "LEVEL_IO_ERROR"].some((code) => code === failureCode(error));
    if (!unreadable || !this.#location.suspect || tries > 2) throw this.#explain(error);
    await this.#repair(attempt);
  }

  #repair(attempt: number): Promise<void> {
    return this.#writer.add(async () => {
      if (attempt !== this.#reopenCount) return;
      this.#location.suspect?.();
      await this.#restart();
    });
  }

  async #restart(): Promise<void> {
    const { db } = this.#location;
    try {
      if (this.#closed) throw this.#explain(undefined);
      await this.#location.checkRoom?.();
      this.#reopenCount += 1;
      const reopening = db.close().then(() => db.open());
      this.#reopening = reopening.catch((error) => {
        this.failure ??= this.#explain(error, "storage");
      });
      await reopening;
    } catch (error) {
      throw this.#explain(error, "storage");
    } finally {
      this.#reopening = undefined;
    }
  }

  async #settled(): Promise<number> {
    while (this.#reopening) await this.#reopening;
    return this.#reopenCount;
  }

  #explain(error: unknown, forced?: "storage"): AfterseqError {
    if (error instanceof AfterseqError) return error;
    const [cause, code] = [failureCause(error), failureCode(error)];
    const { name } = this.#location;
    if (this.#closed) return new AfterseqError("closed", `The store at ${name} is closed.`, { cause });
    if (code === "LEVEL_LOCKED") return new AfterseqError("locked", `Another process has ${name} open.`, { cause });
    if (code === "LEVEL_CORRUPTION" && !forced) {
      return new AfterseqError("damaged", `The store at ${name} is damaged: ${messageOf(cause)}`, { cause });
    }
    return new AfterseqError("storage", `The store at ${name} failed: ${messageOf(cause)}`, { cause });
  }
}

/**
 * Past a few prefixes with one first part, rewriting whole slices of that is less work than rewriting around each. Not
 * all of it at once: LevelDB can make that one step, and keeps the old tables until the step is done.
 */
function merged(prefixes: readonly string[]): string[] {
  const groups = new Map<string, string[]>();
  for (const prefix of prefixes) {
    const first = prefix.slice(0, prefix.indexOf("/") + 1);
    if (!groups.get(first)?.push(prefix)) groups.set(first, [prefix]);
  }
  return [...groups].flatMap(([first, group]) =>
    group.length > 8 ? [...new Set(group.map((prefix) => prefix.slice(0, first.length + 2)))] : group,
  );
}

/** What is left of a range once a scan has given `last`. */
function remainder(range: Range, last: string | undefined): Range {
  if (last === undefined) return range;
  const { gt, gte, lt, lte, ...rest } = range;
  const lower = gte === undefined ? gt !== undefined && { gt } : { gte };
  const upper = lte === undefined ? lt !== undefined && { lt } : { lte };
  return range.reverse ? { ...rest, ...lower, lt: last } : { ...rest, ...upper, gt: last };
}
