import * as v from "valibot";
import { Count, formatCursor } from "../records/cursor.ts";
import { isEvent, type SessionEvent } from "../records/event.ts";
import { type Page, recordsOf } from "../records/page.ts";
import { OutboxItem } from "./outbox-item.ts";
import { Freshness, Row } from "./row.ts";

export const Snapshot = v.object({
  address: v.string(),
  generation: v.string(),
  /** The place at the last of `records`, which a stale copy's row may be ahead of. */
  cursor: v.string(),
  freshness: Freshness,
  syncedAt: v.nullable(v.number()),
  /** The seq of the first of `records`, or 0 when there are none. */
  firstSeq: Count,
  lastSeq: Count,
  /** Whether the session has records before these. */
  hasOlder: v.boolean(),
  records: v.array(v.object({ seq: Count, at: v.number(), event: v.custom<SessionEvent>(isEvent) })),
  row: Row,
  outbox: v.array(OutboxItem),
});
/** The end of a chat, and how fresh that is. */
export type Snapshot = v.InferOutput<typeof Snapshot>;

/** The last `count` records of `window`. */
export function snapshotOf(row: Row, window: Page, count: number): Snapshot {
  const records = recordsOf(window).slice(-count);
  return {
    address: row.address,
    generation: window.end.generation,
    cursor: formatCursor(window.end),
    freshness: row.freshness,
    syncedAt: row.syncedAt,
    firstSeq: records[0]?.seq ?? 0,
    lastSeq: window.end.seq,
    hasOlder: window.end.seq > records.length,
    records,
    row,
    outbox: row.outbox,
  };
}
