import { mkdir, realpath } from "node:fs/promises";
import { AfterseqError, messageOf } from "#core";
import type { Location } from "./level-store.ts";
import type { FolderTuning } from "./leveldb/folder.ts";

/** A second open from this process would fail, but would also free the first one's lock. So it is never tried. */
const openFolders = new Set<string>();

/** A LevelDB folder, private to its user. */
export async function locate(path: string, tuning: FolderTuning = { checkBytes: 4 * 1024 * 1024 }): Promise<Location> {
  let folder: string;
  try {
    await mkdir(path, { recursive: true, mode: 0o700 });
    folder = await realpath(path);
  } catch (cause) {
    throw new AfterseqError("storage", `Cannot use ${path} as a store: ${messageOf(cause)}`, { cause });
  }
  // Loaded here, so that a program which only connects never loads the native module.
  const { Folder } = await import("./leveldb/folder.ts");
  if (openFolders.has(folder)) throw new AfterseqError("locked", `This process already has ${folder} open.`);
  openFolders.add(folder);
  return new Folder(folder, tuning, () => openFolders.delete(folder));
}
