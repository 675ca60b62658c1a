import { type KeyValue, Ledger } from "#store";
import { type Span, spanBytes } from "./copy.ts";
import { blockKeysOf, type Stored } from "./stored.ts";

/** Released blocks are taken off the disk once they are this share of those in use, and worth the work. */
const wasteShare = 1 / 8;
/** For a save's blocks, for logs, and for tables that are being merged. A bound too small to spare it is a bound on blocks alone. */
const workingBytes = 48 * 1024 * 1024;
const leastWasteBytes = 1024 * 1024;

/**
 * What the store has on disk beyond what it holds, since a deleted key's bytes stay in the files until they are merged.
 * Deleted text is scrubbed at once, and the rest when there is enough of it.
 */
export class Waste {
  #usedBytes = 0;
  #wasteBytes = 0;
  #indexBytes = 0;
  /** Of entries that have been written again. */
  #oldIndexBytes = 0;
  /** The generations with released blocks still on the disk. */
  readonly #wasteful = new Set<string>();
  /** The generations whose text is not to wait there. */
  readonly unscrubbed = new Set<string>();
  /** Each entry as it was last saved. When its generation ends, its title and text must go too. */
  readonly #saved = new Map<string, { generation: string | undefined; bytes: number }>();

  /** Takes note of an entry as it is written, in `bytes` bytes. */
  entrySaved(key: string, stored: Stored | null, bytes = 0): void {
    const before = this.#saved.get(key);
    const generation = stored && "row" in stored ? stored.row.generation : undefined;
    if (before?.generation !== undefined && before.generation !== generation) this.unscrubbed.add(before.generation);
    this.#oldIndexBytes += before?.bytes ?? 0;
    this.#indexBytes += bytes - (before?.bytes ?? 0);
    if (stored) this.#saved.set(key, { generation, bytes });
    else this.#saved.delete(key);
  }

  blocksSaved(written: readonly Span[], released: readonly Span[]): void {
    for (const { start } of released) this.#wasteful.add(start.generation);
    this.#usedBytes += spanBytes(written) - spanBytes(released);
    this.#wasteBytes += spanBytes(released);
  }

  /** How many bytes of blocks keep the folder within `diskBytes`, with the entries, the waste and LevelDB's own needs. */
  roomWithin(diskBytes: number): number {
    // Both twins of each entry: as they are, half as much again outdated, and all saved anew, in the log and in a table.
    const room = (diskBytes - 7 * this.#indexBytes - workingBytes) / (1 + wasteShare);
    return Math.max(room, Math.min(diskBytes, workingBytes));
  }

  /** Takes off the disk the generations in `unscrubbed`, whose deletes have been written, and any waste that is due. */
  async reclaim(kv: KeyValue, ledger: Ledger, unscrubbed: readonly string[]): Promise<void> {
    const wasteful = this.#wasteBytes >= Math.max(leastWasteBytes, this.#usedBytes * wasteShare);
    const generations = [...new Set([...unscrubbed, ...(wasteful ? this.#wasteful : [])])];
    // Left to itself on a busy machine, LevelDB falls behind by many versions of each entry.
    const outdated = this.#oldIndexBytes >= Math.max(workingBytes / 12, this.#indexBytes / 2);
    if (generations.length === 0 && !outdated) return;
    this.#oldIndexBytes = 0;
    // Taken out first, so that one which is dropped again meanwhile is scrubbed again.
    for (const generation of unscrubbed) this.unscrubbed.delete(generation);
    try {
      await kv.scrub([...Ledger.prefixes, ...generations.map(blockKeysOf)]);
      if (unscrubbed.length > 0) await ledger.write({ unscrubbed: [] }, new Map(), []);
    } catch (error) {
      for (const generation of unscrubbed) this.unscrubbed.add(generation);
      throw error;
    }
    if (!wasteful) return;
    this.#wasteful.clear();
    this.#wasteBytes = 0;
  }
}
