// Transcripts of any size, shaped like real ones. Each shape gives lines without end, and the events that each makes.

import { randomBytes, randomUUID } from "node:crypto";
import { closeSync, openSync, writeSync } from "node:fs";

let seed = 1;
const random = () => {
  seed = (Math.imul(seed, 1_664_525) + 1_013_904_223) >>> 0;
  return seed / 2 ** 32;
};
const letters = "eeetttaaooiinnsshrdlcumwfgypbvk";
const words = Array.from({ length: 3000 }, () =>
  Array.from({ length: 2 + random() * 8 }, () => letters[Math.floor(random() * letters.length)]).join(""),
);
const joints = [" ", " ", " ", " ", ".", "(", ");\n    ", ' = "', '", ', ",\n  "];
/** Text that deflates about as well as source code does. */
const corpus = Array.from(
  { length: 500_000 },
  () => words[Math.floor(random() ** 6 * words.length)] + joints[Math.floor(random() * joints.length)],
).join("");
const text = (chars: number) => {
  const from = Math.floor(random() * (corpus.length - chars));
  return corpus.slice(from, from + Math.ceil(chars * (0.5 + random())));
};

let clock = Date.parse("2026-01-01T00:00:00Z");
const tick = () => {
  clock += 137;
  return clock;
};
const now = () => new Date(tick()).toISOString();

const claudeLine = (type: string, message: object, more = {}) => ({
  parentUuid: randomUUID(),
  isSidechain: false,
  userType: "external",
  cwd: "/srv/app",
  sessionId: "big",
  version: "2.1.0",
  gitBranch: "main",
  type,
  message,
  uuid: randomUUID(),
  timestamp: now(),
  ...more,
});
const user = (content: unknown, more?: object) => claudeLine("user", { role: "user", content }, more);
const assistant = (id: string, block: object, stop: string) => {
  const usage = { input_tokens: 9, cache_creation_input_tokens: 700, cache_read_input_tokens: 9000, output_tokens: 90 };
  const message = { id, role: "assistant", model: "claude-sonnet-4-5", content: [block], stop_reason: stop, usage };
  return claudeLine("assistant", message, { requestId: `req_${id}` });
};
const reply = (chars: number) => assistant(randomUUID(), { type: "text", text: text(chars) }, "end_turn");
const codexLine = (type: string, payload: object) => ({ timestamp: now(), type, payload });

type Shape = () => Generator<[line: object, events: number]>;

export const shapes: Record<string, Shape> = {
  *"Claude Code"() {
    for (let title = 1; ; title = 0) {
      yield [user(text(200)), 1 + title];
      for (let step = 0; step < 8; step++) {
        const id = randomUUID();
        const thought = { type: "thinking", thinking: text(400), signature: randomBytes(500).toString("base64") };
        yield [assistant(id, thought, "tool_use"), 2];
        const [file_path, content] = [`/srv/app/src/${words[step]}.ts`, text(3000)];
        const edits = step % 4 === 3;
        const input = edits ? { file_path, old_string: text(400), new_string: text(600) } : { file_path };
        yield [assistant(id, { type: "tool_use", id, name: edits ? "Edit" : "Read", input }, "tool_use"), 1];
        const toolUseResult = edits ? { ...input, originalFile: text(12_000) } : { file: { file_path, content } };
        yield [user([{ type: "tool_result", tool_use_id: id, content }], { toolUseResult }), 1];
      }
      yield [reply(800), 3];
    }
  },
  *Codex() {
    yield [codexLine("session_meta", { id: "big", cwd: "/srv/app" }), 0];
    const item = (type: string, fields: object) => codexLine("response_item", { type, ...fields });
    const event = (type: string, fields: object) => codexLine("event_msg", { type, ...fields });
    const usage = (calls: number) => ({ input_tokens: 900 * calls, output_tokens: 90 * calls });
    for (let calls = 0; ; ) {
      const [prompt, message] = [text(200), text(800)];
      yield [item("message", { role: "user", content: [{ type: "input_text", text: prompt }] }), calls > 0 ? 1 : 2];
      yield [event("user_message", { message: prompt }), 0];
      for (let step = 0; step < 8; step++) {
        const [call_id, output] = [randomUUID(), text(3000)];
        yield [item("reasoning", { summary: [], encrypted_content: randomBytes(900).toString("base64") }), 0];
        yield [
          item("function_call", { name: "exec_command", arguments: JSON.stringify({ cmd: text(80) }), call_id }),
          1,
        ];
        yield [event("token_count", { info: { total_token_usage: usage(++calls), last_token_usage: usage(1) } }), 1];
        yield [event("exec_command_end", { call_id, aggregated_output: output, exit_code: 0 }), 0];
        yield [item("function_call_output", { call_id, output }), 1];
      }
      yield [event("agent_message", { message }), 1];
      yield [item("message", { role: "assistant", content: [{ type: "output_text", text: message }] }), 0];
      yield [event("task_complete", {}), 1];
    }
  },
  *"short lines"() {
    for (let title = 1; ; title = 0) {
      yield [user(text(40)), 1 + title];
      yield [reply(100), 3];
    }
  },
  *"5 MB images"() {
    for (;;) {
      const source = { type: "base64", media_type: "image/png", data: randomBytes(3_750_000).toString("base64") };
      yield [user([{ type: "image", source }]), 1];
      yield [reply(100), 3];
    }
  },
  *export() {
    for (let seq = 1; ; seq++) {
      const update = {
        sessionUpdate: "agent_message_chunk",
        content: { type: "text", text: text(seq % 20 ? 30 : 3000) },
      };
      yield [{ seq, at: tick(), event: { type: "agent.update", update } }, 1];
    }
  },
};

/** Writes about `bytes` of a shape, ending with a whole turn, and says how many records an import must add. */
export function writeTranscript(path: string, shape: Shape, bytes: number) {
  const file = openSync(path, "w");
  let [written, records, lines] = [0, 0, ""];
  for (const [line, events] of shape()) {
    const json = JSON.stringify(line);
    lines += `${json}\n`;
    written += json.length + 1;
    records += events;
    const done = written >= bytes && /"end_turn"|"task_complete"|^\{"seq"/.test(json);
    if (done || lines.length > 1e6) {
      writeSync(file, lines);
      lines = "";
    }
    if (done) break;
  }
  closeSync(file);
  return records;
}

/** One turn whose prompt is a single line of about `bytes`. */
export function writeGiantLine(path: string, bytes: number) {
  const file = openSync(path, "w");
  const source = { type: "base64", media_type: "image/png", data: "@" };
  const [before, after] = JSON.stringify(user([{ type: "image", source }])).split("@");
  const piece = randomBytes(750_000).toString("base64");
  writeSync(file, before);
  for (let written = 0; written < bytes; written += piece.length) writeSync(file, piece);
  writeSync(file, `${after}\n${JSON.stringify(reply(100))}\n`);
  closeSync(file);
  return 5;
}
