import { asChatEvent, isObject, type SessionEvent, type SessionRecord, searchLimits } from "#core";

/** What a reader would take for one piece of text: a prompt, a reply with its chunks joined, a tool's output. */
export interface Passage {
  text: string;
  /** The records that it came in, and where in `text` each begins. */
  readonly parts: { offset: number; record: SessionRecord }[];
  /** How much of `text` repeats an earlier passage, and is here only for a match that begins in it. */
  readonly repeated: number;
}

/** Between unrelated strings. It is not white space, so no phrase runs across it. */
const separator = "\0";

const chunkKinds = new Set<unknown>(["agent_message_chunk", "agent_thought_chunk", "user_message_chunk"]);

/** The fields of our own events that a reader sees. Any event's `text` is searched besides. */
const shownFields = new Map([
  ["prompt.submitted", "content"],
  ["prompt.completed", "error"],
  ["request.opened", "title"],
  ["subagent.started", "title"],
  ["context.compacted", "summary"],
]);
const unshownKeys = new Set(["type", "mimeType", "media_type", "_meta", "annotations", "terminalId"]);
const binaryKeys = new Set(["data", "blob", "base64"]);

/** A tool's output often comes twice, as content and raw. Comparing with a few is far cheaper than hashing it. */
const comparedStrings = 32;

function collect(value: unknown, into: string[]): string[] {
  if (typeof value === "string") {
    if (value !== "" && !into.includes(value, -comparedStrings) && !/^data:[\w/+.-]+;base64,/.test(value)) {
      into.push(value);
    }
  } else if (Array.isArray(value)) {
    for (const item of value) collect(item, into);
  } else if (isObject(value)) {
    const binary = "mimeType" in value || "media_type" in value || "blob" in value || "base64" in value;
    for (const key in value) if (!unshownKeys.has(key) && !(binary && binaryKeys.has(key))) collect(value[key], into);
  }
  return into;
}

const textIn = (...values: unknown[]): string => collect(values, []).join(separator);

function stringAt(value: unknown, path: readonly unknown[]): string {
  const found = path.reduce<unknown>(
    (inner, key) => (Array.isArray(inner) ? inner[Number(key)] : isObject(inner) ? inner[String(key)] : undefined),
    value,
  );
  return typeof found === "string" ? found : "";
}

/** The end of a string that a tool keeps adding to, and the length of all of it. */
interface Tail {
  text: string;
  length: number;
}

/** Folds records into passages. It may start anywhere. It skips the schemas, since it sees every record there is. */
export class Passages {
  readonly all: Passage[] = [];
  /** The message that further chunks go to, for the agent and for each subagent. */
  readonly #streams = new Map<unknown, { passage: Passage; kind: unknown; messageId: unknown }>();
  /** The last update of each tool call that is still running. */
  readonly #tools = new Map<unknown, { record: SessionRecord; tails: Map<string, Tail> }>();

  constructor(records: Iterable<SessionRecord>) {
    for (const record of records) this.#add(record);
  }

  /** The first record of anything that the next record may continue. */
  get openSince(): number | undefined {
    let first: number | undefined;
    const take = (record: SessionRecord | undefined): void => {
      if (record) first = Math.min(first ?? record.seq, record.seq);
    };
    for (const { passage } of this.#streams.values()) take(passage.parts[0]?.record);
    for (const { record } of this.#tools.values()) if (hasOutput(record.event)) take(record);
    return first;
  }

  #add(record: SessionRecord): void {
    const { event } = record;
    if (event.type === "agent.update" && isObject(event.update)) {
      this.#addUpdate(record, event.update);
    } else if (event.type === "prompt.submitted" || event.type === "prompt.completed") {
      this.#streams.clear();
      this.#tools.clear();
    }
    const field = shownFields.get(event.type);
    if (field !== undefined) this.#push(record, textIn(event[field]));
    if (typeof event.text === "string") this.#push(record, event.text);
  }

  #addUpdate(record: SessionRecord, update: Record<string, unknown>): void {
    const kind = update.sessionUpdate;
    if (chunkKinds.has(kind)) {
      this.#addChunk(record, update);
    } else if (kind === "tool_call" || kind === "tool_call_update") {
      if (kind === "tool_call") this.#streams.delete(record.event.subagent);
      this.#addToolUpdate(record, update);
    } else if (kind === "plan" && Array.isArray(update.entries)) {
      this.#push(record, textIn(update.entries.map((entry) => stringAt(entry, ["content"]))));
    }
  }

  #addChunk(record: SessionRecord, { sessionUpdate: kind, messageId, content }: Record<string, unknown>): void {
    const text = isObject(content) && typeof content.text === "string" ? content.text : separator + textIn(content);
    const stream = this.#streams.get(record.event.subagent);
    if (stream && stream.kind === kind && stream.messageId === messageId) {
      stream.passage.parts.push({ offset: stream.passage.text.length, record });
      stream.passage.text += text;
      return;
    }
    const passage = this.#push(record, text);
    if (passage) this.#streams.set(record.event.subagent, { passage, kind, messageId });
    else this.#streams.delete(record.event.subagent);
  }

  #addToolUpdate(record: SessionRecord, update: Record<string, unknown>): void {
    const { toolCallId, title, rawInput, content, rawOutput, locations, status } = update;
    this.#push(record, textIn(title, rawInput, content, rawOutput, locations));
    const last = this.#tools.get(toolCallId);
    const tails = new Map<string, Tail>();
    const known = record.event.extends === undefined ? undefined : asChatEvent(record.event);
    // Where an update leaves out what it repeats, the seam between that and what it adds is a passage too.
    for (const { path, keep, from = 0, at = 0 } of (known?.type === "agent.update" && known.extends) || []) {
      const whole = stringAt(last?.record.event.update, path);
      const before = last?.tails.get(String(path)) ?? { text: whole, length: whole.length };
      const cutChars = before.length - (from + keep);
      const keptChars = cutChars < 0 ? 0 : Math.max(0, before.text.length - cutChars);
      const kept = before.text.slice(0, keptChars).slice(-searchLimits.textChars);
      const added = stringAt(update, path).slice(at);
      tails.set(String(path), { text: kept + added, length: at + keep + added.length });
      if (kept !== "") this.#push(record, kept + added.slice(0, searchLimits.textChars), kept.length);
    }
    if (status === "completed" || status === "failed") this.#tools.delete(toolCallId);
    else this.#tools.set(toolCallId, { record, tails });
  }

  #push(record: SessionRecord, text: string, repeated = 0): Passage | undefined {
    if (text === "") return undefined;
    const passage = { text, parts: [{ offset: 0, record }], repeated };
    this.all.push(passage);
    return passage;
  }
}

function hasOutput({ update }: SessionEvent): boolean {
  return isObject(update) && update.sessionUpdate === "tool_call_update";
}

/** The passages that have a part after `seq`. */
export function reaching({ all }: Passages, seq: number): Passage[] {
  return all.filter(({ parts }) => (parts.at(-1)?.record.seq ?? 0) > seq);
}
