import * as v from "valibot";
import { formatBytes } from "../limits.ts";
import { stubType } from "../records/block.ts";
import { asChatEvent, type ChatEvent, ContentBlock, noTokens, withUsage } from "../records/chat-events.ts";
import type { SessionRecord } from "../records/event.ts";
import type { MessageItem, ToolItem, TranscriptItem } from "./item.ts";
import { ToolOutputs } from "./tool-output.ts";

type Place = Pick<TranscriptItem, "seq" | "at" | "subagent">;

const roles = new Map<string, MessageItem["role"]>([
  ["agent_message_chunk", "agent"],
  ["agent_thought_chunk", "thought"],
  ["user_message_chunk", "user"],
]);

/** Updates about the agent's own state, which are not part of the conversation. */
const unseenUpdates = new Set([
  "available_commands_update",
  "config_option_update",
  "current_mode_update",
  "session_info_update",
  "usage_update",
]);

const Plan = v.array(v.object({ content: v.string(), status: v.fallback(v.string(), "pending") }));
const Content = v.array(ContentBlock);

const contextNotices = {
  native: "The agent resumed from its own memory of this chat.",
  transcript: "The agent started anew, and was given a transcript of this chat.",
};

/** Folds records into what a reader sees. It may start anywhere, in the middle of a message or a tool call too. */
export class Transcript {
  readonly items: TranscriptItem[] = [];
  /** Prompts that the host has accepted and not yet started, in order. */
  queued: readonly MessageItem[] = [];
  /** Where in `items` each tool call, request and plan is. */
  readonly #places = new Map<string, number>();
  readonly #toolOutputs = new ToolOutputs();
  /** The message that further chunks go to, for the agent and for each subagent. */
  readonly #streams = new Map<string | undefined, { index: number; messageId: unknown }>();
  #turnTokens = noTokens;
  #turnSeq = 0;

  constructor(records: Iterable<SessionRecord> = []) {
    for (const record of records) this.add(record);
  }

  add({ seq, at, event }: SessionRecord): void {
    const place: Place = typeof event.subagent === "string" ? { seq, at, subagent: event.subagent } : { seq, at };
    const known = asChatEvent(event);
    if (known) {
      this.#addKnown(known, place);
    } else if (event.type === stubType && typeof event.bytes === "number") {
      const text = `An event of ${formatBytes(event.bytes)} is too big for this copy. Its host has it.`;
      this.#push({ ...place, kind: "notice", level: "info", text, stub: true });
    } else {
      const text = typeof event.text === "string" ? event.text : undefined;
      this.#push({ ...place, kind: "event", type: event.type, text, event });
    }
  }

