import type { Row } from "./rows/row.ts";
import { counted } from "./text.ts";

/** How a read of a whole chat fell short of it. */
export interface Shortfall {
  /** How many of the oldest records it did not give. */
  skipped: number;
  /** By default, because the copy lacks them. */
  whySkipped?: string | undefined;
  /** The last seq that the copy had, if the read ended there because the host was out of reach. */
  copyEnd: number | undefined;
  /** The seqs of the events of which it gave only stubs. */
  stubs: readonly number[];
}

const namedStubs = 10;

/** A sentence for each thing that a read did not give. */
export function describeMissing(
  { lastSeq, syncedAt, rescued }: Row,
  { skipped, whySkipped = "the copy starts after that", copyEnd, stubs }: Shortfall,
  formatTime = (at: number): string => new Date(at).toISOString(),
): string[] {
  const records = (from: number, to: number): string =>
    from === to ? `Record ${from} is` : `Records ${from} to ${to} are`;
  const synced = syncedAt === null ? "" : `, last synced ${formatTime(syncedAt)}`;
  const seqs = `${stubs.slice(0, namedStubs).join(", ")}${stubs.length > namedStubs ? ", …" : ""}`;
  const stale = copyEnd !== undefined;
  return [
    stale && !rescued && `Its host is out of reach, so this is the stale copy${synced}. Anything newer is missing.`,
    skipped > 0 && `${records(1, skipped)} missing: ${whySkipped}.`,
    stale && lastSeq > copyEnd && `${records(copyEnd + 1, lastSeq)} missing: the copy ends before that.`,
    stubs.length > 0 &&
      `Too big for the copy, and missing but for a stub: ${counted(stubs.length, "event")} (seq ${seqs}).`,
  ].filter((sentence) => sentence !== false);
}
