import { expect, test } from "vitest";
import { codex, setUp, start, totalUsage } from "./chats.ts";

test("text that Codex writes twice shows once, and injected context not at all", async () => {
  const { write, run, said, row } = await setUp();
  const chat = codex();
  const completed = (type, text) => chat.event("item_completed", { item: { type, content: [{ type: "text", text }] } });
  write("rollout.jsonl", [
    chat.header("chat"),
    chat.message("developer", "Rules"),
    chat.message("user", "# AGENTS.md instructions for /app", "<environment_context>x</environment_context>"),
    ...chat.ask("yes"),
    ...["A", "B"].map((text) => chat.event("agent_reasoning", { text })),
    chat.item("reasoning", { summary: [{ text: "A" }, { text: "B" }] }),
    ...[...chat.say("ok"), ...chat.say("ok")],
    ...[chat.message("user", "yes"), completed("UserMessage", "yes")],
    ...[completed("AgentMessage", "fine"), chat.message("assistant", "fine")],
    ...chat.ask("<my_tag>typed</my_tag>"),
  ]);
  await run();
  expect(await said()).toEqual(["yes", "A", "B", "ok", "ok", "yes", "fine", "<my_tag>typed</my_tag>"]);
  expect(await row()).toMatchObject({ title: "yes", status: "idle", cwd: "/app", metadata: { source: "codex" } });
});

test("commands, patches, plans, compactions and aborted turns keep their meaning", async () => {
  const { write, run, items } = await setUp();
  const chat = codex();
  const call = (call_id, name, input) =>
    chat.item("function_call", { call_id, name, arguments: JSON.stringify(input) });
  const output = (call_id, output) => chat.item("function_call_output", { call_id, output });
  const patch = "*** Begin Patch\n*** Update File: a.ts\n@@\n keep\n-x\n+y\n*** Add File: b.ts\n+new\n*** End Patch";
  write("rollout.jsonl", [
    chat.header("chat"),
    ...chat.ask("Go"),
    call("s", "shell", { command: ["bash", "-lc", "ls -l"] }),
    output("s", '{"output":"no","metadata":{"exit_code":2}}'),
    chat.item("custom_tool_call", { call_id: "e", name: "apply_patch", input: patch }),
    output("e", "Success"),
    call("p", "update_plan", { plan: [{ step: "Test", status: "pending" }] }),
    output("p", "Plan updated"),
    chat.line("compacted", { message: "So far" }),
    chat.event("turn_aborted"),
  ]);
  await run();
  const diffs = [
    { path: "/app/a.ts", oldText: "keep\nx", newText: "keep\ny" },
    { path: "/app/b.ts", oldText: null, newText: "new" },
  ];
  expect(await items()).toMatchObject([
    { role: "user" },
    { title: "ls -l", toolKind: "execute", status: "failed", content: [{ content: { text: "no" } }] },
    { title: "Edit a.ts, b.ts", toolKind: "edit", status: "completed", content: diffs },
    { kind: "plan", entries: [{ content: "Test" }] },
    { detail: "So far" },
    { kind: "turn-end", reason: "cancelled" },
  ]);
});

const [first, second, third] = [
  [100, 0, 10],
  [250, 80, 30],
  [450, 200, 35],
];
const parentLines = (chat = codex()) => [
  chat.header("chat"),
  chat.line("turn_context", { model: "gpt-5" }),
  ...chat.ask("Go"),
  chat.event("token_count", { info: null }),
  ...[chat.count(first), chat.count(first)],
  ...[chat.count(second, [150, 80, 20]), chat.count(second, [150, 80, 20])],
];
const later = start + 3_600_000;

test("of a running total that is repeated, only growth counts", async () => {
  const { write, run, events } = await setUp();
  write("rollout.jsonl", parentLines());
  await run();
  expect(await events("usage.reported")).toMatchObject([
    { model: "gpt-5", provider: "openai", tokens: { input: 100, cacheRead: 0, output: 10 } },
    { tokens: { input: 70, cacheRead: 80, output: 20 } },
  ]);
});

const forks = {
  "copies its lines under new times": (chat, header) => [
    header({ forked_from_id: "chat" }),
    ...parentLines().map((line) => ({ ...line, timestamp: new Date(later + 1000).toISOString() })),
    ...chat.ask("On"),
  ],
  "copies its lines and does not name it": (_, header) => [header(), ...parentLines().slice(1)],
  "only points to it": (chat, header) => [header({ forked_from_id: "chat" }), ...chat.ask("On")],
  "points to it and repeats its last total": (chat, header) => [
    header({ forked_from_id: "chat" }),
    chat.count(second, [150, 80, 20]),
  ],
};

test.each(Object.keys(forks))("a parent's usage counts once when a fork %s", async (kind) => {
  const { write, run, journal } = await setUp();
  const chat = codex(later);
  write("parent.jsonl", parentLines());
  write("fork.jsonl", [...forks[kind](chat, (more) => chat.header("fork", more)), chat.count(third, [200, 120, 5])]);
  await run();
  expect(await totalUsage(journal)).toEqual({ input: 250, cacheRead: 200, output: 35, cacheWrite: 0 });
});

test("usage counts once in a fork of a fork, and twice in two chats that happen to use the same", async () => {
  const { write, run, journal } = await setUp();
  const copy = (id, more, from) => [codex(from).header(id, more), ...parentLines(codex(from)).slice(1)];
  write("a.jsonl", parentLines());
  write("b.jsonl", copy("b", { forked_from_id: "chat" }, later));
  write("c.jsonl", copy("c", { forked_from_id: "b" }, later + 60_000));
  write("d.jsonl", copy("d", {}, later));
  await run();
  expect((await totalUsage(journal)).output).toBe(60);
});

test("a response that has both a record and a running total counts once", async () => {
  const { write, run, row } = await setUp();
  const chat = codex();
  const record = (response_id, used) => chat.line("token_usage_record", { response_id, usage: chat.usage(used) });
  write("rollout.jsonl", [
    chat.header("chat"),
    ...[chat.count(first), record("r1", first)],
    ...[record("r2", [150, 80, 20]), record("r2", [150, 80, 20]), chat.count(second, [150, 80, 20])],
  ]);
  await run();
  expect((await row()).usage).toEqual({ input: 170, cacheRead: 80, output: 30, cacheWrite: 0 });
});

test("the same words twice in one millisecond are both kept, and not doubled", async () => {
  const { write, run, said } = await setUp();
  const chat = codex();
  const turn = [...chat.ask("again"), ...chat.say("ok")];
  write("rollout.jsonl", [chat.header("chat"), ...[...turn, ...turn].map((line) => ({ ...line, timestamp: start }))]);
  await run();
  await run();
  expect(await said()).toEqual(["again", "ok", "again", "ok"]);
});
