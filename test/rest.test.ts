import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { request } from "node:http";
import { describe, expect, test } from "vitest";
import { runAgents } from "#agents";
import { limits } from "#core";
import { serve } from "#server";
import { scriptedCallback } from "./support/callback-agent.ts";
import { TestHome } from "./support/cli.ts";
import { restClient, servedHost, servedPair } from "./support/rest.ts";
import { closing, notes, readAll } from "./support/scratch.ts";
import { requested } from "./support/turns.ts";

const turn = (promptId: string, content, reply: string) => [
  { type: "prompt.submitted", promptId, content },
  ...[...reply].map((text) => ({
    type: "agent.update",
    update: { sessionUpdate: "agent_message_chunk", content: { type: "text", text } },
  })),
  { type: "prompt.completed", promptId, reason: "end_turn" },
];
const turns = (count: number) =>
  Array.from({ length: count }, (_, i) => turn(`p${i}`, [{ type: "text", text: `ask ${i}` }], `reply ${i}`)).flat();
const statusOf = async (api, id: string) => (await api.get(`/sessions/${id}`)).body.status;

describe("sessions", () => {
  test("a session is created, read under its encoded address, and deleted", async () => {
    const { api } = await servedHost();
    const id = "50% a?b#c%2F é";
    const path = `/sessions/${encodeURIComponent(id)}`;
    const made = await api.post("/sessions", { id, title: "Fix" });
    expect(made).toMatchObject({ status: 201, body: { address: id, title: "Fix", status: "idle" } });
    expect((await api.post("/sessions", { id })).status).toBe(409);
    expect((await api.get(path)).body.generation).toBe(made.body.generation);
    expect((await api.delete(`${path}?generation=other`)).status).toBe(410);
    expect((await api.delete(path)).status).toBe(204);
    expect(await api.get(path)).toMatchObject({ status: 404, body: { error: { code: "not_found" } } });
  });

  test("paging gives each session once, while sessions change and go", async () => {
    const { api, host } = await servedHost();
    const sessions = await Promise.all(
      Array.from({ length: 7 }, (_, i) => host.create({ id: `s${i}`, createdAt: i >> 1 })),
    );
    const first = (await api.get("/sessions?limit=3")).body;
    await sessions[0].append(notes(1));
    await sessions[5].remove();
    const second = (await api.get(`/sessions?limit=4&cursor=${first.nextCursor}`)).body;
    expect([...first.items, ...second.items].map(({ id }) => id).join()).toBe("s6,s4,s5,s2,s3,s0,s1");
    expect([first.hasMore, second.hasMore, second.nextCursor]).toEqual([true, false, null]);
  });

  test("a key gets or creates", async () => {
    const { api, host } = await servedHost();
    const keyed = await Promise.all(
      [1, 2, 3].map(() => api.post("/sessions", { key: ["bot", "7"], events: notes(2) })),
    );
    expect(keyed.map(({ status }) => status).sort()).toEqual([200, 200, 201]);
    expect(await host.list()).toMatchObject([{ lastSeq: 2 }]);
  });

  test.each([
    [{}, 201],
    [{ id: "a", workspace: "acme" }, 409],
    [{ key: ["bot"] }, 200],
  ])("an Idempotency-Key creates %j once, at whichever server it is repeated", async (naming, underAnotherKey) => {
    const { api, host } = await servedHost();
    const other = restClient(closing(await serve({ source: host })));
    const post = (at, key = "k", more = {}) =>
      at.post("/sessions", { ...naming, events: notes(2), ...more }, { "idempotency-key": key });
    const [first, ...repeats] = await Promise.all([post(api), post(api), post(other)]);
    expect(first).toMatchObject({ status: 201, body: { created: true, lastSeq: 2 } });
    expect(repeats).toEqual([first, first]);
    expect((await post(other, "k", { title: "other" })).status).toBe("key" in naming ? 200 : 409);
    expect(await host.list()).toHaveLength(1);
    expect((await post(other, "another")).status).toBe(underAnotherKey);
  });
});

