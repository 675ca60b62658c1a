import { appendFileSync, mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { limits } from "#core";
import { toJsonLines } from "../support/cli.ts";
import { claude, setUp, spoken } from "./chats.ts";

const json = JSON.stringify;
const linesOf = (result) => result.problems.map(({ line }) => line);

test("a torn last line is counted, and taken once it is complete", async () => {
  const { write, run, said } = await setUp();
  const chat = claude();
  const last = Buffer.from(`${json(chat.user("né 🙂"))}\n`);
  const cut = last.indexOf("🙂") + 2;
  const file = write("chat.jsonl", Buffer.concat([Buffer.from(toJsonLines(chat.turn(1))), last.subarray(0, cut)]));
  const [torn] = await run();
  expect([torn.skipped, linesOf(torn), await said()]).toEqual([1, [3], spoken(1)]);
  appendFileSync(file, last.subarray(cut));
  expect(await run()).toMatchObject([{ skipped: 0 }]);
  expect(await said()).toEqual([...spoken(1), "né 🙂"]);
});

test("around a run of NULs and a stub glued to the next line, the rest loads, and the lines are named", async () => {
  const { write, run, said } = await setUp();
  const chat = claude();
  const [a, b, c, d, e, f] = [...chat.turn(1), ...chat.turn('2 {"}\\'), ...chat.turn(3)].map((line) => json(line));
  const stub = json(chat.user("lost")).slice(0, -9);
  const nuls = "\0".repeat(5000);
  write("chat.jsonl", [a, nuls, `${nuls}${b}`, `${stub}${c}`, `${d}${e}`, "[1]", f, ""].join("\n"));
  const [result] = await run();
  expect([result.skipped, linesOf(result)]).toEqual([5, [2, 3, 4, 5, 6]]);
  expect(await said()).toEqual(spoken(1, '2 {"}\\', 3));
});

test("a torn line that happens to end with a whole object is still torn", async () => {
  const { write, run, said } = await setUp();
  const chat = claude();
  const line = json(chat.user("ask 2", { after: 1 }));
  const file = write("chat.jsonl", toJsonLines(chat.turn(1)) + line.slice(0, line.indexOf("}") + 1));
  expect(await run()).toMatchObject([{ skipped: 1 }]);
  appendFileSync(file, line.slice(line.indexOf("}") + 1));
  await run();
  expect(await said()).toEqual([...spoken(1), "ask 2"]);
});

test("a known kind of line in the wrong shape is skipped by number", async () => {
  const { write, run, said } = await setUp();
  const chat = claude();
  write("chat.jsonl", [...chat.turn(1), chat.line("assistant", { message: 7 }), ...chat.turn(2)]);
  expect(await run()).toMatchObject([{ problems: [{ line: 3, reason: expect.stringContaining("message") }] }]);
  expect(await said()).toEqual(spoken(1, 2));
});

test("lines end at LF only, and a BOM, CRLF, blank lines and unknown kinds of line change nothing", async () => {
  const lines = [...claude().turn("a\u2028b\u2029c\u0085d"), ...claude().turn(2)].map((line) => json(line));
  const unknown = '{"type":"yet-to-come","sessionId":"chat"}';
  const saved = [
    `${lines.join("\n")}\n`,
    `\ufeff${lines.join("\r\n")}`,
    `\n${lines.join("\n \t\n\n")}\n\n`,
    `${unknown}\n${lines.join(`\n${unknown}\n`)}\n`,
    `${lines.map((line) => line.replace(",", ",\r")).join("\n")}\n`,
  ];
  const imported = [];
  for (const content of saved) {
    const { write, run, records, said } = await setUp();
    write("chat.jsonl", content);
    expect(await run()).toMatchObject([{ address: "chat", skipped: 0 }]);
    expect(await said()).toEqual(spoken("a\u2028b\u2029c\u0085d", 2));
    imported.push(await records());
  }
  expect(imported).toEqual(saved.map(() => imported[0]));
});

test("an image that takes a line past the event limit is left out with a note, and the chat loads", async () => {
  const { write, run, items } = await setUp();
  const chat = claude();
  const image = (data) => ({ type: "image", source: { type: "base64", media_type: "image/png", data } });
  const prompt = chat.user([
    image("A".repeat(limits.eventBytes + 5000)),
    { type: "text", text: "look" },
    image("AAAA"),
  ]);
  write("chat.jsonl", [prompt, chat.say("seen")]);
  expect(await run()).toMatchObject([{ skipped: 0 }]);
  expect((await items()).map(({ content }) => content)).toEqual([
    [
      { type: "text", text: "[An image of 15.9 MiB was left out: too big to import]" },
      { type: "text", text: "look" },
      { type: "image", mimeType: "image/png", data: "AAAA" },
    ],
    [{ type: "text", text: "seen" }],
    undefined,
  ]);
  expect((await run())[0].records).toBe(0);
});

test("a tool's input that is nested too deep for an event leaves a notice in its place", async () => {
  const { write, run, said, events } = await setUp();
  const chat = claude();
  const deep = JSON.parse(`${"[".repeat(300)}${"]".repeat(300)}`);
  write("chat.jsonl", [chat.user("ask 1"), chat.call("t", "Odd", { deep }), chat.say("reply 1")]);
  await run();
  expect(await said()).toEqual(spoken(1));
  expect(await events("notice")).toMatchObject([{ text: expect.stringContaining("nested") }]);
});

test("files that are no transcripts are passed over in a folder, and refused when named", async () => {
  const { write, run, folder } = await setUp();
  const text = toJsonLines(claude().turn(1));
  const junk = [write("history.jsonl", [{ display: "hi" }]), write("noise.jsonl", Buffer.from([1, 200, 10, 255, 10]))];
  const blank = [write("empty.jsonl", ""), write("summary.jsonl", [{ type: "summary", summary: "S", leafUuid: "x" }])];
  const wide = write("wide.jsonl", Buffer.from(`\ufeff${text}`, "utf16le"));
  const renamed = write("chat.txt", text);
  const none = { address: null, records: 0 };
  const inFolder = new Map((await run()).map(({ file, ...result }) => [file, result]));
  expect([...inFolder.keys()].sort()).toEqual([...junk, ...blank, wide].sort());
  for (const file of blank) expect(inFolder.get(file)).toEqual({ ...none, skipped: 0 });
  for (const file of junk)
    expect(inFolder.get(file)).toMatchObject({ ...none, note: expect.stringContaining("not a") });
  expect(inFolder.get(wide).error).toContain("UTF-16");
  expect(await run([junk[1], join(folder, "absent"), renamed])).toMatchObject([
    { address: "chat" },
    { error: expect.stringContaining("no such file") },
    { error: expect.stringContaining("not a"), problems: [{ line: 1 }, { line: 2 }] },
  ]);
});

test("links are followed once, and those that loop or lead nowhere do not stop the rest", async () => {
  const { write, run, folder } = await setUp();
  const file = write("a/chat.jsonl", claude().turn(1));
  mkdirSync(join(folder, "b"));
  symlinkSync(folder, join(folder, "a/up"));
  symlinkSync(file, join(folder, "b/again.jsonl"));
  symlinkSync("self.jsonl", join(folder, "b/self.jsonl"));
  symlinkSync("gone", join(folder, "b/gone.jsonl"));
  expect(await run()).toMatchObject([
    { file, address: "chat" },
    { error: expect.stringContaining("no such file") },
    { error: expect.stringContaining("symbolic links") },
  ]);
});

test("a session id that cannot be one here is refused, and a session that is another chat is left alone", async () => {
  const { write, run, journal, records } = await setUp();
  await (await journal.create({ id: "chat" })).append([{ type: "note", text: "mine" }]);
  write("chat.jsonl", claude().turn(1));
  write("odd.jsonl", claude("vm/a").turn(1));
  expect(await run()).toMatchObject([
    { error: expect.stringContaining("another chat") },
    { error: expect.stringContaining('"vm/a"') },
  ]);
  expect(await records()).toHaveLength(1);
});

test("a file whose lines end with CR alone is refused, not half read", async () => {
  const { write, run } = await setUp();
  write("chat.jsonl", toJsonLines(claude().turn(1)).replaceAll("\n", "\r"));
  expect(await run()).toMatchObject([{ address: null, error: expect.stringContaining("CR alone") }]);
});

test("token counts that are not numbers are reported, and the reply beside them is kept", async () => {
  const { write, run, said, events } = await setUp();
  const chat = claude();
  write("chat.jsonl", [chat.user("ask 1"), chat.say("reply 1", { output: "n/a" })]);
  expect(await run()).toMatchObject([{ problems: [{ line: 2 }] }]);
  expect([await said(), await events("usage.reported")]).toEqual([spoken(1), []]);
});

test("an export that another program has rewritten is refused with what is wrong", async () => {
  const { write, run } = await setUp();
  const record = { seq: 1, at: 1, event: { type: "note" } };
  const reasons = async (lines) => (await run([write("chat.jsonl", lines)]))[0].problems.map(({ reason }) => reason);
  expect(await reasons([[record]])).toEqual([expect.stringContaining("an array")]);
  expect(await reasons([{ ...record, at: 1.5 }])).toEqual([expect.stringContaining("whole numbers")]);
});
