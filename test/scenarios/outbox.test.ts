import { expect, test } from "vitest";
import { runAgents } from "../../packages/agents/src/runner/index.ts";
import { ScriptedServer, Stage } from "./stage.ts";

const dayMs = 25 * 3_600_000;

async function withAgent(options = {}) {
  const stage = new Stage();
  const host = await stage.host();
  const ran = [];
  const agents = { bot: ({ content }) => void ran.push(content[0].text) };
  const runner = await stage.run(runAgents({ source: host.journal, agents, runtime: stage.process }));
  host.source = runner.source;
  await stage.run(runner.create({ id: "a", agent: "bot" }));
  const mux = await stage.mux({ vm: { target: { ...host.target, ...options } } });
  const session = await stage.run(mux.session("vm/a"));
  const send = (prompt, more?) =>
    session.send(prompt, more).then(
      ({ state }) => state,
      ({ code }) => code,
    );
  return { stage, host, mux, ran, send };
}

test("a prompt that JSON cannot hold is refused, and harms no other", async () => {
  const { stage, ran, send } = await withAgent();
  expect(await stage.run(send([{ type: "text", text: "bad", n: 1n }]))).toBe("invalid");
  expect(await stage.run(send("good"))).toBe("accepted");
  await stage.settle();
  expect(ran).toEqual(["good"]);
});

test("a prompt that is held behind an old one is not called queued", async () => {
  const { stage, host, mux, send } = await withAgent();
  await host.goDown();
  expect(await stage.run(send("old"))).toBe("queued");
  mux.process.skewMs += dayMs;
  expect(await stage.run(send("new"))).toBe("conflict");
  expect(await mux.call("outbox", {})).toMatchObject([{ state: "held" }, { state: "held" }]);
});

test("two senders of one prompt both hear that it was refused", async () => {
  const { stage, host, send } = await withAgent();
  host.hold("rows");
  await host.remove("a");
  const outcomes = await stage.run(Promise.all([send("hi", { promptId: "p" }), send("hi", { promptId: "p" })]));
  expect(outcomes).toEqual(["not_found", "not_found"]);
});

test("sending a held prompt dials an idle peer", async () => {
  const { stage, host, mux, ran, send } = await withAgent({ idleMs: 5000 });
  await host.goDown();
  await stage.run(send("old", { promptId: "p" }));
  mux.process.skewMs += dayMs;
  host.up = true;
  await stage.settle(40_000);
  expect([ran, mux.peers().getSnapshot()[0].state]).toEqual([[], "idle"]);
  await stage.run(mux.call("outbox.send", { id: "p" }));
  await stage.settle();
  expect(ran).toEqual(["old"]);
});

test("a prompt that was called queued is held when refused, even while someone is sending it again", async () => {
  const { stage, host, mux, send } = await withAgent();
  host.hold("reply", "failed", "rows");
  await host.remove("a");
  expect(await stage.run(send("hi", { promptId: "p" }))).toBe("queued");
  const again = send("hi", { promptId: "p" });
  await host.release();
  expect(await stage.run(again)).toBe("not_found");
  expect(await mux.call("outbox", {})).toMatchObject([{ id: "p", state: "held" }]);
});

test("a prompt that one sender could not store is not called queued to another", async () => {
  const { stage, host, mux, send } = await withAgent();
  host.swallow();
  mux.disk.full = true;
  const first = send("hi", { promptId: "p" });
  await stage.settle(1500);
  const second = send("hi", { promptId: "p" });
  expect(await stage.run(first)).toBe("storage");
  mux.disk.full = false;
  expect([await stage.run(second), await mux.call("outbox", {})]).toEqual(["storage", []]);
});

test("a prompt that is dropped while its sender waits is not called queued", async () => {
  const { stage, host, mux, send } = await withAgent();
  host.swallow();
  const sending = send("hi", { promptId: "p" });
  await stage.settle();
  await stage.run(mux.call("outbox.drop", { id: "p" }));
  expect(await stage.run(sending)).toBe("conflict");
});

async function withMirror(options?) {
  const given = await withAgent();
  const daemon = Object.assign(new ScriptedServer(given.stage), { source: given.mux.source });
  const mirror = await given.stage.mux(daemon, options);
  return { ...given, daemon, mirror, session: await given.stage.run(mirror.session("vm/a")) };
}

test("a mirror with no store hears that its prompt is queued, however long that takes", async () => {
  const { stage, host, session } = await withMirror({ location: undefined });
  host.swallow();
  expect(await stage.run(session.send("hi"))).toMatchObject({ state: "queued" });
});

test.each([
  ["outbox.send", ["hi"]],
  ["outbox.drop", []],
])("a prompt that is held in a mirror and behind it is listed once, and one %s settles it", async (name, expected) => {
  const { stage, host, mux, daemon, mirror, session, ran } = await withMirror();
  await host.goDown();
  daemon.hold("reply");
  await stage.run(session.send("hi", { promptId: "p" }));
  daemon.hold();
  for (const { process } of [mux, mirror]) process.skewMs += dayMs;
  host.up = true;
  await daemon.cut();
  await stage.settle(40_000);
  expect(mirror.rows().getSnapshot()[0].outbox).toMatchObject([{ id: "p", state: "held" }]);
  await stage.run(mirror.call(name, { id: "p" }));
  await stage.settle();
  expect([ran, await stage.run(mirror.call("outbox", {}))]).toEqual([expected, []]);
});

test("a held prompt that is sent while the disk is full does not wait for ever", async () => {
  const { stage, host, mux, ran, send } = await withAgent();
  await host.goDown();
  await stage.run(send("old", { promptId: "p" }));
  mux.process.skewMs += dayMs;
  host.up = true;
  await stage.settle(40_000);
  mux.disk.full = true;
  await stage.run(mux.call("outbox.send", { id: "p" }).catch(() => {}));
  mux.disk.full = false;
  await stage.settle(5000);
  expect([ran, await mux.call("outbox", {})]).toEqual([["old"], []]);
});
