import * as v from "valibot";
import {
  type CallOutput,
  Count,
  Freshness,
  formatCursor,
  type Host,
  hasCode,
  isObject,
  parse,
  type Source,
  sumUsage,
  Tokens,
  Transcript,
  type TranscriptItem,
  textOf,
} from "#core";
import { type Chat, type ChatRange, readChat } from "./chat.ts";

export const Message = v.object({
  /** The record that began it. */
  seq: Count,
  at: v.number(),
  /** A prompt, all that the agent did in reply, or any other event with a `text`. */
  role: v.picklist(["user", "agent", "note"]),
  promptId: v.nullable(v.string()),
  /** What was said, without thoughts, tools or subagents. */
  text: v.string(),
  /** All of it, as the transcript fold gives it. */
  parts: v.array(v.custom<TranscriptItem>(isObject)),
  /** On a reply whose turn has ended, the reason. */
  stopReason: v.nullable(v.string()),
  /** On a reply, what its turn used. */
  tokens: v.nullable(Tokens),
  /** In US dollars. Null when no price is known. */
  cost: v.nullable(v.number()),
  unpricedTokens: v.number(),
});
export type Message = v.InferOutput<typeof Message>;

export const Messages = v.object({
  /** Oldest first. */
  items: v.array(Message),
  /** Whether the chat has records before these. */
  hasMore: v.boolean(),
  /** Pass it as `cursor` for the messages before these. */
  nextCursor: v.nullable(v.string()),
  address: v.string(),
  generation: v.string(),
  /** The place after these messages. */
  cursor: v.string(),
  freshness: Freshness,
  syncedAt: v.nullable(v.number()),
  /** Whether some that were asked for are missing, because their host is out of reach or damaged. */
  partial: v.boolean(),
});
export type Messages = v.InferOutput<typeof Messages>;

export interface MessagesOptions extends ChatRange {
  /** `omit` leaves out the bytes of images, audio and files, and says how many there were. */
  binary?: "include" | "omit" | undefined;
}

/** A chat as prompts and replies, with each reply's tokens and cost. */
export async function readMessages(host: Host, address: string, options: MessagesOptions = {}): Promise<Messages> {
  const { source } = host;
  parse(v.optional(v.pipe(Count, v.minValue(1))), options.lastTurns, "lastTurns");
  return messagesOf(source, await readChat(source, address, options), options.binary);
}

export async function messagesOf(source: Source, chat: Chat, binary: MessagesOptions["binary"]): Promise<Messages> {
  const { address, generation, freshness, syncedAt } = chat.row;
  const messages = groupMessages(new Transcript(chat.records).items);
  price(messages, await modelCalls(source, chat));
  const hasMore = chat.start.seq > 0;
  return {
    items: binary === "omit" ? JSON.parse(JSON.stringify(messages, withoutBytes)) : messages,
    hasMore,
    nextCursor: hasMore ? formatCursor(chat.start) : null,
    address,
    generation,
    cursor: formatCursor(chat.end),
    freshness,
    syncedAt,
    partial: chat.partial,
  };
}

export function groupMessages(items: readonly TranscriptItem[]): Message[] {
  const messages: Message[] = [];
  let promptId: string | null = null;
  let reply: Message | undefined;
  const begin = (
    { seq, at }: TranscriptItem,
    role: Message["role"],
    text: string,
    parts: TranscriptItem[],
  ): Message => {
    const unknown = { stopReason: null, tokens: null, cost: null, unpricedTokens: 0 };
    const message: Message = { seq, at, role, promptId, text, parts, ...unknown };
    messages.push(message);
    return message;
  };
  for (const item of items) {
    const main = item.subagent === undefined;
    if (main && item.kind === "message" && item.role === "user") {
      promptId = item.promptId ?? promptId;
      reply = undefined;
      begin(item, "user", textOf(item.content), [item]);
    } else if (main && (item.kind === "event" || item.kind === "notice") && item.text !== undefined) {
      begin(item, "note", item.text, [item]);
    } else if (item.kind === "turn-end") {
      reply ??= begin(item, "agent", "", []);
      Object.assign(reply, { promptId: item.promptId, stopReason: item.reason, tokens: item.tokens });
      reply.parts.push(item);
      [promptId, reply] = [null, undefined];
    } else if (item.kind !== "event" || reply) {
      reply ??= begin(item, "agent", "", []);
      reply.parts.push(item);
      const said = main && item.kind === "message" && item.role === "agent" ? textOf(item.content) : "";
      reply.text += reply.text && said ? `\n\n${said}` : said;
    }
  }
  return messages;
}

type ModelCalls = CallOutput<"usage.calls">["calls"];

/** Undefined from a source that keeps no usage, such as a bare journal. */
async function modelCalls(source: Source, { row, start, end, records }: Chat): Promise<ModelCalls | undefined> {
  if (!records.some(({ event }) => event.type === "usage.reported")) return [];
  try {
    const { generation, calls } = await source.call("usage.calls", { address: row.address, afterSeq: start.seq });
    return generation === row.generation ? calls.filter(({ seq }) => seq <= end.seq) : undefined;
  } catch (error) {
    if (hasCode(error, "unsupported", "not_found")) return undefined;
    throw error;
  }
}

/** Gives each model call to the last reply of its turn, or outside a turn to the reply before it. */
function price(messages: readonly Message[], calls: ModelCalls | undefined): void {
  const replies = messages.filter(({ role }) => role === "agent");
  const byPrompt = new Map(replies.map((reply) => [reply.promptId, reply]));
  const shares = new Map<Message, ModelCalls>();
  for (const call of calls ?? []) {
    const reply = call.promptId === null ? replies.findLast(({ seq }) => seq < call.seq) : byPrompt.get(call.promptId);
    if (reply && !shares.get(reply)?.push(call)) shares.set(reply, [call]);
  }
  for (const reply of replies) {
    const share = shares.get(reply);
    if (share) {
      const { totalTokens: _, totalCost: cost, unpricedTokens, ...tokens } = sumUsage(share);
      Object.assign(reply, { tokens, cost, unpricedTokens });
    } else if (calls) {
      reply.tokens = null;
    } else {
      reply.unpricedTokens = Object.values(reply.tokens ?? {}).reduce((sum, count) => sum + count, 0);
    }
  }
}

const dataUrl = /^data:[^,]{0,200};base64,/;

/** A JSON replacer. Tools' raw output has attachments too, so it goes by shape, at any depth. */
function withoutBytes(_key: string, value: unknown): unknown {
  if (!isObject(value)) return value;
  const encoded =
    typeof value.mimeType === "string" ||
    /^(image|audio|base64)$/.test(typeof value.type === "string" ? value.type : "");
  const field = Object.keys(value).find((key) => {
    const text = value[key];
    if (typeof text !== "string") return false;
    if (key === "blob" || key === "base64" || (key === "data" && encoded)) return true;
    return /ur[il]$/i.test(key) && dataUrl.test(text);
  });
  if (field === undefined) return value;
  const { [field]: bytes, ...rest } = value;
  return withoutBytes(field, {
    ...rest,
    omittedBytes: Buffer.byteLength(String(bytes).replace(dataUrl, ""), "base64"),
  });
}
