import { createHash } from "node:crypto";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { inflateRawSync } from "node:zlib";
import { dataBlocks, entriesOf } from "../../packages/store/src/leveldb/table-file.ts";

/** The event at a seq of a session. It follows from the two, so any process can check any record. */
export function eventAt(id: string, seq: number) {
  const text = `${id} ${seq} ${createHash("sha1").update(`${id} ${seq}`).digest("hex")}`;
  if (seq % 3 === 0) return { type: "note", text };
  // Chunks travel and are stored in a way of their own.
  const sessionUpdate = seq % 7 === 0 ? "agent_thought_chunk" : "agent_message_chunk";
  return { type: "agent.update", update: { sessionUpdate, content: { type: "text", text } } };
}

export const eventsAt = (id: string, first: number, count: number) =>
  Array.from({ length: count }, (_, i) => eventAt(id, first + i));

export const isRight = (id: string, { seq, event }) => JSON.stringify(event) === JSON.stringify(eventAt(id, seq));

/** Reads the files under a folder that an open store may be changing. One that has just gone is left out. */
function eachFile<T>(folder: string, read: (path: string) => T): T[] {
  return readdirSync(folder, { recursive: true, withFileTypes: true }).flatMap((entry) => {
    try {
      return entry.isFile() ? [read(join(entry.parentPath, entry.name))] : [];
    } catch (error) {
      if (error.code === "ENOENT") return [];
      throw error;
    }
  });
}

export const filesUnder = (folder: string) => eachFile(folder, (path) => ({ path, bytes: statSync(path).size }));

export const bytesUnder = (folder: string) => filesUnder(folder).reduce((sum, { bytes }) => sum + bytes, 0);

/** The files that hold `text`, as it is or inside a compressed block, in use or not. */
export function filesHolding(folder: string, text: string): string[] {
  const hides = ({ key, value }) =>
    // After our checksum come the block's checksum, its encoding, the rest of its header, and its body.
    key.indexOf("block/") === 0 && [2, 3].includes(value[8]) && inflateRawSync(value.subarray(4 + 37)).includes(text);
  return eachFile(folder, (path) => {
    const bytes = readFileSync(path);
    const blocks = (path.endsWith(".ldb") && dataBlocks(bytes)) || [];
    return bytes.includes(text) || blocks.some((block) => [...entriesOf(block)].some(hides)) ? [path] : [];
  }).flat();
}
