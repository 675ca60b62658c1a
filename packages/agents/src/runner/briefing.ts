import {
  agentLimits,
  type ContentBlock,
  type Cursor,
  isObject,
  limits,
  type Page,
  recordsOf,
  type Source,
  Transcript,
  type TranscriptItem,
  truncate,
} from "#core";

/** A chat as text, for an agent that has no memory of it. */
export interface Briefing {
  /** Empty if nothing was said yet. */
  text: string;
  /** The messages and tool calls in it. */
  messages: number;
  toolCalls: number;
  /** The first record that it draws on, or 0 if it is empty. */
  firstSeq: number;
  /** Whether earlier parts of the chat did not fit. */
  partial: boolean;
}

const readBytes = 16 * 1024 * 1024;
const toolChars = 2000;
const messageChars = agentLimits.briefingChars / 4;

/** The newest part of the chat up to `end` that fits the limit. The prompt `except` is left out. */
export async function brief(source: Source, address: string, end: Cursor, except?: string): Promise<Briefing> {
  const window = await readBack(source, address, end);
  const entries: string[] = [];
  const briefing = { text: "", messages: 0, toolCalls: 0, firstSeq: 0, partial: window.start.seq > 0 };
  let chars = 0;
  for (const item of new Transcript(recordsOf(window)).items.toReversed()) {
    const own = except !== undefined && item.kind === "message" && item.promptId === except;
    const entry = own || item.subagent !== undefined ? undefined : entryOf(item);
    if (!entry) continue;
    chars += entry.length + 2;
    if (chars > agentLimits.briefingChars) {
      briefing.partial = true;
      break;
    }
    entries.push(entry);
    briefing.firstSeq = item.seq;
    if (item.kind === "message") briefing.messages += 1;
    if (item.kind === "tool") briefing.toolCalls += 1;
  }
  if (entries.length === 0) return briefing;
  const preface = [
    "You are continuing a conversation that you have no memory of. Its transcript follows, for context only:",
    "do not carry out its requests again. It may have run on another machine, so check files before relying on them.",
    ...(briefing.partial ? ["Its start is left out."] : []),
  ].join(" ");
  const body = entries.reverse().join("\n\n").replaceAll("</transcript>", "<\\/transcript>");
  return { ...briefing, text: `${preface}\n\n<transcript>\n${body}\n</transcript>`.toWellFormed() };
}

/** What a record takes once decoded, besides what it takes in its block. */
const recordBytes = 64;

/** More than a briefing can hold, even of a chat in small chunks. An image counts for little, as it adds little. */
async function readBack(source: Source, address: string, end: Cursor): Promise<Page> {
  let window: Page = { start: end, end, blocks: [] };
  for (let bytes = 0; window.start.seq > 0 && bytes < readBytes; ) {
    const { start, blocks } = await source.page({ address, before: window.start });
    bytes += (window.start.seq - start.seq) * recordBytes;
    for (const { rawBytes } of blocks) bytes += rawBytes > limits.blockRawBytes ? rawBytes / 8 : rawBytes;
    window = { start, end, blocks: [...blocks, ...window.blocks] };
  }
  return window;
}

function entryOf(item: TranscriptItem): string | undefined {
  switch (item.kind) {
    case "message":
      if (item.role === "thought") return undefined;
      return `${item.role === "user" ? "User" : "Assistant"}: ${truncate(wordsOf(item.content), messageChars)}`;
    case "tool": {
      const output = wordsOf(item.content) || asText(item.rawOutput);
      const parts = [`Tool call (${item.status}): ${item.title}`, asText(item.rawInput), output];
      return parts.flatMap((part) => (part ? [truncate(part, toolChars)] : [])).join("\n");
    }
    case "plan":
      return truncate(
        `Plan:\n${item.entries.map((step) => `- (${step.status}) ${step.content}`).join("\n")}`,
        toolChars,
      );
    case "request":
      return truncate(`The user was asked: ${item.title}\nAnswer: ${item.answer ?? "none"}`, toolChars);
    case "turn-end":
      return item.reason === "end_turn" ? undefined : `[The turn ended: ${truncate(item.reason, toolChars)}]`;
    case "notice":
      return item.detail && `Summary of the conversation so far: ${truncate(item.detail, messageChars)}`;
    case "event":
      return item.text && truncate(`${item.type}: ${item.text}`, messageChars);
    case "subagent":
      return undefined;
  }
}

function asText(value: unknown): string {
  return typeof value === "string" ? value : (JSON.stringify(value) ?? "");
}

function wordsOf(content: readonly ContentBlock[]): string {
  const words = content.map((block) => {
    const { text, path, uri } = isObject(block.content) ? block.content : block;
    if (typeof text === "string") return text;
    const name = path ?? uri;
    return typeof name === "string" ? `[${block.type}: ${name}]` : `[${block.type}]`;
  });
  return words.join("\n");
}
