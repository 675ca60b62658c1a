import { existsSync } from "node:fs";
import { appendFile, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Level } from "level";
import { failureCode, type LevelStore, type Location } from "../level-store.ts";
import { CommitFile } from "./commit-file.ts";
import { Repair, repairMarker, sizeOf } from "./repair.ts";

export interface FolderTuning {
  /** How much of the newest tables is checked at every open. A bound, so that opening does not grow with history. */
  checkBytes: number;
}

const levelOptions = {
  writeBufferSize: 4 * 1024 * 1024,
  // Each entry stands alone, so a bad byte costs one entry. Blocks come to the store compressed already.
  compression: false,
  blockRestartInterval: 1,
  // LevelDB maps each open table into memory. These are the fewest and the smallest that it allows.
  maxOpenFiles: 74,
  maxFileSize: 1024 * 1024,
};

/** What opening needs when the log is empty. It is kept in hand, so that a store opens for reading on a full disk. */
const reserveBytes = 128 * 1024;

/** LevelDB notes each merge in `LOG`, and in its manifest, and only starts them afresh when it opens. */
const notesGrowthBytes = 2 * 1024 * 1024;

/** A LevelDB folder, checked before LevelDB reads it. docs/storage.md lists its files. */
export class Folder implements Location {
  readonly name: string;
  readonly dependable = true;
  readonly damageFile: string;
  readonly log: CommitFile;
  readonly db: LevelStore = {
    open: () => this.#open(),
    close: async () => this.#level?.close(),
    getMany: (keys, options) => this.#opened().getMany(keys, options),
    batch: (writes, options) => this.#opened().batch(writes, options),
    iterator: (options) => this.#opened().iterator(options),
  };
  readonly #repair: Repair;
  readonly #tuning: FolderTuning;
  readonly #released: () => void;
  #level: Level | undefined;
  #lock: Level | undefined;
  #suspect = false;
  #openingNotesBytes = 0;

  constructor(folder: string, tuning: FolderTuning, released: () => void) {
    this.name = folder;
    this.damageFile = join(folder, "damage.txt");
    this.log = new CommitFile(join(folder, "commits.log"));
    this.#repair = new Repair(folder, (loss) => this.noteDamage(loss));
    this.#tuning = tuning;
    this.#released = released;
  }

  suspect(): void {
    this.#suspect = true;
  }

  isIntact(): Promise<boolean> {
    return this.#repair.isIntact();
  }

  async isOvergrown(): Promise<boolean> {
    return (await this.#notesBytes()) > 2 * this.#openingNotesBytes + notesGrowthBytes;
  }

  async noteDamage(message: string): Promise<void> {
    if (!(await this.damageNotes()).includes(message))
      await appendFile(this.damageFile, `${message}\n`, { flush: true });
  }

  async damageNotes(): Promise<string[]> {
    return existsSync(this.damageFile) ? (await readFile(this.damageFile, "utf8")).split("\n").filter(Boolean) : [];
  }

  /** Opening puts what the logs hold into tables, so it needs about as much room again as they have. */
  async checkRoom(): Promise<void> {
    const logs = (await readdir(this.name)).filter((name) => name.endsWith(".log"));
    const sizes = await Promise.all(logs.map((name) => sizeOf(this.#path(name))));
    const bytes = sizes.reduce((sum, size) => sum + size, reserveBytes);
    await this.#fill("room", bytes);
    await rm(this.#path("room"));
  }

  async compact(from: string, to: string): Promise<void> {
    const level = this.#opened();
    if ("compactRange" in level && typeof level.compactRange === "function") await level.compactRange(from, to);
  }

  async release(): Promise<void> {
    try {
      await this.log.close();
      if (this.#lock) await rm(this.#path("runs"), { force: true });
      await this.#lock?.close();
    } finally {
      this.#released();
    }
  }

  #path(name: string): string {
    return join(this.name, name);
  }

  async #notesBytes(): Promise<number> {
    const manifest = (await readFile(this.#path("CURRENT"), "utf8").catch(() => "")).trim();
    return (await sizeOf(this.#path(manifest))) + (await sizeOf(this.#path("LOG")));
  }

  #opened(): Level {
    if (!this.#level) throw new Error("It is not open.");
    return this.#level;
  }

  async #open(): Promise<void> {
    try {
      await this.#tryOpen();
    } catch (error) {
      const code = failureCode(error);
      if (code === "LEVEL_LOCKED") throw error;
      if (code === "LEVEL_CORRUPTION") this.suspect();
      await rm(this.#path("reserve"), { force: true });
      return this.#tryOpen();
    }
    await rm(this.#path("LOG.old"), { force: true });
    this.#openingNotesBytes = await this.#notesBytes();
    // Without room for it now, it is made at a later open.
    if (!existsSync(this.#path("reserve"))) await this.#fill("reserve", reserveBytes).catch(() => {});
  }

  async #tryOpen(): Promise<void> {
    if (!this.#lock) {
      this.#lock = await takeLock(this.#path("lock"));
      // A byte for each run that has not closed. Two in a row may be LevelDB aborting on a table that was not checked.
      if ((await sizeOf(this.#path("runs"))) >= 2) this.suspect();
      await appendFile(this.#path("runs"), ".").catch(() => {});
    }
    if (existsSync(this.#path(repairMarker))) this.suspect();
    await this.#repair.run(this.#suspect ? Number.POSITIVE_INFINITY : this.#tuning.checkBytes);
    this.#suspect = false;
    this.#level = new Level(this.name, levelOptions);
    await this.#level.open();
    if (!existsSync(this.#path(repairMarker))) return;
    try {
      await this.compact("", "\u{10ffff}");
      // Compacting reports no failure, but makes the next write fail.
      await this.#level.del("~");
      await rm(this.#path(repairMarker));
    } catch (error) {
      await this.#level.close();
      throw error;
    }
  }

  async #fill(name: string, bytes: number): Promise<void> {
    try {
      await writeFile(this.#path(name), new Uint8Array(bytes));
    } catch (error) {
      await rm(this.#path(name), { force: true });
      throw error;
    }
  }
}

/**
 * An empty LevelDB, open for its lock alone: Node has no other that ends with the process. The store's own lock would
 * not cover a repair, nor the moment between closing and reopening.
 */
async function takeLock(path: string): Promise<Level> {
  const attempt = async (): Promise<Level> => {
    const lock = new Level(path);
    await lock.open();
    return lock;
  };
  try {
    return await attempt();
  } catch (error) {
    if (failureCode(error) === "LEVEL_LOCKED") throw error;
    // Its files hold nothing, so if they are damaged it starts afresh.
    await rm(join(path, "CURRENT"), { force: true });
    return attempt();
  }
}
