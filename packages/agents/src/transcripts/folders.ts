import { homedir } from "node:os";
import { join, resolve } from "node:path";
import type { TranscriptFolder } from "#core";
import { findFiles } from "./files.ts";

/** The folders in which Claude Code and Codex keep this user's transcripts: those that exist, with what they hold. */
export async function findTranscriptFolders(): Promise<Omit<TranscriptFolder, "followed">[]> {
  const { CLAUDE_CONFIG_DIR, CODEX_HOME, XDG_CONFIG_HOME } = process.env;
  const claude = CLAUDE_CONFIG_DIR
    ? [CLAUDE_CONFIG_DIR]
    : [join(homedir(), ".claude"), join(XDG_CONFIG_HOME || join(homedir(), ".config"), "claude")];
  const codex = CODEX_HOME || join(homedir(), ".codex");
  const places: Pick<TranscriptFolder, "agent" | "path">[] = [
    { agent: "Codex", path: resolve(codex, "sessions") },
    { agent: "Codex", path: resolve(codex, "archived_sessions") },
  ];
  for (const folder of claude.reverse()) places.unshift({ agent: "Claude Code", path: resolve(folder, "projects") });
  const found = [];
  for (const place of places) {
    const { files, folders } = await findFiles([place.path]);
    const bytes = files.reduce((sum, { size }) => sum + size, 0);
    if (folders.size > 0) found.push({ ...place, files: files.length, bytes });
  }
  return found;
}
