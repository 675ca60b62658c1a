// A chat's log is what its records say about usage, without any of their text. It outlives the chat, and the rollups
// are made from it.

import { createHash } from "node:crypto";
import * as v from "valibot";
import { asChatEvent, Count, limits, type SessionRecord, Tokens, truncate } from "#core";

const place = { seq: Count, at: v.number() };
const Name = v.nullable(v.string());
const TurnStart = v.object({ kind: v.literal("turn"), ...place, promptId: v.string() });

/** A sum of whole billionths of a dollar is exact up to about nine million dollars. No one call costs that. */
const Cost = v.pipe(v.number(), v.minValue(0), v.maxValue(1e6));

const Report = v.object({
  kind: v.literal("report"),
  ...place,
  /** A hash of its `usageId`. */
  callId: v.string(),
  model: Name,
  provider: Name,
  subagent: Name,
  tokens: Tokens,
  cacheWriteHour: Count,
  /** In US dollars, if the agent said. */
  cost: v.nullable(Cost),
});
/** One report of a model call. The same call may be reported again, here or in another chat. */
export type Report = v.InferOutput<typeof Report>;

export const LogEntry = v.variant("kind", [TurnStart, Report]);
export type LogEntry = v.InferOutput<typeof LogEntry>;

const name = (text: string | undefined): string | null => (text ? truncate(text, limits.idBytes) : null);

export function logEntryOf({ seq, at, event }: SessionRecord): LogEntry | undefined {
  if (event.type !== "usage.reported" && event.type !== "prompt.submitted") return undefined;
  const known = asChatEvent(event);
  if (known?.type === "prompt.submitted") return { kind: "turn", seq, at, promptId: name(known.promptId) ?? "" };
  if (known?.type !== "usage.reported") return undefined;
  const { usageId, tokens, cacheWriteHour = 0 } = known;
  const cost = v.is(Cost, known.cost) ? known.cost : null;
  if (tokenCount(tokens) === 0 && !cost) return undefined;
  const callId = createHash("sha256").update(usageId, "utf16le").digest("base64url").slice(0, 22);
  const names = { model: name(known.model), provider: name(known.provider), subagent: name(known.subagent) };
  return { kind: "report", seq, at, callId, ...names, tokens, cacheWriteHour, cost };
}

export function tokenCount({ input, output, cacheRead, cacheWrite }: Tokens): number {
  return input + output + cacheRead + cacheWrite;
}

/** Negative if `a` is the larger report of a call: more tokens, or as many and more cost reported. */
export function largestFirst(a: Pick<Report, "tokens" | "cost">, b: Pick<Report, "tokens" | "cost">): number {
  return tokenCount(b.tokens) - tokenCount(a.tokens) || (b.cost ?? -1) - (a.cost ?? -1);
}

/** A log with each call once: where it was first reported, with the figures of its largest report. */
export function settle(log: readonly LogEntry[]): LogEntry[] {
  const entries = new Map<string | number, LogEntry>();
  for (const entry of log) {
    const key = entry.kind === "turn" ? entry.seq : entry.callId;
    const first = entries.get(key);
    if (!first) entries.set(key, entry);
    else if (first.kind === "report" && entry.kind === "report" && largestFirst(entry, first) < 0) {
      entries.set(key, { ...entry, seq: first.seq, at: first.at });
    }
  }
  return [...entries.values()];
}
