import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { forkSession, runAgents } from "#agents";
import { openMux } from "#client";
import { AfterseqError, answering, Host, headOf, wrapSource } from "#core";
import { openJournal } from "#journal";
import { route, serve } from "#server";
import { scriptedCallback } from "./support/callback-agent.ts";
import { closing, readAll, scratch } from "./support/scratch.ts";
import { ended, eventsOf, repliesOf, requested } from "./support/turns.ts";

const bot = async (turn) =>
  turn.content[0].text === "recall" ? turn.say((await turn.briefing()).text) : scriptedCallback(turn);

async function startRunner() {
  return closing(await runAgents({ source: closing(await openJournal({ path: scratch() })), agents: { bot } }));
}

/** This machine, and a peer `vm`. */
async function start(muxOptions = {}) {
  const [own, vm] = await Promise.all([startRunner(), startRunner()]);
  const server = closing(await serve({ source: vm }));
  const mux = closing(await openMux({ path: scratch(), peers: { vm: server.link }, ...muxOptions }));
  await mux.sync();
  return { own, vm, mux, server, here: new Host(route(own.source, mux.source)) };
}

async function recalled(host, { row }) {
  const session = await host.session(row.address);
  const count = (await eventsOf(session, "prompt.completed")).length;
  await session.send("recall");
  await ended(session, count + 1);
  return (await repliesOf(session)).at(-1);
}

test("a fork to a peer has the same records, times and usage ids, and its agent is given the history", async () => {
  const { here, vm } = await start();
  const source = await here.create({ id: "a", agent: "bot", title: "Walrus" });
  await source.send("first; usage");
  await ended(source);
  const records = await readAll(source);
  const forked = await forkSession(here, { address: "a", to: "vm/b" });
  expect(forked).toMatchObject({
    row: { address: "vm/b", title: "Walrus", agent: "bot", status: "idle", metadata: { forkedFrom: "a" } },
    given: { messages: 2, toolCalls: 0, partial: false },
    missing: [],
  });
  expect((await readAll(await vm.session("b"))).slice(0, records.length)).toEqual(records);
  expect(await recalled(here, forked)).toContain("User: first; usage\n\nAssistant: echo: first\n</transcript>");
  expect(await readAll(source)).toEqual(records);
  await expect(forkSession(here, { address: "a", to: "vm/b" })).rejects.toMatchObject({ code: "exists" });
});

test("big images do not crowd the words out of what the agent is given", async () => {
  const { here } = await start();
  const source = await here.create({ id: "a" });
  const image = { type: "image", mimeType: "image/png", data: "A".repeat(9 << 20) };
  const contents = [[{ type: "text", text: "the walrus" }], [image], [image]];
  await source.append(contents.map((content, i) => ({ type: "prompt.submitted", promptId: `${i}`, content })));
  expect((await forkSession(here, { address: "a", agent: "bot" })).given).toMatchObject({
    messages: 3,
    partial: false,
  });
});

test("a fork in the middle of a turn runs nothing, leaves nothing to answer, and says what waited", async () => {
  const { here } = await start();
  const source = await here.create({ id: "a", agent: "bot" });
  await Promise.all([source.send("one; ask"), source.send("waiting")]);
  const { requestId } = await requested(here, "a");
  const forked = await forkSession(here, { address: "a" });
  expect(forked).toMatchObject({
    row: { requests: [], promptId: null, queuedCount: 0 },
    missing: ["Left behind: 1 prompt that had not run yet."],
  });
  await expect(here.handle(forked.row).answer(requestId, { optionId: "allow" })).rejects.toMatchObject({
    code: "conflict",
  });
  expect(await recalled(here, forked)).not.toContain("waiting");
  expect((await here.call("row", { address: "a" })).status).toBe("awaiting_approval");
});

test("a chat that had no agent is forked at a seq, and gets one but not the old one's own session", async () => {
  const { here } = await start();
  const turn = (text) => [
    { type: "prompt.submitted", promptId: text, content: [{ type: "text", text }] },
    { type: "prompt.completed", promptId: text, reason: "end_turn" },
  ];
  const metadata = { agentResumeId: "theirs", branch: "main" };
  await (await here.create({ id: "a" })).append([
    { type: "session.updated", metadata },
    ...turn("early"),
    ...turn("late"),
  ]);
  expect(await forkSession(here, { address: "a" })).toMatchObject({ row: { canPrompt: false }, given: null });
  await expect(forkSession(here, { address: "a", at: 6 })).rejects.toThrow("ends at seq 5");
  const forked = await forkSession(here, { address: "a", at: 3, agent: "bot" });
  expect(forked.row.metadata).toEqual({ branch: "main", forkedFrom: "a", forkedAtSeq: "3" });
  expect(await recalled(here, forked)).toContain("<transcript>\nUser: early\n</transcript>");
});

test("a fork from a copy, or a rescued one, says which records the copy lacked", async () => {
  const { here, vm, mux, server } = await start({ bounds: { copyBytes: 300_000 } });
  const session = await vm.create({ id: "a", agent: "bot" });
  for (let i = 0; i < 12; i++) await session.append([{ type: "blob", data: randomBytes(60_000).toString("base64") }]);
  await session.append([{ type: "blob", data: randomBytes(400_000).toString("base64") }]);
  await session.send("the end");
  await ended(session);
  await mux.sync();
  expect((await forkSession(here, { address: "vm/a" })).missing).toEqual([]);
  await server.close();
  await expect.poll(() => mux.peers().getSnapshot()[0].state).toBe("unreachable");
  const { start: first } = await mux.call("copy", { address: "vm/a" });
  const lacks = [
    `Records 1 to ${first.seq} are missing: the copy starts after that.`,
    expect.stringContaining("stub: 1 event (seq 13)"),
  ];
  const fromCopy = await forkSession(here, { address: "vm/a" });
  expect(fromCopy.missing).toEqual([expect.stringContaining("out of reach"), ...lacks]);
  await mux.removePeer("vm");
  const [{ address }] = await here.list({ rescued: true });
  const fromRescued = await forkSession(here, { address });
  expect(fromRescued.missing).toEqual(lacks);
  for (const forked of [fromCopy, fromRescued]) expect(await recalled(here, forked)).toContain("echo: the end");
});

test("a fork that fails leaves nothing, one that is cut short takes no prompts, and a finished one takes no history", async () => {
  const { here, own } = await start();
  await (await here.create({ id: "a", agent: "bot" })).append([{ type: "note", text: "hi" }]);
  const failing = (...names) => {
    const fail = () => Promise.reject(new AfterseqError("storage", "The disk is full."));
    return {
      source: wrapSource(own.source, {
        call: answering(Object.fromEntries(names.map((name) => [name, fail])), own.source.call),
      }),
    };
  };
  await expect(forkSession(failing("fork.receive"), { address: "a", to: "b" })).rejects.toThrow("full");
  expect(await own.list()).toHaveLength(1);
  await expect(forkSession(failing("fork.receive", "remove"), { address: "a", to: "b" })).rejects.toThrow("full");
  await expect((await own.session("b")).send("hi")).rejects.toThrow("still arriving");
  const { row } = await forkSession(here, { address: "a", to: "c" });
  const more = { address: "c", cursor: headOf(row), json: "[]", times: [], last: true };
  await expect(own.call("fork.receive", more)).rejects.toMatchObject({ code: "conflict" });
});
