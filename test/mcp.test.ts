import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { expect, test } from "vitest";
import { bin, TestHome } from "./support/cli.ts";
import { servedHost, servedPair } from "./support/rest.ts";
import { closing } from "./support/scratch.ts";
import { mcpClient, mcpOver } from "./support/stdio-clients.ts";
import { eventsOf, requested } from "./support/turns.ts";

const texts = ({ messages }) => messages.map(({ text }) => text);

test("two runs are two sessions, and a resume keeps the address", async () => {
  const { call } = await mcpOver((await servedHost()).host);
  const [one, two] = [await call("run", { prompt: "one" }), await call("run", { prompt: "two" })];
  expect(one).toMatchObject({ state: "completed", stopReason: "end_turn", reply: "echo: one", status: "idle" });
  expect(two.address).not.toBe(one.address);
  const { address } = one;
  expect(await call("resume", { address, prompt: "more" })).toMatchObject({ address, reply: "echo: more" });
  expect(texts(await call("view", { address }))).toEqual(["more", "echo: more"]);
  expect(texts(await call("view", { address, mode: "full" }))).toEqual(["one", "echo: one", "more", "echo: more"]);
});

test("the list comes in pages, and a link is asked for no more than one", async () => {
  const home = closing(new TestHome());
  await home.serve();
  const host = await home.connect();
  await Promise.all(Array.from({ length: 7 }, (_, i) => host.create({ id: `s${i}` })));
  const { call } = await mcpOver(host);
  const listed = [];
  for (let page = { hasMore: true }; page.hasMore; listed.push(page.sessions.map(({ address }) => address))) {
    page = await call("list_sessions", { limit: 3, cursor: page.nextCursor });
  }
  expect(listed.map(({ length }) => length)).toEqual([3, 3, 1]);
  expect(listed.flat()).toEqual((await host.list()).map(({ address }) => address));
  expect(await host.call("list", { page: { count: 2 } })).toHaveLength(2);
});

test("stopped and failed sessions stay listed, and a stop drops the prompts that wait", async () => {
  const { host } = await servedHost();
  const { call } = await mcpOver(host);
  const failed = await call("run", { prompt: "fail" });
  expect(failed).toMatchObject({ state: "completed", stopReason: "error", error: "The agent failed." });
  const { address, state } = await call("run", { prompt: "hang", waitSeconds: 0 });
  expect(state).toBe("accepted");
  await call("resume", { address, prompt: "never", waitSeconds: 0 });
  expect(await call("stop", { address })).toMatchObject({ stopped: true, status: "aborted" });
  expect(await eventsOf(await host.session(address), "prompt.submitted")).toHaveLength(1);
  expect((await call("stop", { address })).stopped).toBe(false);
  expect((await call("list_sessions")).sessions.map(({ status }) => status)).toEqual(["aborted", "aborted"]);
  expect((await call("resume", { address, prompt: "again" })).reply).toBe("echo: again");
});

test("a run returns at a permission request, which no tool can answer", async () => {
  const { host } = await servedHost();
  const { call } = await mcpOver(host);
  const { address, ...run } = await call("run", { prompt: "ask Delete it?" });
  expect(run).toMatchObject({ state: "accepted", status: "awaiting_approval", requests: [{ title: "Delete it?" }] });
  expect(await call("resume", { address, prompt: "allow" })).toMatchObject({ status: "awaiting_approval", reply: "" });
  await (await host.session(address)).answer((await requested(host, address)).requestId, { optionId: "reject" });
  const viewed = await call("view", { address, mode: "full", waitSeconds: 30 });
  expect(texts(viewed)).toEqual(["ask Delete it?", "answer: reject", "allow", "echo: allow"]);
});

test("a peer's session runs, and once the peer is gone it reads as stale and queues", async () => {
  const { vm, mux, source } = await servedPair();
  const { call } = await mcpOver(source);
  const { address, reply } = await call("run", { peer: "vm", prompt: "hi" });
  expect([address.split("/")[0], reply]).toEqual(["vm", "echo: hi"]);
  await mux.sync();
  await vm.server.close();
  await expect.poll(() => call("view", { address })).toMatchObject({ freshness: "stale", messages: { length: 2 } });
  expect((await call("resume", { address, prompt: "later" })).state).toBe("queued");
  expect((await call("stop", { address })).stopped).toBe(true);
  expect(await mux.call("outbox", {})).toEqual([]);
});

test("a chat too big for one result comes in pages, and an overlong text says what it lost", async () => {
  const { host } = await servedHost();
  const { call } = await mcpOver(host);
  const { address, reply } = await call("run", { prompt: "x".repeat(6_000_000) });
  expect(reply).toMatch(/^echo: x+\n\[5800006 characters are left out.*\]\nx+$/);
  const notes = Array.from({ length: 60 }, (_, i) => ({ type: "note", text: `${i} `.padEnd(100_000, "y") }));
  await (await host.session(address)).append(notes);
  const seen = [];
  for (let cursor; cursor !== null; ) {
    const page = await call("view", { address, mode: "full", cursor });
    seen.unshift(...texts(page));
    cursor = page.nextCursor;
  }
  expect(seen.map((text) => text.slice(0, 4))).toEqual(["xxxx", "echo", ...notes.map(({ text }) => text.slice(0, 4))]);
});

test("a mistake is a tool error that names its cause", async () => {
  const { host } = await servedHost();
  host.addAgent("other", () => {});
  const { call } = await mcpOver(host);
  await expect(call("run", { prompt: "hi" })).rejects.toThrow("Name one: echo, other");
  await expect(call("run", { prompt: "" })).rejects.toThrow("prompt");
  await expect(call("view", { id: "a" })).rejects.toThrow("address");
  await expect(call("view", { address: "a" })).rejects.toThrow('no session "a"');
  expect(await host.list()).toEqual([]);
});

test("the command offers its tools over stdio, and ends with its input", async () => {
  const home = closing(new TestHome());
  await home.serve();
  const host = await home.connect();
  await (await host.create({ id: "a", workspace: "acme" })).append([{ type: "note", text: "a red heron" }]);
  await (await host.create({ id: "b" })).append([{ type: "note", text: "a blue heron" }]);
  const args = [bin, "mcp", "--workspace", "acme"];
  const { tools, call } = closing(
    await mcpClient(new StdioClientTransport({ command: process.execPath, args, env: home.env })),
  );
  expect(tools.map(({ name }) => name)).toEqual(["run", "resume", "list_sessions", "view", "stop", "search"]);
  expect((await call("list_sessions")).sessions).toMatchObject([{ address: "a" }]);
  expect((await call("search", { text: "heron" })).hits).toMatchObject([{ address: "a", snippet: "a red heron" }]);
  expect(await home.run(["mcp"])).toEqual({ code: 0, stdout: "", stderr: "" });
});
