import { mkdir, readdir, realpath, rm, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { AfterseqError, messageOf } from "#core";
import type { Location } from "./level-store.ts";

/** A second open from this process would fail, but would also free the first one's lock. So it is never tried. */
const openFolders = new Set<string>();

/** A LevelDB folder, private to its user. */
export async function locate(path: string): Promise<Location> {
  let folder: string;
  try {
    await mkdir(path, { recursive: true, mode: 0o700 });
    folder = await realpath(path);
  } catch (cause) {
    throw new AfterseqError("storage", `Cannot use ${path} as a store: ${messageOf(cause)}`, { cause });
  }
  // Loaded here, so that a program which only connects never loads the native module.
  const { Level } = await import("level");
  if (openFolders.has(folder)) throw new AfterseqError("locked", `This process already has ${folder} open.`);
  openFolders.add(folder);
  const db = new Level(folder, { writeBufferSize: 16 * 1024 * 1024 });
  return {
    db,
    name: folder,
    dependable: true,
    checkRoom: () => checkRoom(folder),
    async compact(from, to) {
      if ("compactRange" in db && typeof db.compactRange === "function") await db.compactRange(from, to);
    },
    release: () => void openFolders.delete(folder),
  };
}

/** Opening turns LevelDB's log into a table, so it needs about as much room again as the log has. */
async function checkRoom(folder: string): Promise<void> {
  const logs = (await readdir(folder)).filter((name) => name.endsWith(".log"));
  const sizes = await Promise.all(logs.map(async (name) => (await stat(join(folder, name))).size));
  const probe = join(folder, "room");
  try {
    await writeFile(probe, new Uint8Array(sizes.reduce((sum, size) => sum + size, 256 * 1024)), { flush: true });
  } finally {
    await rm(probe, { force: true });
  }
}
