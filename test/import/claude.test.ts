import { appendFileSync } from "node:fs";
import { expect, test } from "vitest";
import { toJsonLines } from "../support/cli.ts";
import { claude, setUp, spoken, start, totalUsage } from "./chats.ts";

test("a turn keeps its times, thinking, tool calls, diffs and plan", async () => {
  const { write, run, items, row } = await setUp();
  const chat = claude();
  const file = write("any-name.jsonl", [
    chat.user("Fix it"),
    chat.assistant({ type: "thinking", thinking: "Hm" }),
    chat.call("p", "TodoWrite", { todos: [{ content: "Edit", status: "pending" }] }),
    chat.result("p", "Todos changed"),
    chat.call("e", "Edit", { file_path: "/app/a.ts", old_string: "x", new_string: "y" }),
    chat.result("e", "Updated"),
    chat.call("b", "Bash", { command: "npm  test" }),
    chat.result("b", "1 failed", { is_error: true }),
    chat.say("One"),
    chat.say("Two", { stop: "end_turn" }),
  ]);
  await run();
  expect(await items()).toMatchObject([
    { role: "user", at: start + 1000 },
    { role: "thought", at: start + 2000 },
    { kind: "plan", entries: [{ content: "Edit", status: "pending" }] },
    { title: "Edit a.ts", toolKind: "edit", status: "completed", content: [{ oldText: "x", newText: "y" }] },
    { title: "npm test", toolKind: "execute", status: "failed", content: [{ content: { text: "1 failed" } }] },
    { content: [{ text: "One" }] },
    { content: [{ text: "Two" }] },
    { kind: "turn-end", reason: "end_turn" },
  ]);
  const times = { createdAt: start + 1000, updatedAt: start + 10_000 };
  expect(await row()).toMatchObject({ ...times, cwd: "/app", metadata: { source: "claude-code", file } });
});

test("of several lines for one message with growing usage, the last counts, once, even if it comes later", async () => {
  const { write, run, events, row } = await setUp();
  const chat = claude();
  const line = (output) => chat.say("…", { id: "m", output });
  const file = write("chat.jsonl", [chat.user("Go"), line(1), line(1), line(40)]);
  await run();
  appendFileSync(file, toJsonLines([line(90), line(90)]));
  await run();
  const reports = await events("usage.reported");
  expect(reports.map(({ tokens, replaces }) => [replaces?.output, tokens.output])).toEqual([
    [undefined, 1],
    [1, 40],
    [40, 90],
  ]);
  expect((await row()).usage).toEqual({ input: 10, output: 90, cacheRead: 0, cacheWrite: 0 });
});

test("a fork or a resumed file is a session of its own, and the usage that it copied counts once", async () => {
  const { write, run, journal, said } = await setUp();
  const parent = claude("parent").turn(1);
  const copied = parent.map((line) => ({ ...line, sessionId: "fork", uuid: `new-${line.uuid}` }));
  write("parent.jsonl", parent);
  write("fork.jsonl", [...copied, ...claude("fork").turn(2)]);
  write("resumed.jsonl", [...parent, ...claude("resumed").turn(3)]);
  await run();
  expect([await said("parent"), await said("fork"), await said("resumed")]).toEqual([
    spoken(1),
    spoken(1, 2),
    spoken(1, 3),
  ]);
  expect(await totalUsage(journal)).toMatchObject({ input: 30, output: 15 });
});

test.each(["inline", "agent-x.jsonl", "chat/subagents/agent-x.jsonl"])(
  "a subagent's work lands within the call that started it: %s",
  async (layout) => {
    const { write, run, items, row } = await setUp();
    const chat = claude();
    const side = { isSidechain: true, agentId: layout === "inline" ? undefined : "x" };
    const before = [chat.user("Go"), chat.call("t", "Task", { description: "Look around", prompt: "Look" })];
    const asked = chat.user("Look", side);
    const sidechain = [asked, chat.say("Found", { ...side, parentUuid: asked.uuid, stop: "end_turn" })];
    const after = [chat.result("t", "Found"), chat.say("Done")];
    const main = write("chat.jsonl", [...before, ...(layout === "inline" ? sidechain : []), ...after]);
    if (layout !== "inline") write(layout, sidechain);
    write("agent-other.jsonl", claude("other", side).turn(1));
    expect(new Set((await run([main])).map(({ address }) => address))).toEqual(new Set(["chat"]));
    const all = await items();
    const { subagent } = all[2];
    expect(all).toMatchObject([
      { role: "user" },
      { kind: "tool", status: "completed" },
      { kind: "subagent", title: "Look around", toolCallId: "t" },
      { role: "user", subagent },
      { role: "agent", subagent },
      { role: "agent", content: [{ text: "Done" }] },
      { kind: "turn-end" },
    ]);
    expect(await row()).toMatchObject({ messageCount: 2, usage: { output: 15 } });
  },
);