  #addKnown(event: ChatEvent, place: Place): void {
    switch (event.type) {
      case "agent.update":
        this.#addUpdate(event, place);
        break;
      case "prompt.queued":
        this.queued = [...this.queued, promptItem(event, place)];
        break;
      case "prompt.dropped":
        this.#unqueue(event.promptId);
        this.#push({
          ...place,
          kind: "notice",
          level: "warning",
          text: `A waiting prompt was not run: ${event.reason}`,
        });
        break;
      case "prompt.submitted":
        this.#unqueue(event.promptId);
        this.#places.delete(planKey(undefined));
        this.#turnSeq = place.seq;
        this.#turnTokens = noTokens;
        this.#push(promptItem(event, place));
        break;
      case "prompt.completed": {
        const { promptId, reason, error } = event;
        this.#push({ ...place, kind: "turn-end", promptId, reason, error, tokens: this.#turnTokens });
        this.#turnTokens = noTokens;
        break;
      }
      case "request.opened": {
        const { requestId, kind: requestKind, title, options, detail } = event;
        const item = { ...place, requestId, requestKind, title, options, detail };
        this.#put(`request ${requestId}`, { ...item, kind: "request", outcome: "open" });
        break;
      }
      case "request.closed": {
        const item = this.#get(`request ${event.requestId}`);
        if (item?.kind !== "request") break;
        const answer = item.options.find(({ optionId }) => optionId === event.optionId)?.name ?? event.text;
        this.#put(`request ${event.requestId}`, { ...item, outcome: event.outcome, answer });
        break;
      }
      case "usage.reported":
        this.#turnTokens = withUsage(this.#turnTokens, event);
        break;
      case "subagent.started":
        this.#push({
          ...place,
          kind: "subagent",
          subagent: event.subagent,
          title: event.title,
          toolCallId: event.toolCallId,
        });
        break;
      case "agent.started":
        if (event.context === "new") break;
        this.#push({ ...place, kind: "notice", level: "info", text: contextNotices[event.context] });
        break;
      case "context.compacted":
        this.#push({
          ...place,
          kind: "notice",
          level: "info",
          text: "The context was compacted.",
          detail: event.summary,
        });
        break;
      case "notice":
        this.#push({ ...place, kind: "notice", level: event.level ?? "info", text: event.text });
        break;
      case "session.updated":
        break;
    }
  }

  #addUpdate(event: ChatEvent<"agent.update">, place: Place): void {
    const { update } = event;
    const kind = update.sessionUpdate;
    const role = roles.get(kind);
    if (role && v.is(ContentBlock, update.content)) {
      this.#addChunk(role, update.content, update.messageId, place);
    } else if ((kind === "tool_call" || kind === "tool_call_update") && typeof update.toolCallId === "string") {
      this.#addToolUpdate(update.toolCallId, event, place);
    } else if (kind === "plan" && v.is(Plan, update.entries)) {
      const key = planKey(place.subagent);
      this.#put(key, { ...placeOf(this.#get(key) ?? place), kind: "plan", entries: v.parse(Plan, update.entries) });
    } else if (!unseenUpdates.has(kind)) {
      this.#push({ ...place, kind: "event", type: kind, text: undefined, event });
    }
  }

  #addChunk(role: MessageItem["role"], chunk: ContentBlock, messageId: unknown, place: Place): void {
    const stream = this.#streams.get(place.subagent);
    const open = stream && stream.messageId === messageId ? this.items[stream.index] : undefined;
    if (!stream || open?.kind !== "message" || open.role !== role) {
      this.#push({ ...place, kind: "message", role, content: [chunk] });
      this.#streams.set(place.subagent, { index: this.items.length - 1, messageId });
      return;
    }
    const last = open.content.at(-1);
    const joins = last?.type === "text" && chunk.type === "text";
    const content =
      joins && typeof last.text === "string" && typeof chunk.text === "string"
        ? open.content.with(-1, { ...last, text: last.text + chunk.text })
        : [...open.content, chunk];
    this.items[stream.index] = { ...open, content };
  }

  #addToolUpdate(toolCallId: string, event: ChatEvent<"agent.update">, place: Place): void {
    const key = `tool ${toolCallId}`;
    const update = this.#toolOutputs.restore(event);
    // Some agents number their calls anew in each turn, so a new one takes up no call that is finished or was cut short.
    const found = this.#get(key);
    const restarts =
      found?.kind === "tool" &&
      update.sessionUpdate === "tool_call" &&
      (found.seq < this.#turnSeq || /^(completed|failed)$/.test(found.status));
    if (restarts) this.#places.delete(key);
    const old: Partial<ToolItem> = found?.kind === "tool" && !restarts ? found : {};
    const text = (value: unknown): string | undefined => (typeof value === "string" ? value : undefined);
    this.#put(key, {
      ...place,
      ...old,
      kind: "tool",
      toolCallId,
      title: text(update.title) ?? old.title ?? "Tool call",
      toolKind: text(update.kind) ?? old.toolKind ?? "other",
      status: text(update.status) ?? old.status ?? "pending",
      content: v.is(Content, update.content) ? update.content : (old.content ?? []),
      rawInput: update.rawInput ?? old.rawInput,
      rawOutput: update.rawOutput ?? old.rawOutput,
    });
  }

  #unqueue(promptId: string): void {
    this.queued = this.queued.filter((prompt) => prompt.promptId !== promptId);
  }

  #push(item: TranscriptItem): void {
    this.#streams.delete(item.subagent);
    this.items.push(item);
  }

  #get(key: string): TranscriptItem | undefined {
    return this.items[this.#places.get(key) ?? -1];
  }

  #put(key: string, item: TranscriptItem): void {
    const index = this.#places.get(key);
    if (index !== undefined) {
      this.items[index] = item;
      return;
    }
    this.#places.set(key, this.items.length);
    this.#push(item);
  }
}

const planKey = (subagent: string | undefined): string => `plan ${subagent ?? ""}`;

function placeOf({ seq, at, subagent }: Place): Place {
  return subagent === undefined ? { seq, at } : { seq, at, subagent };
}

function promptItem({ promptId, content }: ChatEvent<"prompt.queued" | "prompt.submitted">, place: Place): MessageItem {
  return { ...place, kind: "message", role: "user", content, promptId };
}
