import { expect, test } from "vitest";
import { connect } from "#client";
import { answering, wrapSource } from "#core";
import { serve } from "#server";
import { servedHost, servedPair } from "./support/rest.ts";
import { closing } from "./support/scratch.ts";
import { editorOver } from "./support/stdio-clients.ts";
import { ended, eventsOf } from "./support/turns.ts";

test("an editor starts a chat and prompts it, and another loads it and sees the next turn as it comes", async () => {
  const { host } = await servedHost();
  const editor = await editorOver(host);
  const id = await editor.start();
  expect(await editor.prompt(id, "chunks 3")).toEqual({ stopReason: "end_turn" });
  expect(editor.text()).toBe("1 2 3 ");

  const other = await editorOver(host);
  expect((await other.agent.request("session/list", {})).sessions).toMatchObject([
    { sessionId: id, title: "chunks 3" },
  ]);
  await other.load(id);
  expect(other.text()).toBe(">chunks 3|1 2 3 ");
  await editor.prompt(id, "next");
  await expect.poll(other.text).toBe(">chunks 3|1 2 3 >next|echo: next");
});

test("a list for one folder leaves out this machine's other folders, and no peer's chat", async () => {
  const { vm, mux, journal, source } = await servedPair();
  await Promise.all([journal.create({ id: "here", cwd: "/a" }), journal.create({ id: "there", cwd: "/b" })]);
  await vm.host.create({ id: "far", cwd: "/c" });
  await mux.sync();
  const { sessions } = await (await editorOver(source)).agent.request("session/list", { cwd: "/a" });
  expect(sessions.map(({ sessionId }) => sessionId).sort()).toEqual(["here", "vm/far"]);
});

test("a folder's list comes in pages, and a link is sent no more rows than fill one", async () => {
  const { host, server } = await servedHost();
  const create = (_, i: number) => host.create({ id: `s${i}`, cwd: i % 2 === 0 ? "/a" : "/b" });
  const created = await Promise.all(Array.from({ length: 300 }, create));
  const { source } = closing(await connect(server.link));
  const sent = [];
  const call = answering(
    { list: (input) => source.call("list", input).then((rows) => sent.push(rows.length) && rows) },
    source.call,
  );
  const { agent } = await editorOver(wrapSource(source, { call }));
  const first = await agent.request("session/list", { cwd: "/a" });
  const second = await agent.request("session/list", { cwd: "/a", cursor: first.nextCursor });
  expect([...first.sessions, ...second.sessions].map(({ sessionId }) => sessionId).sort()).toEqual(
    created.flatMap(({ id, row }) => (row.cwd === "/a" ? [id] : [])).sort(),
  );
  expect([sent, second.nextCursor]).toEqual([[101, 50], null]);
});

test("permissions and questions go to the editor, and its answers to the agent", async () => {
  const decide = ({ params }) =>
    params.options
      ? { outcome: { outcome: "selected", optionId: params.options[1].optionId } }
      : { action: "accept", content: { answer: `to ${params.message}` } };
  const editor = await editorOver((await servedHost()).host, { decide });
  await editor.prompt(await editor.start(), "ask; question Which?");
  expect(editor.text()).toBe("answer: rejectanswer: to Which?");
});

test("a request that was open before the load is asked, and withdrawn when someone else answers", async () => {
  const { host } = await servedHost();
  const session = await host.create({ id: "a", agent: "echo" });
  await session.send("ask");
  const requestId = async () => (await host.session("a")).row.requests[0]?.requestId;
  await expect.poll(requestId).toBeDefined();
  const asked = [];
  const editor = await editorOver(host, { decide: ({ signal }) => new Promise(() => asked.push(signal)) });
  await editor.load("a");
  await expect.poll(() => asked).toHaveLength(1);
  await session.answer(await requestId(), { optionId: "allow" });
  await expect.poll(() => asked[0].aborted).toBe(true);
});