describe("writes", () => {
  test("events land once under a key, exactly as sent, and only in the generation that was named", async () => {
    const { api, host } = await servedHost();
    const session = await host.create({ id: "a" });
    const events = String.raw`[{"type":"x","__proto__":{"a":1},"constructor":2,"half":"\ud83d"}]`;
    const body = `\ufeff{"generation":"${session.generation}","events":${events}}`;
    const post = () => api.post("/sessions/a/events", body, { "idempotency-key": "k" });
    expect([(await post()).body.seq, (await post()).body.seq]).toEqual([1, 1]);
    expect(JSON.stringify((await readAll(session)).map(({ event }) => event))).toBe(events);
    await session.remove();
    await host.create({ id: "a" });
    expect((await post()).status).toBe(410);
  });

  test("status goes idle, running, idle across a prompt, which runs once under its key", async () => {
    const { api, host } = await servedHost();
    const { generation, status } = (await api.post("/sessions", { id: "a", agent: "echo" })).body;
    expect(status).toBe("idle");
    let finish;
    const finished = new Promise((resolve) => {
      finish = resolve;
    });
    host.addAgent("echo", (turn) => finished.then(() => turn.say("done")));
    const post = () => api.post("/sessions/a/prompts", { generation, text: "hi" }, { "idempotency-key": "k" });
    expect(await post()).toEqual({ status: 202, body: { promptId: "k", state: "accepted" } });
    await expect.poll(() => statusOf(api, "a")).toBe("running");
    await post();
    finish();
    await expect.poll(() => statusOf(api, "a")).toBe("idle");
    expect((await api.get("/sessions/a/messages")).body.items.map(({ text }) => text)).toEqual(["hi", "done"]);
  });

  test("an answer or a cancel that is repeated after a restart gets the same reply, and spares the next turn", async () => {
    const { api: before, host: first, journal } = await servedHost();
    const { generation, cursor } = (await first.create({ id: "a", agent: "echo" })).row;
    const post = (api, path: string, key: string, body) =>
      api.post(`/sessions/a/${path}`, body, { "idempotency-key": key });
    const cancel = async (api, key: string, promptId?: string) => {
      const { status, body } = await post(api, "cancel", key, { generation, promptId });
      return body.cancelled ?? status;
    };
    expect(await cancel(before, "early")).toBe(false);
    await (await first.session("a")).send("ask; hang");
    await (await first.session("a")).send("never", { promptId: "waiting" });
    const { requestId } = await requested(first, "a");
    const answer = async (api, key: string, optionId = "allow") =>
      (await post(api, "answers", key, { cursor, requestId, optionId })).status;
    const all = async (api) => [
      [await answer(api, "1"), await answer(api, "2"), await answer(api, "1", "reject")],
      [await cancel(api, "early"), await cancel(api, "named", "waiting"), await cancel(api, "named", "other")],
      await cancel(api, "running"),
    ];
    const replies = [[200, 409, 409], [false, true, 409], true];
    expect(await all(before)).toEqual(replies);
    await expect.poll(() => statusOf(before, "a")).toBe("aborted");

    await first.close();
    const host = closing(await runAgents({ source: journal, agents: { echo: scriptedCallback } }));
    const after = restClient(closing(await serve({ source: host })));
    const session = await host.session("a");
    await session.send("ask");
    const next = await requested(host, "a");
    expect(await all(after)).toEqual(replies);
    await session.answer(next.requestId, { optionId: "allow" });
    await expect.poll(() => statusOf(after, "a")).toBe("idle");
  });
});

