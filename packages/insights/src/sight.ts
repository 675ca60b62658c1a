import { type Gap, inWorkspace, type Reach, type Row } from "#core";
import type { Chat } from "./catalog.ts";
import { isOwn } from "./reading.ts";

/** A session that an answer draws on, and what has been read of it. */
export interface Sight {
  readonly row: Row;
  readonly chat: Chat | undefined;
}

/** What every address in a reach starts with. */
export function prefixOf({ workspace }: Reach): string {
  return workspace === undefined ? "" : inWorkspace(workspace);
}

export function within(reach: Reach): (address: string) => boolean {
  const prefix = prefixOf(reach);
  const peers = reach.workspace === undefined && reach.peers !== false;
  return (address) => peers || (address.startsWith(prefix) && isOwn(address));
}

/** What to say about a chat of which the records from `firstSeq` to `lastSeq` were seen, if anything. */
export function gapsOf(row: Row, firstSeq: number, lastSeq: number, holes: boolean): Gap[] {
  const partial = holes || (row.lastSeq > 0 && (firstSeq !== 1 || lastSeq < row.lastSeq));
  // No host has more of a rescued copy.
  const stale = row.freshness === "stale" && row.rescued === null;
  return partial || stale ? [{ address: row.address, firstSeq, lastSeq, partial, stale, syncedAt: row.syncedAt }] : [];
}
