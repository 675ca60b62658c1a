import { createHash } from "node:crypto";
import { mkdir, readFile, rename, writeFile } from "node:fs/promises";
import { join } from "node:path";
import * as v from "valibot";
import { AfterseqError, Cursor, ImportResult, messageOf, systemRuntime } from "#core";

const Bookmark = v.object({
  address: v.string(),
  cursor: Cursor,
  /** Set once the files were read to their ends: how they stood then, and what was wrong with them. */
  read: v.optional(v.object({ stamp: v.string(), problems: v.array(v.pick(ImportResult, ["skipped", "problems"])) })),
});
export type Bookmark = v.InferOutput<typeof Bookmark>;

/**
 * Where each chat went. A bookmark spares reading files that have not changed, and leads to the tombstone of a session
 * that was removed. It never says which records a session has, so losing one cannot double or drop any.
 */
export class Bookmarks {
  readonly #folder: string | undefined;
  readonly #inMemory = new Map<string, Bookmark>();

  /** One file for each chat, so that a command and the daemon can both write. With no folder, they last as this does. */
  constructor(folder: string | undefined) {
    this.#folder = folder;
  }

  async get(key: string): Promise<Bookmark | undefined> {
    if (this.#folder === undefined) return this.#inMemory.get(key);
    try {
      return v.parse(Bookmark, JSON.parse(await readFile(join(this.#folder, nameOf(key)), "utf8")));
    } catch {
      return undefined;
    }
  }

  async set(key: string, bookmark: Bookmark): Promise<void> {
    if (this.#folder === undefined) return void this.#inMemory.set(key, bookmark);
    const path = join(this.#folder, nameOf(key));
    const draft = `${path}.${systemRuntime.newId()}`;
    try {
      await mkdir(this.#folder, { recursive: true, mode: 0o700 });
      await writeFile(draft, JSON.stringify(bookmark), { mode: 0o600, flush: true });
      await rename(draft, path);
    } catch (cause) {
      throw new AfterseqError("storage", `Cannot write to ${this.#folder}: ${messageOf(cause)}`, { cause });
    }
  }
}

const nameOf = (key: string): string => `${createHash("sha256").update(key).digest("hex").slice(0, 32)}.json`;
