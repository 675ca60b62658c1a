import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { deflateRawSync, inflateRawSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { importTranscripts } from "#agents";
import {
  AfterseqError,
  decodeBlock,
  emptyRow,
  foldRow,
  formatCursor,
  isEvent,
  pack,
  parse,
  parseBlock,
  parseCursor,
  StoredRow,
  sealBlocks,
  startOf,
  Transcript,
  unpack,
} from "#core";
import { openJournal } from "#journal";
import { claude, codex } from "../import/chats.ts";
import { closing, notes, readAll, scratch } from "../support/scratch.ts";
import { forge, json, mangled, mangledBytes, resigned, runs } from "./values.ts";

/** What `parser` gives, or undefined if it refuses with our error and that code. */
function orRefused(code: string, parser) {
  try {
    return parser();
  } catch (error) {
    if (error instanceof AfterseqError && error.code === code) return undefined;
    throw error;
  }
}

const start = startOf("g");
const chunk = (text) => ({ type: "agent.update", update: { content: { text } } });
const events = [{ ...notes(1)[0], more: [1.5, { a: null }] }, chunk("one"), chunk("two")];
const records = events.map((event, i) => ({ seq: i + 1, at: i, event }));
const [block] = sealBlocks(start, records);

test("a cursor comes back from its text, and other text is refused or names one place", () => {
  const count = fc.maxSafeNat();
  const cursors = fc.record({ generation: fc.stringMatching(/^[0-9a-z]{1,40}$/), seq: count, digest: count });
  fc.assert(
    fc.property(cursors, (cursor) => void expect(parseCursor(formatCursor(cursor))).toEqual(cursor)),
    runs(500),
  );
  const near = mangledBytes(Buffer.from(formatCursor(block.end))).map((bytes) => Buffer.from(bytes).toString());
  const property = fc.property(fc.oneof(near, fc.string()), (text) => {
    const cursor = orRefused("invalid", () => parseCursor(text));
    if (cursor) expect(parseCursor(formatCursor(cursor))).toEqual(cursor);
  });
  fc.assert(property, runs(2000));
});

test("every flipped bit and every cut of a block is refused", () => {
  for (let bit = 0; bit < block.bytes.length * 8; bit++) {
    const bytes = new Uint8Array(block.bytes);
    bytes[bit >> 3] ^= 1 << (bit & 7);
    expect(orRefused("damaged", () => parseBlock("g", bytes))).toBeUndefined();
    expect(orRefused("damaged", () => parseBlock("g", block.bytes.subarray(0, bit >> 3)))).toBeUndefined();
  }
});

test("a forged block is refused as damaged, or gives as many events as its header says", () => {
  const body = (raw, encoding) => forge({ encoding, count: 3, rawBytes: raw.length, start, body: deflateRawSync(raw) });
  const raw = inflateRawSync(block.bytes.subarray(37));
  const forged = fc.oneof(
    mangledBytes(block.bytes).map(resigned),
    mangledBytes(raw).map((bytes) => body(bytes, 3)),
    mangled(unpack(raw)).map((value) => body(Buffer.from(JSON.stringify(value)), 2)),
  );
  let taken = 0;
  const property = fc.property(forged, (bytes) => {
    const parsed = orRefused("damaged", () => parseBlock("g", bytes));
    const decoded = parsed && orRefused("damaged", () => decodeBlock(parsed));
    if (!decoded) return;
    taken += 1;
    expect(decoded.length).toBe(parsed.end.seq - parsed.start.seq);
    expect(decoded.every(({ at, event }) => Number.isFinite(at) && isEvent(event))).toBe(true);
    JSON.stringify(decoded);
  });
  fc.assert(property, runs(3000));
  expect(taken).toBeGreaterThan(100);
});

test.each([
  ["a date", new Date(0)],
  ["a map", new Map([[1, 2]])],
  ["a huge integer", Buffer.from([0xc7, 1, 0x42, 1])],
])("msgpack that holds %s is refused", (_, value) => {
  expect(() => unpack(value instanceof Buffer ? value : pack([value]))).toThrow("no part of our msgpack");
});

test("the folds take any events, ours out of shape too, and the row can still be stored", () => {
  const update = (fields, more?) => ({ type: "agent.update", update: fields, ...more });
  const tool = { sessionUpdate: "tool_call_update", toolCallId: "t", status: "in_progress" };
  const content = [{ type: "text", text: "hi" }];
  const tokens = { input: 1, output: 2, cacheRead: 3, cacheWrite: 4 };
  const samples = [
    { type: "prompt.queued", promptId: "p", content },
    { type: "prompt.submitted", promptId: "p", content },
    { type: "prompt.completed", promptId: "p", reason: "end_turn" },
    update({ sessionUpdate: "agent_message_chunk", content: content[0] }, { subagent: "s" }),
    update({ ...tool, content, rawOutput: { text: "one two" } }),
    update(
      { ...tool, content, rawOutput: { text: "x" } },
      {
        extends: [
          { path: ["rawOutput", "text"], keep: 3, from: 1, at: 0 },
          { path: ["content"], keep: 1 },
        ],
      },
    ),
    update({ sessionUpdate: "plan", entries: [{ content: "do", status: "pending" }] }),
    {
      type: "request.opened",
      requestId: "r",
      kind: "permission",
      title: "t",
      options: [{ optionId: "o", name: "n", kind: "k" }],
    },
    { type: "request.closed", requestId: "r", outcome: "answered", optionId: "o" },
    { type: "usage.reported", usageId: "u", tokens, replaces: tokens },
    { type: "session.updated", title: "t", metadata: { a: "b", c: null } },
    { type: "afterseq.stub", bytes: 5 },
  ];
  const property = fc.property(fc.array(fc.oneof(...samples.map(mangled)), { maxLength: 20 }), (events) => {
    const row = emptyRow({ id: "a", generation: "g", createdAt: 0, agent: "some" });
    const transcript = new Transcript();
    for (const event of JSON.parse(JSON.stringify(events)).filter(isEvent)) {
      foldRow(row, 0, event);
      transcript.add({ seq: row.lastSeq, at: 0, event });
    }
    expect(parse(StoredRow, JSON.parse(JSON.stringify(row)), "row").lastSeq).toBe(row.lastSeq);
    expect(transcript.items.every(({ seq }) => seq >= 1 && seq <= row.lastSeq)).toBe(true);
  });
  fc.assert(property, runs(500));
});

const transcripts = {
  "Claude Code"(id) {
    const { user, call, result, say, line, turn } = claude(id);
    const calls = [call("c", "Bash", { command: "ls" }), result("c", [{ type: "text", text: "a" }])];
    const edit = call("d", "Edit", { file_path: "a", old_string: "b", new_string: "c" });
    const plan = call("e", "TodoWrite", { todos: [{ content: "do", status: "pending" }] });
    return [user("ask"), ...calls, edit, plan, say("so"), line("summary", { summary: "s" }), ...turn("last")];
  },
  Codex(id) {
    const { header, ask, say, item, count, line } = codex();
    const call = item("function_call", { name: "shell", call_id: "c", arguments: '{"command":["ls"]}' });
    const output = item("function_call_output", { call_id: "c", output: "a" });
    const context = line("turn_context", { model: "gpt-5" });
    return [header(id), context, ...ask("ask"), call, output, count([9, 1, 2]), ...say("so"), ...say("reply last")];
  },
  afterseq: () => notes(6).map((event, i) => ({ seq: i + 1, at: 1_700_000_000_000, event })),
};

test.each(Object.keys(transcripts))(
  "a mangled %s file is imported or refused, and again adds nothing",
  async (name) => {
    const journal = closing(await openJournal({ path: scratch() }));
    const folder = scratch();
    const line = (value) => {
      const whole = Buffer.from(JSON.stringify(value));
      const changed = fc
        .oneof({ arbitrary: mangled(value), weight: 9 }, json)
        .map((each) => Buffer.from(JSON.stringify(each)));
      return fc.oneof(
        { arbitrary: fc.constant(whole), weight: 3 },
        { arbitrary: changed, weight: 4 },
        mangledBytes(whole),
      );
    };
    let imported = 0;
    const property = fc.asyncProperty(fc.tuple(...transcripts[name]("chat").map(line)), async (lines) => {
      const file = join(folder, "chat.jsonl");
      writeFileSync(file, Buffer.concat(lines.flatMap((each) => [each, Buffer.from("\n")])));
      try {
        const [result] = await importTranscripts(journal, [file]);
        if (!result.address) return;
        imported += 1;
        const landed = await readAll(await journal.session(result.address));
        expect(new Transcript(landed).items.length).toBeLessThanOrEqual(landed.length);
        expect([landed.length, (await importTranscripts(journal, [file]))[0].records]).toEqual([result.records, 0]);
      } finally {
        for (const row of await journal.list()) await journal.handle(row).remove();
      }
    });
    await fc.assert(property, { ...runs(40), endOnFailure: true });
    expect(imported).toBeGreaterThan(0);
  },
);
