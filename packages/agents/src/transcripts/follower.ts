import { type FSWatcher, watch } from "node:fs";
import { stat } from "node:fs/promises";
import { join, resolve } from "node:path";
import { type Follow, type Host, type ImportResult, messageOf } from "#core";
import { type FoundFile, findFiles, foundFile, isWithin } from "./files.ts";
import { chatKey, groupChats, identify, type TranscriptFile } from "./identify.ts";
import { Importer } from "./importer.ts";

export interface FollowOptions {
  /** A folder for bookmarks. Without one, a restart reads every file again, and brings removed sessions back. */
  bookmarks?: string | undefined;
  /** Called for a file each time that it has been looked at. */
  onResult?(result: ImportResult): void;
}

/** Imports files and folders now and whenever they change, new files too, until it is closed. */
export function followTranscripts(host: Host, paths: readonly string[], options: FollowOptions = {}): Follower {
  const follower = new Follower(host, options);
  follower.setPaths(paths);
  return follower;
}

/** An agent writes several lines in a burst; they are imported together. */
const gatherMs = 50;
/**
 * Some changes are never reported, as on a network disk or past the system's limit on watches, so everything is looked
 * at now and then: as often as takes a small share of the time.
 */
const rescan = { minMs: 2000, maxMs: 60_000, share: 1 / 500 };
const retryMs = 10_000;
const warmChats = 16;
const listedErrors = 10;

export class Follower {
  readonly #importer: Importer;
  readonly #onResult: FollowOptions["onResult"];
  readonly #closing = new AbortController();
  #paths: readonly string[] = [];
  /** Each file as it was when it was last looked at. */
  readonly #files = new Map<string, FoundFile | TranscriptFile>();
  readonly #errors = new Map<string, string>();
  /** When to import a chat next. */
  readonly #due = new Map<string, number>();
  readonly #watchers = new Map<string, FSWatcher>();
  readonly #touched = new Set<string>();
  #rescanAt = 0;
  #timer: { at: number; handle: NodeJS.Timeout } | undefined;
  #working: Promise<void> | undefined;
  /** Stops the work in hand when its path may no longer be followed. */
  #round = new AbortController();

  constructor(host: Host, { bookmarks, onResult }: FollowOptions) {
    this.#importer = new Importer(host, bookmarks, warmChats);
    this.#onResult = onResult;
  }

