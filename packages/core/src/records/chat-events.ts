// The events that afterseq itself writes. Live agents and importers write the same ones.
// Anyone may append an event of one of these types, so a fold checks each against its schema before trusting it.

import * as v from "valibot";
import { Count } from "./cursor.ts";
import type { SessionEvent } from "./event.ts";

/** An ACP content block: text, an image, a resource. Kinds that we do not know pass through. */
export const ContentBlock = v.looseObject({ type: v.string() });
export type ContentBlock = v.InferOutput<typeof ContentBlock>;

export const Tokens = v.object({
  /** Uncached input. */
  input: Count,
  output: Count,
  cacheRead: Count,
  cacheWrite: Count,
});
export type Tokens = v.InferOutput<typeof Tokens>;

export const RequestOption = v.object({ optionId: v.string(), name: v.string(), kind: v.string() });
export type RequestOption = v.InferOutput<typeof RequestOption>;

const Repeat = v.object({
  /** A string or an array in the update. */
  path: v.array(v.union([v.string(), v.number()])),
  /** How many characters or items were left out. They are in the last value that this tool call had at `path`. */
  keep: Count,
  /** Where they start in that value, and where they go in this one. Both are 0 unless the output scrolls. */
  from: v.optional(Count),
  at: v.optional(Count),
});
export type Repeat = v.InferOutput<typeof Repeat>;

/** Set on events that a subagent produced: the id that its `subagent.started` gave. */
const subagent = v.optional(v.string());
const prompt = { promptId: v.string(), content: v.array(ContentBlock) };

export const chatEvents = {
  /** Accepted during another turn. It waits until its `prompt.submitted`, or is given up by a `prompt.dropped`. */
  "prompt.queued": v.object({ type: v.literal("prompt.queued"), ...prompt }),
  "prompt.dropped": v.object({ type: v.literal("prompt.dropped"), promptId: v.string(), reason: v.string() }),
  /** Opens a turn. */
  "prompt.submitted": v.object({ type: v.literal("prompt.submitted"), ...prompt }),
  /** A cancel that another host on the journal must act on, or that has a key. `promptId` is empty if it found none. */
  "prompt.cancelling": v.object({ type: v.literal("prompt.cancelling"), promptId: v.string() }),
  /** Ends a turn. `reason` is an ACP stop reason (`end_turn`, `cancelled`, …), `error` or `interrupted`. */
  "prompt.completed": v.object({
    type: v.literal("prompt.completed"),
    promptId: v.string(),
    reason: v.string(),
    error: v.optional(v.string()),
  }),
  /** An ACP session update, in the shape that the agent sent. */
  "agent.update": v.object({
    type: v.literal("agent.update"),
    update: v.looseObject({ sessionUpdate: v.string() }),
    /** For a tool call that reports all its output so far: what was left out of `update` for being a repeat. */
    extends: v.optional(v.array(Repeat)),
    subagent,
  }),
  /** An agent process took the session up: as new, from its own memory, or from a transcript that we gave it. */
  "agent.started": v.object({
    type: v.literal("agent.started"),
    agentSessionId: v.string(),
    context: v.picklist(["new", "native", "transcript"]),
  }),
  "subagent.started": v.object({
    type: v.literal("subagent.started"),
    subagent: v.string(),
    title: v.string(),
    toolCallId: v.optional(v.string()),
  }),
  /** The agent waits for the user. `kind` is `permission`, `question`, or one that we do not know. */
  "request.opened": v.object({
    type: v.literal("request.opened"),
    requestId: v.string(),
    kind: v.string(),
    title: v.string(),
    options: v.array(RequestOption),
    /** The request as the agent sent it. */
    detail: v.optional(v.unknown()),
  }),
  "request.closed": v.object({
    type: v.literal("request.closed"),
    requestId: v.string(),
    outcome: v.picklist(["answered", "cancelled"]),
    optionId: v.optional(v.string()),
    text: v.optional(v.string()),
  }),
  "usage.reported": v.object({
    type: v.literal("usage.reported"),
    /** Names the model call wherever it is copied to, so that it is counted once, at its largest. */
    usageId: v.string(),
    model: v.optional(v.string()),
    provider: v.optional(v.string()),
    tokens: Tokens,
    /** How much of `tokens.cacheWrite` was kept for an hour, which costs more. */
    cacheWriteHour: v.optional(Count),
    /** In US dollars, when the agent reported it. */
    cost: v.optional(v.number()),
    /** What this session reported before under the same `usageId`. */
    replaces: v.optional(Tokens),
    subagent,
  }),
  "session.updated": v.object({
    type: v.literal("session.updated"),
    title: v.optional(v.string()),
    /** Merged into the row's. Null removes a key. */
    metadata: v.optional(v.record(v.string(), v.nullable(v.string()))),
  }),
  /** The agent replaced its earlier context with a summary. */
  "context.compacted": v.object({ type: v.literal("context.compacted"), summary: v.optional(v.string()), subagent }),
  /** A remark that is neither the user's nor the agent's. */
  notice: v.object({
    type: v.literal("notice"),
    text: v.string(),
    level: v.optional(v.picklist(["info", "warning", "error"])),
    subagent,
  }),
};

export type ChatEventType = keyof typeof chatEvents;
export type ChatEvent<T extends ChatEventType = ChatEventType> = v.InferOutput<(typeof chatEvents)[T]>;

const schemas = new Map(Object.entries(chatEvents));

/** The event as one of ours, or undefined if it is of another type or not of that type's shape. */
export function asChatEvent(event: SessionEvent): ChatEvent | undefined {
  const schema = schemas.get(event.type);
  const result = schema && v.safeParse(schema, event, { abortEarly: true });
  return result?.success ? result.output : undefined;
}

/** The text blocks of a prompt or a message, joined. */
export function textOf(content: readonly ContentBlock[]): string {
  return content.flatMap(({ text }) => (typeof text === "string" ? [text] : [])).join("\n");
}

export const noTokens: Tokens = Object.freeze({ input: 0, output: 0, cacheRead: 0, cacheWrite: 0 });

/** `total` after one more report. */
export function withUsage(total: Tokens, { tokens, replaces = noTokens }: ChatEvent<"usage.reported">): Tokens {
  const sum = (kind: keyof Tokens): number => total[kind] + tokens[kind] - replaces[kind];
  return { input: sum("input"), output: sum("output"), cacheRead: sum("cacheRead"), cacheWrite: sum("cacheWrite") };
}
