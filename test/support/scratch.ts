import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";

export { notes, readAll } from "./records.ts";

/** A folder that is removed when the test ends. */
export function scratch() {
  const folder = mkdtempSync(join(tmpdir(), "afterseq-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Closes `thing` when the test ends, before anything that was opened earlier. */
export function closing<T extends { close(): unknown }>(thing: T) {
  onTestFinished(async () => void (await thing.close()));
  return thing;
}
