// Transcripts made to order, and ways to look at what became of them.

import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { importTranscripts } from "#agents";
import { Transcript, textOf } from "#core";
import { openJournal } from "#journal";
import { toJsonLines } from "../support/cli.ts";
import { closing, readAll, scratch } from "../support/scratch.ts";

export const start = Date.parse("2026-03-01T10:00:00Z");
let serial = 0;

/** Makes Claude Code's lines, a second apart. */
export function claude(sessionId = "chat", common = {}, from = start) {
  let at = from;
  const line = (type, fields = {}) => {
    at += 1000;
    const timestamp = new Date(at).toISOString();
    return { sessionId, cwd: "/app", ...common, type, uuid: `u${++serial}`, timestamp, ...fields };
  };
  const user = (content, fields?) => line("user", { message: { role: "user", content }, ...fields });
  const assistant = (block, { id = `m${++serial}`, output = 5, stop = null, ...fields } = {}) => {
    const usage = { input_tokens: 10, output_tokens: output };
    const message = { id, model: "claude-sonnet-4-5", content: [block], stop_reason: stop, usage };
    return line("assistant", { requestId: `r-${id}`, message, ...fields });
  };
  const say = (text, options?) => assistant({ type: "text", text }, options);
  return {
    line,
    user,
    assistant,
    say,
    call: (id, name, input, options?) => assistant({ type: "tool_use", id, name, input }, options),
    result: (id, content, more?) => user([{ type: "tool_result", tool_use_id: id, content, ...more }]),
    turn: (name) => [user(`ask ${name}`), say(`reply ${name}`, { stop: "end_turn" })],
  };
}

/** Makes Codex's lines, a second apart. */
export function codex(from = start) {
  let at = from;
  const line = (type, payload) => {
    at += 1000;
    return { timestamp: new Date(at).toISOString(), type, payload };
  };
  const item = (type, fields) => line("response_item", { type, ...fields });
  const event = (type, fields = {}) => line("event_msg", { type, ...fields });
  const message = (role, ...texts) => item("message", { role, content: texts.map((text) => ({ type: "text", text })) });
  const usage = ([input, cached, output]) => ({
    input_tokens: input,
    cached_input_tokens: cached,
    output_tokens: output,
  });
  return {
    line,
    item,
    event,
    message,
    usage,
    header: (id, fields?) => line("session_meta", { id, cwd: "/app", model_provider: "openai", ...fields }),
    ask: (text) => [message("user", text), event("user_message", { message: text })],
    say: (text) => [event("agent_message", { message: text }), message("assistant", text)],
    count: (total, last = total) =>
      event("token_count", { info: { total_token_usage: usage(total), last_token_usage: usage(last) } }),
  };
}

/** A journal and a folder of transcripts, both scratch. */
export async function setUp() {
  const [folder, bookmarks] = [scratch(), scratch()];
  const journal = closing(await openJournal({ path: scratch() }));
  const records = async (id = "chat") => readAll(await journal.session(id));
  const items = async (id?) => new Transcript(await records(id)).items;
  return {
    folder,
    bookmarks,
    journal,
    records,
    items,
    write(name, content) {
      const path = join(folder, name);
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, Array.isArray(content) ? toJsonLines(content) : content);
      return path;
    },
    run: (paths = [folder], options = {}) => importTranscripts(journal, paths, options),
    row: (id = "chat") => journal.call("row", { address: id }),
    /** The text of each message; none if there is no such session yet. */
    said: async (id?) =>
      (await items(id).catch(() => [])).flatMap((item) => (item.kind === "message" ? [textOf(item.content)] : [])),
    events: async (type, id?) => (await records(id)).map(({ event }) => event).filter((event) => event.type === type),
  };
}

export const spoken = (...names) => names.flatMap((name) => [`ask ${name}`, `reply ${name}`]);

/** Each model call once, at its largest, over these sessions. */
export async function totalUsage(journal, rows?) {
  const largest = new Map();
  for (const row of rows ?? (await journal.list())) {
    for (const { event } of await readAll(journal.handle(row))) {
      if (event.type !== "usage.reported") continue;
      const before = largest.get(event.usageId);
      if (!before || event.tokens.output > before.output) largest.set(event.usageId, event.tokens);
    }
  }
  const total = { input: 0, output: 0, cacheWrite: 0, cacheRead: 0 };
  for (const tokens of largest.values()) for (const kind in total) total[kind] += tokens[kind];
  return total;
}
