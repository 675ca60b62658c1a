import * as v from "valibot";
import { Address } from "../address.ts";
import { Failure } from "../error.ts";
import { RequestOption } from "../records/chat-events.ts";
import { Count, type Cursor, formatCursor, Generation } from "../records/cursor.ts";
import { OutboxItem } from "./outbox-item.ts";

/** JSON can spell an infinity (`1e999`), and cannot write it again. */
const Finite = v.pipe(v.number(), v.finite());

export const Status = v.picklist(["idle", "running", "awaiting_approval", "awaiting_question", "aborted"]);
export type Status = v.InferOutput<typeof Status>;

export const Freshness = v.picklist(["live", "syncing", "stale"]);
/** `live` is caught up now, on every hop. `syncing` is in reach and behind. `stale` may be out of date. */
export type Freshness = v.InferOutput<typeof Freshness>;

export const OpenRequest = v.object({
  requestId: v.string(),
  /** The record that opened it, which has the details. */
  seq: Count,
  kind: v.string(),
  title: v.string(),
  options: v.array(RequestOption),
});
export type OpenRequest = v.InferOutput<typeof OpenRequest>;

export const StoredRow = v.object({
  id: v.string(),
  generation: Generation,
  lastSeq: Count,
  digest: Count,
  title: v.nullable(v.string()),
  status: Status,
  /** The turn that is running. */
  promptId: v.nullable(v.string()),
  /** Prompts that wait for it to end. */
  queuedCount: Count,
  requests: v.array(OpenRequest),
  /** Prompts, the replies to them, and other events with a `text`. */
  messageCount: Count,
  usage: v.object({ input: Finite, output: Finite, cacheRead: Finite, cacheWrite: Finite }),
  /** The agent that takes its prompts, and where it runs. Both are fixed when the session is created. */
  agent: v.nullable(v.string()),
  cwd: v.nullable(v.string()),
  metadata: v.record(v.string(), v.string()),
  createdAt: Finite,
  /** The time of its last record. */
  updatedAt: Finite,
  /** The first seq that the host could not read back. */
  damagedAt: v.nullable(Count),
  /** Whether the running turn's reply is already in `messageCount`. */
  replied: v.boolean(),
  /** The last lease on its agent. `holder` is null once that is over. */
  lease: v.optional(v.object({ epoch: Count, holder: v.nullable(v.string()) })),
  /** How many moves it has begun. */
  moves: v.optional(Count),
  /** The host that it is moving to. Until that is done it is frozen: it takes no records. */
  movingTo: v.optional(v.string()),
  /** The host that it is arriving from. Until that is done it is neither listed nor read. */
  arrivingFrom: v.optional(v.string()),
});
/** What the journal keeps of a session besides its records: what it was created with, and a fold of them. */
export type StoredRow = v.InferOutput<typeof StoredRow>;

export const Rescue = v.object({
  /** The address that it was a copy of. */
  from: v.string(),
  /** `unconfirmed` is a copy set aside while its host is out of reach; the host's verdict will settle it. */
  reason: v.picklist(["diverged", "unknown", "damaged", "moved", "peer_removed", "unconfirmed"]),
  at: Finite,
  firstSeq: Count,
});
export type Rescue = v.InferOutput<typeof Rescue>;

export const Row = v.object({
  ...StoredRow.entries,
  address: Address,
  /** The head of the session. */
  cursor: v.string(),
  canPrompt: v.boolean(),
  freshness: Freshness,
  /** When this was last known to be current. Null for a host's own session, and before the first sync. */
  syncedAt: v.nullable(Finite),
  /** A copy that is kept whole, or a session of this host whose `metadata.pinned` is "true": retention spares it. */
  pinned: v.boolean(),
  /** Set on a rescued copy. */
  rescued: v.nullable(Rescue),
  /** Prompts for it that have not reached its host, with their content shortened. */
  outbox: v.array(OutboxItem),
  /** Why it is not syncing, when that is more than its host being out of reach. */
  error: v.nullable(Failure),
});
/** A session's summary, as a source lists it. */
export type Row = v.InferOutput<typeof Row>;

export const BriefRow = v.pick(Row, [
  "address",
  "title",
  "status",
  "messageCount",
  "updatedAt",
  "freshness",
  "syncedAt",
  "pinned",
  "rescued",
  "outbox",
  "error",
]);
/** What a line of a listing shows: a third of a row, to send and to check. */
export type BriefRow = v.InferOutput<typeof BriefRow>;

export function briefOf(row: Row): BriefRow {
  const { address, title, status, messageCount, updatedAt, freshness, syncedAt, pinned, rescued, outbox, error } = row;
  return { address, title, status, messageCount, updatedAt, freshness, syncedAt, pinned, rescued, outbox, error };
}

/** A shallow copy. Spelled out, because a spread of a spread of a row is ten times as slow, and each commit makes one. */
export function copyRow(row: StoredRow): StoredRow {
  const copy: StoredRow = {
    id: row.id,
    generation: row.generation,
    lastSeq: row.lastSeq,
    digest: row.digest,
    title: row.title,
    status: row.status,
    promptId: row.promptId,
    queuedCount: row.queuedCount,
    requests: row.requests,
    messageCount: row.messageCount,
    usage: row.usage,
    agent: row.agent,
    cwd: row.cwd,
    metadata: row.metadata,
    createdAt: row.createdAt,
    updatedAt: row.updatedAt,
    damagedAt: row.damagedAt,
    replied: row.replied,
  };
  if (row.lease !== undefined) copy.lease = row.lease;
  if (row.moves !== undefined) copy.moves = row.moves;
  if (row.movingTo !== undefined) copy.movingTo = row.movingTo;
  if (row.arrivingFrom !== undefined) copy.arrivingFrom = row.arrivingFrom;
  return copy;
}

export function headOf(row: StoredRow): Cursor {
  return { generation: row.generation, seq: row.lastSeq, digest: row.digest };
}

/** A session as its own host lists it. */
export function ownRow(row: StoredRow, error: Failure | null): Row {
  return {
    // Not the spread first: on Node 20, each such object then gets a shape of its own, and a list is ten times as slow.
    address: row.id,
    ...row,
    cursor: formatCursor(headOf(row)),
    canPrompt: row.agent !== null && row.damagedAt === null && row.movingTo === undefined,
    freshness: error ? "stale" : "live",
    syncedAt: null,
    pinned: row.metadata.pinned === "true",
    rescued: null,
    outbox: [],
    error,
  };
}

export function newestFirst(a: Row, b: Row): number {
  return b.updatedAt - a.updatedAt || (a.address < b.address ? -1 : 1);
}
