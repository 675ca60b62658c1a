import * as v from "valibot";
import { Address } from "../address.ts";
import { WorkspaceName } from "../grant.ts";
import { Count, Generation } from "../records/cursor.ts";
import { Freshness } from "../rows/row.ts";
import { type CallDefinition, Done, NoInput } from "./definition.ts";

export const searchLimits = { textChars: 1000, defaultHits: 20, hits: 1000 } as const;

/** Which sessions an answer draws on. Sessions outside it have no effect on the answer. Access checks force it. */
export const Reach = v.object({
  /** False leaves out the copies of peers' sessions. */
  peers: v.optional(v.boolean()),
  /** Only this host's own sessions in this workspace. */
  workspace: v.optional(WorkspaceName),
});
export type Reach = v.InferOutput<typeof Reach>;

/** A chat that an answer saw only part of, or saw as it was some time ago. */
export const Gap = v.object({
  address: v.string(),
  /** The records that were seen. With none, `lastSeq` is 0. */
  firstSeq: Count,
  lastSeq: Count,
  /** Whether the chat has records that were not seen. */
  partial: v.boolean(),
  /** Whether its host may have records that this machine has not heard of. */
  stale: v.boolean(),
  syncedAt: v.nullable(v.number()),
});
export type Gap = v.InferOutput<typeof Gap>;

export const SearchHit = v.object({
  address: v.string(),
  generation: Generation,
  /** The record in which the match begins. */
  seq: Count,
  at: v.number(),
  title: v.nullable(v.string()),
  freshness: Freshness,
  /** One line of plain text around the match. */
  snippet: v.string(),
  /** Where in `snippet` the terms are. */
  marks: v.array(v.object({ start: Count, end: Count })),
});
export type SearchHit = v.InferOutput<typeof SearchHit>;

export const SearchResult = v.object({
  /** The most recent chat first, and within a chat the latest match first. */
  hits: v.array(SearchHit),
  hasMore: v.boolean(),
  /** Pass it as `after` for the next hits. */
  next: v.nullable(v.string()),
  gaps: v.array(Gap),
});
export type SearchResult = v.InferOutput<typeof SearchResult>;

const figures = {
  /** Uncached input. */
  input: v.number(),
  output: v.number(),
  cacheRead: v.number(),
  cacheWrite: v.number(),
  totalTokens: v.number(),
  /** In US dollars, for the tokens that have a price. Null if there are tokens and none of them has. */
  totalCost: v.nullable(v.number()),
  unpricedTokens: v.number(),
};
export const UsageTotals = v.object(figures);
export type UsageTotals = v.InferOutput<typeof UsageTotals>;

/** Dollars, from billionths of one. What had no price never becomes a cost of zero. */
export function costOf(nanos: number, totalTokens: number, unpricedTokens: number): number | null {
  return nanos === 0 && totalTokens > 0 && unpricedTokens === totalTokens ? null : nanos / 1e9;
}

/** Adds up figures. What had no price stays apart. */
export function sumUsage(parts: Iterable<UsageTotals>): UsageTotals {
  const sum = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, totalTokens: 0, unpricedTokens: 0 };
  let cost = 0;
  for (const part of parts) {
    sum.input += part.input;
    sum.output += part.output;
    sum.cacheRead += part.cacheRead;
    sum.cacheWrite += part.cacheWrite;
    sum.totalTokens += part.totalTokens;
    sum.unpricedTokens += part.unpricedTokens;
    cost += part.totalCost ?? 0;
  }
  return { ...sum, totalCost: costOf(Math.round(cost * 1e9), sum.totalTokens, sum.unpricedTokens) };
}

const name = v.nullable(v.string());

export const UsageTurn = v.object({
  /** Null for usage that was reported before any prompt. */
  promptId: name,
  /** The record that opened the turn. */
  seq: Count,
  at: v.number(),
  ...figures,
  /** The session's totals up to and with this turn. */
  running: UsageTotals,
});
export type UsageTurn = v.InferOutput<typeof UsageTurn>;

export const UsageReport = v.object({
  totals: UsageTotals,
  /** Oldest first. `date` is `YYYY-MM-DD` in `timeZone`. */
  daily: v.array(v.object({ date: v.string(), ...figures, models: v.array(v.object({ model: name, ...figures })) })),
  models: v.array(v.object({ model: name, provider: name, ...figures })),
  agents: v.array(v.object({ agent: name, ...figures })),
  workspaces: v.array(v.object({ workspace: name, ...figures })),
  /** A deleted session keeps its figures, and loses its title. */
  sessions: v.array(
    v.object({ address: v.string(), generation: Generation, title: name, deleted: v.boolean(), ...figures }),
  ),
  /** Only when one session was asked for. */
  turns: v.optional(v.array(UsageTurn)),
  /** Only when one session was asked for: what it holds that is counted under another, such as a fork's parent. */
  shared: v.optional(UsageTotals),
  providers: v.array(v.string()),
  timeZone: v.string(),
  /** The time of the latest model call that is counted. */
  updatedAt: v.nullable(v.number()),
  gaps: v.array(Gap),
});
export type UsageReport = v.InferOutput<typeof UsageReport>;

export const ModelCall = v.object({
  /** The record that first reported it in this session. The figures are those of its largest report. */
  seq: Count,
  at: v.number(),
  /** The turn that it belongs to. */
  promptId: name,
  subagent: name,
  model: name,
  provider: name,
  ...figures,
});
export type ModelCall = v.InferOutput<typeof ModelCall>;

const Day = v.pipe(v.string(), v.regex(/^\d{4}-\d\d-\d\d$/, "write a day as YYYY-MM-DD"));

export const insightCalls = {
  /** Every word must be in one message, in any order. "Quoted words" must be next to each other. */
  search: {
    input: v.object({
      ...Reach.entries,
      text: v.pipe(v.string(), v.maxLength(searchLimits.textChars, `at most ${searchLimits.textChars} characters`)),
      /** Only this chat. */
      address: v.optional(Address),
      limit: v.optional(v.pipe(Count, v.minValue(1), v.maxValue(searchLimits.hits))),
      after: v.optional(v.pipe(v.string(), v.maxLength(200))),
    }),
    output: SearchResult,
    scope: "read",
    route: "host",
  },
  /** `since` and `until` are both included, and are days in `tz`: an IANA name or an offset, UTC by default. */
  usage: {
    input: v.object({
      ...Reach.entries,
      address: v.optional(Address),
      since: v.optional(Day),
      until: v.optional(Day),
      tz: v.optional(v.pipe(v.string(), v.maxLength(100))),
      /** List only this many of the most costly `sessions`. Every other figure still covers them all. */
      maxSessions: v.optional(Count),
    }),
    output: UsageReport,
    scope: "read",
    route: "host",
  },
  /** The model calls in one chat, in order and priced, with those that it shares with a chat it was forked from. */
  "usage.calls": {
    input: v.object({ address: Address, afterSeq: v.optional(Count) }),
    output: v.object({ generation: Generation, calls: v.array(ModelCall) }),
    scope: "read",
    route: "host",
  },
  /** Makes the search index and the usage rollups again, at today's price list. Deleted chats keep their figures. */
  "insights.rebuild": { input: NoInput, output: Done, scope: "owner", route: "host" },
} satisfies Record<string, CallDefinition>;