  /** Follows these from now on, and no others. What was imported stays. */
  setPaths(paths: readonly string[]): void {
    const before = this.#paths;
    this.#paths = [...new Set(paths.map((path) => resolve(path)))];
    if (before.some((path) => !this.#paths.includes(path))) this.#round.abort();
    this.#rescanAt = 0;
    this.#schedule();
  }

  list(): Follow[] {
    return this.#paths.map((path) => ({
      path,
      files: [...this.#files.keys()].filter((file) => isWithin(file, path)).length,
      errors: [...this.#errors]
        .flatMap(([file, error]) => (isWithin(file, path) ? [{ file, error }] : []))
        .slice(0, listedErrors),
    }));
  }

  async close(): Promise<void> {
    this.#closing.abort();
    this.#round.abort();
    clearTimeout(this.#timer?.handle);
    await this.#working;
    this.#watch(new Map());
  }

  #schedule(): void {
    if (this.#working || this.#closing.signal.aborted) return;
    let at = this.#touched.size > 0 ? 0 : this.#rescanAt;
    for (const dueAt of this.#due.values()) at = Math.min(at, dueAt);
    if (at >= (this.#timer?.at ?? Number.POSITIVE_INFINITY)) return;
    clearTimeout(this.#timer?.handle);
    const run = (): void => {
      this.#timer = undefined;
      this.#working = this.#work().finally(() => {
        this.#working = undefined;
        this.#schedule();
      });
    };
    this.#timer = { at, handle: setTimeout(run, Math.max(gatherMs, at - performance.now())) };
  }

  async #work(): Promise<void> {
    this.#round = new AbortController();
    const { signal } = this.#round;
    try {
      for (const file of await this.#changedFiles()) if (!signal.aborted) await this.#look(file);
      await this.#importDue(signal);
    } catch (error) {
      for (const path of this.#paths) this.#errors.set(path, messageOf(error));
      this.#rescanAt = performance.now() + retryMs;
    }
  }

  async #changedFiles(): Promise<FoundFile[]> {
    const touched = [...this.#touched];
    this.#touched.clear();
    const files: FoundFile[] = [];
    for (const path of touched) {
      const known = this.#files.get(path);
      const stats = known && (await stat(path).catch(() => undefined));
      if (stats) files.push(foundFile(path, stats, known.found));
      else this.#rescanAt = 0;
    }
    const all = performance.now() >= this.#rescanAt ? await this.#rescan() : files;
    return all.filter(({ path, stamp }) => this.#files.get(path)?.stamp !== stamp);
  }

  async #rescan(): Promise<FoundFile[]> {
    const startedAt = performance.now();
    this.#rescanAt = Number.POSITIVE_INFINITY;
    const { files, folders, failures } = await findFiles(this.#paths);
    const waitMs = Math.min(rescan.maxMs, Math.max(rescan.minMs, (performance.now() - startedAt) / rescan.share));
    if (this.#paths.length > 0) this.#rescanAt = Math.min(this.#rescanAt, performance.now() + waitMs);
    // What was written to a new folder before it was watched is found by looking once more.
    if (this.#watch(folders)) this.#rescanAt = 0;
    const present = new Set(files.map(({ path }) => path));
    for (const map of [this.#files, this.#errors]) for (const path of map.keys()) present.has(path) || map.delete(path);
    for (const failure of failures) this.#report(failure);
    return files;
  }

  /** Says whether any of the folders is newly watched. */
  #watch(folders: Map<string, string>): boolean {
    const wanted = new Map([...folders].map(([inode, path]) => [`${inode} ${path}`, path]));
    for (const [key, watcher] of this.#watchers) {
      if (wanted.delete(key)) continue;
      watcher.close();
      this.#watchers.delete(key);
    }
    const before = this.#watchers.size;
    for (const [key, folder] of wanted) {
      try {
        const watcher = watch(folder, (change, name) => {
          const path = join(folder, name ?? "");
          if (change === "change" && !this.#files.has(path)) return;
          this.#touched.add(path);
          this.#schedule();
        });
        this.#watchers.set(
          key,
          watcher.on("error", () => this.#watchers.delete(key)),
        );
      } catch {
        // The rescan covers it.
      }
    }
    return this.#watchers.size > before;
  }

  async #look(file: FoundFile): Promise<void> {
    const identified = await identify(file);
    this.#files.set(file.path, "source" in identified ? identified : file);
    if ("source" in identified) this.#due.set(chatKey(identified), 0);
    else if (file.found !== "beside") this.#report(identified);
  }

  async #importDue(signal: AbortSignal): Promise<void> {
    const now = performance.now();
    const keys = new Set([...this.#due].flatMap(([key, at]) => (at <= now ? [key] : [])));
    if (keys.size === 0) return;
    const files = [...this.#files.values()].filter((file) => "source" in file);
    for (const key of keys) this.#due.delete(key);
    for (const chat of groupChats(files.filter((file) => keys.has(chatKey(file))))) {
      const again = (inMs: number): void => void this.#due.set(chatKey(chat[0]), performance.now() + inMs);
      try {
        signal.throwIfAborted();
        const options = { followed: true, restores: false, signal, progress() {} };
        const { results, dueAt } = await this.#importer.import(chat, options);
        for (const result of results) this.#report(result);
        if (dueAt !== undefined) again(dueAt - Date.now());
      } catch (error) {
        if (!signal.aborted) this.#errors.set(chat[0].path, messageOf(error));
        again(signal.aborted ? 0 : retryMs);
      }
    }
  }

  #report(result: ImportResult): void {
    if (result.error === undefined) this.#errors.delete(result.file);
    else this.#errors.set(result.file, result.error);
    this.#onResult?.(result);
  }
}
