import { existsSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";

/** Says that a suite is skipped for want of something. Under CI=true that is a failure. */
export function lacking(what: string) {
  if (process.env.CI === "true") throw new Error(`${what} is missing, and CI must run every suite.`);
  console.warn(`Skipped: ${what} is missing.`);
  return undefined;
}

/** The path of a program that a suite needs, or undefined if the suite has to be skipped. */
export function program(name: string, ...alsoIn: string[]) {
  const folders = [...(process.env.PATH ?? "").split(delimiter), ...alsoIn];
  return folders.map((folder) => join(folder, name)).find(existsSync) ?? lacking(name);
}

/** A folder of real Claude Code and Codex transcripts, which are not part of this repository. */
export function realTranscripts() {
  const folder = resolve(process.env.AFTERSEQ_TRANSCRIPTS ?? join(import.meta.dirname, "../../../shared/transcripts"));
  if (existsSync(folder)) return folder;
  console.warn("Skipped: no real transcripts. Set AFTERSEQ_TRANSCRIPTS to a folder of them.");
  return undefined;
}
