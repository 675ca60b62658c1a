import { limits } from "../limits.ts";
import { asChatEvent, type ChatEvent, noTokens, textOf, withUsage } from "../records/chat-events.ts";
import { startOf } from "../records/cursor.ts";
import { isObject } from "../records/digest.ts";
import type { SessionEvent } from "../records/event.ts";
import { headline, truncate } from "../text.ts";
import type { OpenRequest, Status, StoredRow } from "./row.ts";

export interface Birth {
  id: string;
  generation: string;
  createdAt: number;
  title?: string | undefined;
  agent?: string | undefined;
  cwd?: string | undefined;
  metadata?: Record<string, string> | undefined;
}

export function emptyRow({ id, generation, createdAt, title, agent, cwd, metadata }: Birth): StoredRow {
  return {
    id,
    generation,
    lastSeq: 0,
    digest: startOf(generation).digest,
    title: headline(title ?? "", limits.titleChars) || null,
    status: "idle",
    promptId: null,
    queuedCount: 0,
    requests: [],
    messageCount: 0,
    usage: noTokens,
    agent: agent ?? null,
    cwd: cwd ?? null,
    metadata: metadata ?? {},
    createdAt,
    updatedAt: createdAt,
    damagedAt: null,
    replied: false,
  };
}

const abortReasons = new Set(["cancelled", "error", "interrupted"]);
const promptTitleChars = 80;

/**
 * Takes one record into `row`, all but its digest. Only top-level fields are assigned, so folding into a shallow copy
 * leaves the original as it was. It never reads the text of a chunk.
 */
export function foldRow(row: StoredRow, at: number, event: SessionEvent): void {
  row.lastSeq += 1;
  row.updatedAt = at;
  // Nearly every record is one of these, so they skip the schema.
  if (event.type === "agent.update") {
    if (row.replied || event.subagent !== undefined || !isObject(event.update)) return;
    if (event.update.sessionUpdate !== "agent_message_chunk") return;
    row.replied = true;
    row.messageCount += 1;
    return;
  }
  const known = asChatEvent(event);
  if (known) foldChatEvent(row, known);
  else if (typeof event.text === "string") row.messageCount += 1;
}

function foldChatEvent(row: StoredRow, event: ChatEvent): void {
  switch (event.type) {
    case "prompt.queued":
      row.queuedCount += 1;
      return;
    case "prompt.dropped":
      row.queuedCount = Math.max(0, row.queuedCount - 1);
      return;
    case "prompt.submitted":
      // Prompts run in order, so while any wait, the one that starts is one of them.
      row.queuedCount = Math.max(0, row.queuedCount - 1);
      row.promptId = truncate(event.promptId, limits.idBytes);
      row.messageCount += 1;
      row.replied = false;
      row.title ??= headline(textOf(event.content), promptTitleChars) || null;
      setRequests(row, [], "running");
      return;
    case "prompt.completed":
      row.promptId = null;
      setRequests(row, [], abortReasons.has(event.reason) ? "aborted" : "idle");
      return;
    case "request.opened":
      // Only an agent of ours can take an answer, so an imported or appended request is never listed as open.
      if (row.agent === null || row.requests.length >= limits.openRequests) return;
      setRequests(row, [...row.requests, openRequest(event, row.lastSeq)], row.status);
      return;
    case "request.closed": {
      const rest = row.requests.filter(({ requestId }) => requestId !== event.requestId);
      if (rest.length < row.requests.length) setRequests(row, rest, row.promptId === null ? "idle" : "running");
      return;
    }
    case "usage.reported":
      row.usage = withUsage(row.usage, event);
      return;
    case "session.updated":
      if (event.title !== undefined) row.title = headline(event.title, limits.titleChars) || null;
      if (event.metadata) row.metadata = mergeMetadata(row.metadata, event.metadata);
      return;
    default:
      return;
  }
}

function setRequests(row: StoredRow, requests: OpenRequest[], otherwise: Status): void {
  row.requests = requests;
  if (requests.length === 0) row.status = otherwise;
  else row.status = requests.some(({ kind }) => kind !== "question") ? "awaiting_approval" : "awaiting_question";
}

function openRequest({ requestId, kind, title, options }: ChatEvent<"request.opened">, seq: number): OpenRequest {
  const cut = (text: string): string => truncate(text, 1000);
  return {
    requestId: cut(requestId),
    seq,
    kind: cut(kind),
    title: cut(title),
    options: options.slice(0, 32).map((o) => ({ optionId: cut(o.optionId), name: cut(o.name), kind: cut(o.kind) })),
  };
}

export function metadataFits(metadata: Record<string, unknown>): boolean {
  return JSON.stringify(metadata).length <= limits.metadataChars;
}

/** A row stays small: an update that would take it past the limit stays in its record only. */
function mergeMetadata(old: Record<string, string>, update: Record<string, string | null>): Record<string, string> {
  const entries = Object.entries({ ...old, ...update }).filter((entry): entry is [string, string] => entry[1] !== null);
  const merged = Object.fromEntries(entries);
  return metadataFits(merged) ? merged : old;
}