describe("messages", () => {
  test("lastTurns gives whole turns, and its cursor leads back through all the others", async () => {
    const { api, host } = await servedHost();
    await (await host.create({ id: "a" })).append([...notes(1), ...turns(200)]);
    const all = (await api.get("/sessions/a/messages")).body;
    expect(all).toMatchObject({ hasMore: false, partial: false, freshness: "live" });
    expect(all.items).toHaveLength(401);
    let page = (await api.get("/sessions/a/messages?lastTurns=1")).body;
    expect(page.items).toMatchObject([
      { role: "user", text: "ask 199", promptId: "p199" },
      { role: "agent", text: "reply 199", promptId: "p199", stopReason: "end_turn" },
    ]);
    const seen = page.items;
    while (page.hasMore) {
      page = (await api.get(`/sessions/a/messages?lastTurns=70&cursor=${page.nextCursor}`)).body;
      seen.unshift(...page.items);
    }
    expect(seen).toEqual(all.items);
  });

  test("a chat of very many small records comes in several answers, each of whole turns", async () => {
    const { api, host } = await servedHost();
    const long = (i) => turn(`p${i}`, [{ type: "text", text: "ask" }], "x".repeat(1000));
    await (await host.create({ id: "a" })).append(Array.from({ length: 90 }, (_, i) => long(i)).flat());
    const last = (await api.get("/sessions/a/messages")).body;
    const first = (await api.get(`/sessions/a/messages?cursor=${last.nextCursor}`)).body;
    expect([last.hasMore, first.hasMore]).toEqual([true, false]);
    expect([...first.items, ...last.items].map(({ text }) => text.length)).toEqual(Array(90).fill([3, 1000]).flat());
  });

  test("binary=omit leaves out attachments wherever they are, and no text", async () => {
    const { api, host } = await servedHost();
    const data = Buffer.alloc(3000, 7).toString("base64");
    const content = [
      { type: "text", text: "data:image/png;base64,AAAA is a data URL" },
      { type: "image", mimeType: "image/png", data, uri: `data:image/png;base64,${data}` },
      { type: "resource", resource: { uri: "file:///a.pdf", blob: data } },
    ];
    const rawOutput = [{ type: "image", source: { type: "base64", data } }, { data: "kept" }];
    const tool = { type: "agent.update", update: { sessionUpdate: "tool_call", toolCallId: "t", rawOutput } };
    await (await host.create({ id: "a" })).append(turn("p", content, "ok").toSpliced(1, 0, tool));
    const { items } = (await api.get("/sessions/a/messages?binary=omit")).body;
    expect(JSON.stringify(items)).not.toContain(data);
    expect(items[0].parts[0].content.slice(0, 2)).toEqual([
      content[0],
      { type: "image", mimeType: "image/png", omittedBytes: 3000 },
    ]);
    expect(items[1].parts[0].rawOutput[1]).toEqual({ data: "kept" });
    expect((await api.get("/sessions/a/messages")).body.items[0].parts[0].content).toEqual(content);
  });

  test("each reply has its own turn's tokens and cost, which add up to the session's, after a restart too", async () => {
    const home = closing(new TestHome());
    const api = restClient(await home.serve());
    const used = (usageId: string, input: number, more: object) => ({
      type: "usage.reported",
      usageId,
      tokens: { input, output: 0, cacheRead: 0, cacheWrite: 0 },
      ...more,
    });
    const reports = [
      [used("a", 10, { cost: 0.25 }), used("b", 20, { cost: 0.5 })],
      [used("c", 1_000_000, { model: "claude-sonnet-4-20250514" })],
      [used("d", 7, { model: "no-such-model" })],
    ];
    const events = reports.flatMap((each, i) =>
      turn(`p${i}`, [{ type: "text", text: "go" }], "ok").toSpliced(-1, 0, ...each),
    );
    await api.post("/sessions", { id: "a", events });
    await home.kill();
    await home.serve();
    const replies = async (query = "") =>
      (await api.get(`/sessions/a/messages${query}`)).body.items.filter(({ role }) => role === "agent");
    const all = await replies();
    expect(all).toMatchObject([
      { tokens: { input: 30 }, cost: 0.75, unpricedTokens: 0 },
      { tokens: { input: 1_000_000 }, cost: expect.toSatisfy((cost) => cost >= 3), unpricedTokens: 0 },
      { tokens: { input: 7 }, cost: null, unpricedTokens: 7 },
    ]);
    expect(await replies("?lastTurns=2")).toEqual(all.slice(1));
    const { turns } = (await api.get("/sessions/a/usage")).body;
    expect(turns.at(-1).running).toMatchObject({ input: 1_000_037, totalCost: all[0].cost + all[1].cost });
  });

  test("a copy that holds only the end of a chat says that it is partial, unless the turns asked for are there", async () => {
    const { api, vm, mux } = await servedPair({ bounds: { copyBytes: 100_000 } });
    const session = await vm.host.create({ id: "a" });
    for (let i = 0; i < 8; i++) {
      await session.append(turn(`p${i}`, [{ type: "text", text: randomBytes(40_000).toString("hex") }], `reply ${i}`));
    }
    await mux.sync();
    const messages = async (query = "") => (await api.get(`/sessions/vm%2Fa/messages${query}`)).body;
    expect(await messages()).toMatchObject({ partial: false, items: { length: 16 } });
    await vm.server.close();
    await expect.poll(messages).toMatchObject({ freshness: "stale", partial: true, hasMore: true });
    expect(await messages("?lastTurns=1")).toMatchObject({ partial: false, items: [{}, { text: "reply 7" }] });
  });

  test("a peer's chat reads from the copy when its host is gone, says so, and queues a prompt", async () => {
    const { api, vm, mux } = await servedPair();
    const session = await vm.host.create({ id: "a", agent: "echo" });
    await session.send("hi");
    await expect
      .poll(async () => (await api.get("/sessions/vm%2Fa/messages")).body.items?.[1]?.stopReason)
      .toBeTruthy();
    await mux.sync();
    await vm.server.close();
    await expect.poll(async () => (await api.get("/sessions/vm%2Fa")).body.freshness).toBe("stale");
    expect((await api.get("/sessions/vm%2Fa/messages")).body).toMatchObject({
      freshness: "stale",
      partial: false,
      items: [{ text: "hi" }, { text: "echo: hi" }],
    });
    expect((await api.get("/sessions/vm%2Fa/snapshot")).body).toMatchObject({ freshness: "stale", firstSeq: 1 });
    const { generation } = session;
    expect((await api.post("/sessions/vm%2Fa/prompts", { generation, text: "later" })).body.state).toBe("queued");
    expect((await api.post("/sessions/vm%2Fa/cancel", { generation })).status).toBe(503);
  });
});