test("a cancel stops the editor's own prompt and not another's turn, and a failed turn is an error", async () => {
  const { host } = await servedHost();
  const editor = await editorOver(host);
  const sessionId = await editor.start();
  await expect(editor.prompt(sessionId, "fail")).rejects.toThrow("The agent failed.");
  const session = await host.session(sessionId);
  const row = () => host.call("row", { address: sessionId });
  const cancelled = async (when: object) => {
    const prompting = editor.prompt(sessionId, "hang");
    await expect.poll(row).toMatchObject(when);
    await editor.agent.notify("session/cancel", { sessionId });
    expect(await prompting).toEqual({ stopReason: "cancelled" });
  };
  await cancelled({ status: "running" });
  const { promptId } = await session.send("hang");
  await cancelled({ queuedCount: 1 });
  expect(await row()).toMatchObject({ status: "running", promptId });
});

test("closing a session cancels the editor's turn and withdraws its request, and the chat can be resumed", async () => {
  const { host } = await servedHost();
  const asked = [];
  const editor = await editorOver(host, { decide: ({ signal }) => new Promise(() => asked.push(signal)) });
  const sessionId = await editor.start();
  const prompting = editor.prompt(sessionId, "ask");
  await expect.poll(() => asked).toHaveLength(1);
  await editor.agent.request("session/close", { sessionId });
  expect(await prompting).toEqual({ stopReason: "cancelled" });
  await expect.poll(() => asked[0].aborted).toBe(true);
  await expect(editor.prompt(sessionId, "late")).rejects.toMatchObject({ data: { code: "not_found" } });

  const session = await host.session(sessionId);
  await session.send("unseen");
  await ended(session, 2);
  expect((await eventsOf(session, "prompt.completed")).map(({ reason }) => reason)).toEqual(["cancelled", "end_turn"]);
  await editor.agent.request("session/resume", { sessionId, cwd: "/" });
  await editor.prompt(sessionId, "again");
  expect(editor.text()).toMatch(/^(answer: none)?echo: again$/);
});

test("a tool's growing output reaches the editor whole", async () => {
  const { host } = await servedHost();
  const output = (lines: number) => [{ type: "content", content: { type: "text", text: "a line\n".repeat(lines) } }];
  host.addAgent("echo", async (turn) => {
    await turn.update({ sessionUpdate: "tool_call", toolCallId: "t", title: "build", content: output(100) });
    await turn.update({ sessionUpdate: "tool_call_update", toolCallId: "t", content: output(200) });
  });
  const editor = await editorOver(host);
  const id = await editor.start();
  await editor.prompt(id, "go");
  expect((await eventsOf(await host.session(id), "agent.update"))[1].extends).toBeDefined();
  expect(editor.updates.at(-1)).toMatchObject({ sessionUpdate: "tool_call_update", content: output(200) });
});

test("a paused machine's chat loads from the copy, and a prompt for it runs when the machine is back", async () => {
  const { vm, mux, source } = await servedPair();
  const first = await editorOver(source, { peer: "vm" });
  const id = await first.start();
  await first.prompt(id, "hi");
  await mux.sync();
  await vm.server.close();
  await expect.poll(async () => (await mux.snapshot(id)).freshness).toBe("stale");

  const editor = await editorOver(source);
  await editor.load(id);
  expect(editor.text()).toMatch(/^>hi\|echo: hi\s+\[afterseq\] Its machine is out of reach/);
  await editor.prompt(id, "later");
  expect(editor.text()).toContain("in the outbox");
  closing(await serve({ source: vm.host, port: vm.server.port, token: vm.server.token }));
  await ended(await vm.host.session(id.slice("vm/".length)), 2);
  await expect.poll(editor.text).toMatch(/back\.\s+echo: later$/);
});

test("a chat that is recreated under an editor takes none of its prompts", async () => {
  const { host } = await servedHost();
  const session = await host.create({ id: "a", agent: "echo" });
  const editor = await editorOver(host);
  await editor.load("a");
  await session.remove();
  await host.create({ id: "a", agent: "echo" });
  await expect(editor.prompt("a", "hi")).rejects.toMatchObject({ data: { code: "history_ended" } });
  expect((await host.session("a")).row.lastSeq).toBe(0);
});