test("the title is what the user first wrote, until the chat is given one, and never another chat's summary", async () => {
  const { write, run, row, said, events } = await setUp();
  const chat = claude();
  const last = chat.say("Yes");
  const file = write("chat.jsonl", [
    { type: "summary", summary: "Another chat", leafUuid: "elsewhere" },
    chat.user("Caveat: ignore these", { isMeta: true }),
    chat.user("<command-name>/model</command-name>"),
    chat.user("<local-command-stdout>Set to \x1b[1mopus\x1b[22m</local-command-stdout>"),
    chat.user("<command-message>init</command-message>\n<command-name>/init</command-name>"),
    chat.say("Done"),
    chat.user("<ide_opened_file>a.ts</ide_opened_file>\n<system-reminder>x</system-reminder>Is <b>this</b> right?"),
    last,
  ]);
  await run();
  expect(await said()).toEqual(["/init", "Done", "Is <b>this</b> right?", "Yes"]);
  expect(await events("notice")).toMatchObject([{ text: "/model: Set to opus" }]);
  const titles = [(await row()).title];
  for (const line of [
    { type: "summary", summary: "Summary", leafUuid: last.uuid },
    { type: "custom-title", customTitle: "Named" },
    { type: "ai-title", aiTitle: "Guessed" },
  ]) {
    appendFileSync(file, toJsonLines([line]));
    await run();
    titles.push((await row()).title);
  }
  expect(titles).toEqual(["Is <b>this</b> right?", "Summary", "Named", "Named"]);
});

test("a file of nothing but local commands makes no session", async () => {
  const { write, run, journal } = await setUp();
  const chat = claude();
  const lines = ["<command-name>/exit</command-name>", "<local-command-stdout>Bye</local-command-stdout>"];
  write("chat.jsonl", [chat.user(lines[0]), chat.user(lines[1])]);
  expect(await run()).toMatchObject([{ address: null, records: 0 }]);
  expect(await journal.list()).toEqual([]);
});

test("each turn is completed once, for the reason that the transcript shows", async () => {
  const { write, run, events, row } = await setUp();
  const chat = claude();
  write("chat.jsonl", [
    ...chat.turn(1),
    chat.line("system", { subtype: "turn_duration" }),
    ...[chat.user("2"), chat.say("Starting"), chat.user("[Request interrupted by user]")],
    ...[chat.user("3"), chat.say("API Error: 529", { isApiErrorMessage: true })],
    ...[chat.user("4"), chat.call("a", "Bash", {})],
    ...[chat.user("5"), chat.say("No stop reason")],
    ...[chat.user("6"), chat.call("b", "Bash", {})],
  ]);
  await run();
  const reasons = (await events("prompt.completed")).map(({ reason }) => reason);
  expect(reasons).toEqual(["end_turn", "cancelled", "error", "interrupted", "end_turn", "unfinished"]);
  expect((await row()).status).toBe("idle");
});

test("a compaction is one event with its summary, and no prompt", async () => {
  const { write, run, events, said } = await setUp();
  const chat = claude();
  const boundary = () => chat.line("system", { subtype: "compact_boundary" });
  const summary = () => chat.user("So far", { isCompactSummary: true });
  write("chat.jsonl", [...chat.turn(1), boundary(), summary(), ...chat.turn(2), boundary(), ...chat.turn(3)]);
  await run();
  expect((await events("context.compacted")).map(({ summary }) => summary)).toEqual(["So far", undefined]);
  expect(await said()).toEqual(spoken(1, 2, 3));
});