describe("the edge", () => {
  test("bad input is refused with its cause, and nothing is written", async () => {
    const { api, host } = await servedHost();
    const { generation } = await host.create({ id: "a", agent: "echo" });
    const events = (json: string) => api.post("/sessions/a/events", `{"generation":"${generation}","events":${json}}`);
    const refusals = [
      [api.post("/sessions", "{"), 400, "not JSON"],
      [api.post("/sessions", "7"), 400, "JSON object"],
      [api.post("/sessions", { titel: "x" }), 400, "titel"],
      [api.post("/sessions", { id: "a/b" }), 400, "/"],
      [api.post("/sessions", { key: [] }), 400, "at least one part"],
      [api.post("/sessions", { key: ["k"], prompt: "hi" }), 400, "needs an agent"],
      [api.post("/sessions", { key: ["k"], agent: "echo", prompt: "" }), 400, "empty"],
      [api.post("/sessions/a/prompts", { text: "hi" }), 400, "generation"],
      [api.post("/sessions/a/prompts", { generation }), 400, "text"],
      [events('[{"type":"x"},{"text":"no type"}]'), 400, "events.1"],
      [events('[{"type":"x","n":1e999}]'), 400, "too large for JSON"],
      [events(`[{"type":"x","deep":${"[".repeat(300)}${"]".repeat(300)}}]`), 413, "nested"],
      [api.get("/sessions?limit=0"), 400, "limit"],
      [api.get("/sessions?cursor=nonsense"), 400, "cursor"],
      [api.get("/sessions/a/messages?lastturns=1"), 400, "lastTurns"],
      [api.get("/sessions/a/stream", { "last-event-id": "7" }), 400, "not a cursor"],
      [api.get("/sessions/%00"), 400, "control"],
      [api.get("/sessions/a/prompts"), 405, "POST"],
      [api.get("/nothing"), 404, "openapi.json"],
      [api.get("/usage"), 422, "usage"],
      [api.get("/meta", { authorization: "Bearer wrong" }), 401, "Authorization"],
    ];
    for (const [reply, status, cause] of refusals) {
      expect(await reply).toMatchObject({ status, body: { error: { message: expect.stringContaining(cause) } } });
    }
    expect(await host.list()).toMatchObject([{ id: "a", lastSeq: 0 }]);
  });

  test("a body past the limit is refused by its declared length, before it is sent", async () => {
    const { server } = await servedHost();
    const headers = { authorization: `Bearer ${server.token}`, "content-length": 65 * 2 ** 20 };
    const post = request(`${server.url}/api/v1/sessions`, { method: "POST", headers }).on("error", () => {});
    post.write("{");
    expect((await once(post, "response"))[0].statusCode).toBe(413);
    post.destroy();
  });

  test("a body sent in chunks is taken, and refused once it passes the limit", async () => {
    const { api } = await servedHost();
    const post = (text: string) =>
      api.raw("/sessions", { method: "POST", body: new Blob([text]).stream(), duplex: "half" });
    expect((await post('{"id":"a"}')).status).toBe(201);
    expect((await post(" ".repeat(limits.appendBytes + 1))).status).toBe(413);
  });

  test("only an allowed page may call it from a browser", async () => {
    const { api } = await servedHost({ allowOrigins: ["https://app.example"] });
    const preflight = {
      origin: "https://app.example",
      "access-control-request-headers": "authorization",
      authorization: "",
    };
    const allowed = await api.raw("/sessions", { method: "OPTIONS", headers: preflight });
    expect(allowed.headers.get("access-control-allow-origin")).toBe("https://app.example");
    expect((await api.raw("/sessions", { headers: { origin: "https://other.example" } })).status).toBe(403);
  });

  test("serving leaves the program's own Request and Response alone", async () => {
    const before = [Request, Response];
    await (await servedHost()).api.get("/meta");
    expect([Request, Response]).toEqual(before);
  });

  test("OpenAPI describes each route with its input, and every reference in it resolves", async () => {
    const { body: document } = await (await servedHost()).api.get("/openapi.json");
    expect(Object.values(document.paths).flatMap(Object.keys)).toHaveLength(18);
    const { requestBody } = document.paths["/sessions/{address}/events"].post;
    expect(requestBody.content["application/json"].schema.required).toEqual(["generation", "events"]);
    const names = [...JSON.stringify(document).matchAll(/"\$ref":"#\/(.*?)"/g)].map(([, path]) => path);
    const defined = Object.keys(document.components.schemas).map((name) => `components/schemas/${name}`);
    expect(new Set(names)).toEqual(new Set(defined));
  });
});
