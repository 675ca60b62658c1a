import { basename, extname } from "node:path";
import * as v from "valibot";
import { Count, checksum, hasCode, type ImportResult, isObject, SessionId, Time } from "#core";
import { type FoundFile, noChat, refusalOf } from "./files.ts";
import type { JsonObject } from "./line.ts";
import { LineReader } from "./line-reader.ts";
import { Problems } from "./problems.ts";
import { stringOf, timeOf } from "./step.ts";

/** What the start of a file says about its chat. */
interface Identity {
  source: "claude-code" | "codex" | "export";
  id: string;
  startedAt: number | undefined;
  cwd?: string | undefined;
  /** For the session's row. */
  metadata: Record<string, string | undefined>;
  /** The file is a subagent's. */
  sidechain?: boolean;
}

export interface TranscriptFile extends FoundFile, Identity {
  startedAt: number;
}

export const ExportedRecord = v.object({ seq: Count, at: Time, event: v.looseObject({ type: v.string() }) });

/** A file with this many lines of something else at its start is no transcript. */
const strangeLines = 1000;
const oddRecord = 'a record has whole numbers for "seq" and "at" (milliseconds), and an "event" with a "type"';

/** Reads as much of a file as it takes to tell whose chat it holds, or that it holds none. */
export async function identify(file: FoundFile): Promise<TranscriptFile | ImportResult> {
  const { path, size } = file;
  const reader = new LineReader(path);
  const problems = new Problems();
  const refuse = (why: string): ImportResult =>
    noChat(path, { ...problems.report(reader.tornLine), [file.found === "named" ? "error" : "note"]: why });
  if (/\.(gz|zst)$/i.test(path)) return refuse("It is compressed. Unpack it first.");
  try {
    let identity: Identity | undefined;
    let [typed, strange] = [0, 0];
    scan: for (let lines = await reader.read(size); lines; lines = await reader.read(size)) {
      for (const { number, objects, problem } of lines) {
        problems.add(number, problem);
        for (const object of objects) {
          if (identity && object.type !== "session_meta") break scan;
          identity = identity ? withAncestor(identity, object) : identityOf(object, path);
          if (!identity && "seq" in object && "event" in object) problems.add(number, oddRecord);
        }
        if (objects.some(({ type }) => typeof type === "string")) typed++;
        else if (++strange === strangeLines && typed === 0) break scan;
      }
      if (identity && identity.source !== "codex") break;
    }
    if (!identity) {
      if (strange > 0 && typed === 0) return refuse("It is not a Claude Code or Codex transcript, nor an export.");
      return noChat(path, problems.report(reader.tornLine));
    }
    if (identity.source === "claude-code" && !identity.sidechain && identity.id !== stemOf(path)) {
      identity.id = (await lastSessionId(file)) ?? identity.id;
    }
    if (identity.source !== "export" && !v.safeParse(SessionId, identity.id).success) {
      return noChat(path, {
        error: `Its session id, ${JSON.stringify(identity.id.slice(0, 80))}, cannot be an id here.`,
      });
    }
    return { ...file, ...identity, startedAt: identity.startedAt ?? file.writtenAt };
  } catch (error) {
    const why = hasCode(error, "invalid") ? error.message : refusalOf(error);
    if (why === undefined) throw error;
    return noChat(path, { error: why });
  } finally {
    await reader.rest();
  }
}

const stemOf = (path: string): string => basename(path, extname(path));

function identityOf(line: JsonObject, path: string): Identity | undefined {
  const { type, payload, timestamp } = line;
  if (v.is(ExportedRecord, line)) {
    const metadata = { firstRecord: checksum([line.at, line.event]).toString(36) };
    return { source: "export", id: stemOf(path), startedAt: line.at, metadata };
  }
  if ((type === "user" || type === "assistant") && isObject(line.message)) {
    return {
      source: "claude-code",
      id: stringOf(line.sessionId) ?? stemOf(path),
      startedAt: timeOf(timestamp),
      cwd: stringOf(line.cwd),
      metadata: { agentVersion: stringOf(line.version), gitBranch: stringOf(line.gitBranch) },
      sidechain: line.isSidechain === true,
    };
  }
  // The first releases of Codex wrote the header bare.
  const header = type === "session_meta" ? payload : type === undefined && "instructions" in line ? line : undefined;
  if (isObject(header) && typeof header.id === "string") {
    const spawn = [header.source]
      .filter(isObject)
      .map(({ subagent }) => isObject(subagent) && subagent.thread_spawn)[0];
    return {
      source: "codex",
      id: header.id,
      startedAt: timeOf(header.timestamp) ?? timeOf(timestamp),
      cwd: stringOf(header.cwd),
      metadata: {
        agentVersion: stringOf(header.cli_version),
        gitBranch: isObject(header.git) ? stringOf(header.git.branch) : undefined,
        spawnedBy: isObject(spawn) ? stringOf(spawn.parent_thread_id) : undefined,
        lineage: stringOf(header.forked_from_id),
      },
    };
  }
  if ((type !== "response_item" && type !== "event_msg") || !isObject(payload)) return undefined;
  // The header is lost, but a rollout's name ends with its id.
  const id = /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/.exec(stemOf(path))?.[0] ?? stemOf(path);
  return { source: "codex", id, startedAt: timeOf(timestamp), metadata: {} };
}

/** A Codex fork copies the headers of its ancestors after its own, the oldest last. */
function withAncestor(identity: Identity, { payload }: JsonObject): Identity {
  const lineage = isObject(payload) ? stringOf(payload.forked_from_id ?? payload.id) : undefined;
  return lineage && lineage !== identity.id ? { ...identity, metadata: { ...identity.metadata, lineage } } : identity;
}

/** A resumed Claude Code chat begins with its parent's lines, under its parent's id. */
async function lastSessionId({ path, size }: FoundFile): Promise<string | undefined> {
  for (let tailBytes = 64 * 1024; ; tailBytes *= 32) {
    const reader = new LineReader(path, Math.max(0, size - tailBytes));
    let id: string | undefined;
    try {
      for (let lines = await reader.read(size); lines; lines = await reader.read(size)) {
        for (const { objects } of lines) for (const { sessionId } of objects) id = stringOf(sessionId) ?? id;
      }
    } finally {
      await reader.rest();
    }
    if (id !== undefined || tailBytes >= size) return id;
  }
}

export type Chat = [TranscriptFile, ...TranscriptFile[]];

/** What makes files one chat. Exports carry no id, so each stands alone. */
export const chatKey = ({ source, id, metadata }: TranscriptFile): string =>
  source === "export" ? `${source}/${id}/${metadata.firstRecord}` : `${source}/${id}`;

/** Oldest first, so that a fork finds its parent; in each chat, its own files before its subagents'. */
export function groupChats(files: Iterable<TranscriptFile>): Chat[] {
  const chats = new Map<string, Chat>();
  const ordered = [...files].sort((a, b) => Number(!!a.sidechain) - Number(!!b.sidechain) || a.startedAt - b.startedAt);
  for (const file of ordered) {
    const key = file.source === "export" ? file.path : chatKey(file);
    const chat = chats.get(key);
    if (chat) chat.push(file);
    else chats.set(key, [file]);
  }
  return [...chats.values()].filter((chat) => chat.some(({ found }) => found !== "beside"));
}
