import type { Stats } from "node:fs";
import { readdir, stat } from "node:fs/promises";
import { basename, dirname, join, resolve, sep } from "node:path";
import { getSystemErrorMap } from "node:util";
import type { ImportResult } from "#core";

export interface FoundFile {
  path: string;
  size: number;
  writtenAt: number;
  /** When its size was taken, by `performance.now()`. */
  foundAt: number;
  /** Differs whenever the file has been written to or replaced. */
  stamp: string;
  /** It was `named` by the user, or is `within` a folder that was, or may be a subagent's file `beside` a named one. */
  found: "named" | "within" | "beside";
}

export interface Found {
  files: FoundFile[];
  /** Where a new file may appear: each folder's path, by its inode. */
  folders: Map<string, string>;
  failures: ImportResult[];
}

const transcriptName = /\.jsonl(\.gz|\.zst)?$/i;

export const isWithin = (path: string, root: string): boolean =>
  path === root || path.startsWith(root.endsWith(sep) ? root : root + sep);

export function foundFile(path: string, stats: Stats, found: FoundFile["found"]): FoundFile {
  const { ino, size, mtimeMs, ctimeMs } = stats;
  return {
    path,
    size,
    writtenAt: Math.max(0, Math.floor(mtimeMs)),
    foundAt: performance.now(),
    stamp: [ino, size, mtimeMs, ctimeMs].join(),
    found,
  };
}

export function noChat(file: string, why: Partial<ImportResult> = {}): ImportResult {
  return { file, address: null, records: 0, skipped: 0, ...why };
}

/** What the system refused, in words. Undefined for an error that is not the system's. */
export function refusalOf(error: unknown): string | undefined {
  if (!(error instanceof Error && "errno" in error && typeof error.errno === "number")) return undefined;
  return `It cannot be read: ${getSystemErrorMap().get(error.errno)?.[1] ?? error.message}.`;
}

/** Every file that `paths` stand for, once. Links are followed, and a folder that was met before is not entered. */
export async function findFiles(paths: readonly string[]): Promise<Found> {
  const files = new Map<string, FoundFile>();
  const entered = new Set<string>();
  const folders = new Map<string, string>();
  const failures: ImportResult[] = [];
  const inodeOf = ({ dev, ino }: Stats, path: string): string => (ino === 0 ? path : `${dev}.${ino}`);
  const fail = (path: string, error: unknown): void => {
    failures.push(noChat(path, { error: refusalOf(error) ?? String(error) }));
  };

  const visit = async (path: string, found: FoundFile["found"]): Promise<void> => {
    const wanted = found === "named" || transcriptName.test(path);
    const stats = await stat(path).catch((error) => void (wanted && fail(path, error)));
    if (!stats) return;
    const inode = inodeOf(stats, path);
    if (stats.isDirectory()) {
      if (entered.has(inode)) return;
      entered.add(inode);
      folders.set(inode, path);
      const entries = (await readdir(path, { withFileTypes: true }).catch((error) => fail(path, error))) ?? [];
      const names = entries
        .filter((entry) => !entry.isFile() || transcriptName.test(entry.name))
        .map(({ name }) => name);
      for (const name of names.sort()) await visit(join(path, name), found === "beside" ? found : "within");
    } else if (!stats.isFile()) {
      if (wanted) failures.push(noChat(path, { error: "It is not a file or a folder. Save it to a file first." }));
    } else if (wanted && (found === "named" || !files.has(inode))) {
      files.set(inode, foundFile(path, stats, found));
    }
  };

  for (const path of new Set(paths.map((each) => resolve(each)))) await visit(path, "named");
  for (const { path } of [...files.values()].filter(({ found }) => found === "named")) {
    const folder = dirname(path);
    await visit(join(folder, basename(path, ".jsonl"), "subagents"), "beside");
    const inode = inodeOf(await stat(folder), folder);
    if (folders.has(inode)) continue;
    folders.set(inode, folder);
    const names = await readdir(folder).catch(() => []);
    for (const name of names) if (/^agent-.*\.jsonl$/.test(name)) await visit(join(folder, name), "beside");
  }
  return { files: [...files.values()], folders, failures };
}
