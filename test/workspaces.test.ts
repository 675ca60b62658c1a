import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { connect } from "#client";
import { AfterseqError, answering, Host, systemRuntime, wrapSource } from "#core";
import { inMemory, openRetention, Retention, restrict, serve } from "#server";
import { tokenFile } from "../packages/cli/src/host.ts";
import { TestHome } from "./support/cli.ts";
import { hasPostgres, TestPostgres } from "./support/postgres.ts";
import { restClient, servedHost, servedPair } from "./support/rest.ts";
import { closing, notes, scratch } from "./support/scratch.ts";
import { scriptedCommand } from "./support/scripted-agent.ts";
import { ended, eventsOf, repliesOf } from "./support/turns.ts";

const tenant = (host, workspace: string) =>
  new Host(restrict(host.source, { scope: "write", peers: false, workspace }));
const replacing = (host, handlers) => wrapSource(host.source, { call: answering(handlers, host.source.call) });
const ids = async (host) => (await host.list()).map(({ id }) => id).sort();

describe("a workspace", () => {
  test("has its own ids and idempotency keys, even where one's name starts another's", async () => {
    const { host } = await servedHost();
    const tenants = [tenant(host, "acme"), tenant(host, "acme.eu"), host];
    for (const [i, each] of tenants.entries())
      await (await each.create({ id: "a" })).append(notes(i + 1), { key: "k" });
    expect(await tenants[0].list()).toMatchObject([{ id: "a", address: "a", lastSeq: 1 }]);
    expect(await tenants[1].list()).toMatchObject([{ id: "a", address: "a", lastSeq: 2 }]);
    expect(await ids(host)).toEqual(["@ws:acme.eu:a", "@ws:acme:a", "a"]);
  });

  test("comes from the token, whatever the request names", async () => {
    const { host } = await servedHost();
    const acme = tenant(host, "acme");
    const { session } = await host.getOrCreate({ workspace: "acme", key: ["k"] });
    await host.getOrCreate({ workspace: "rival", key: ["k"] });
    for (const workspace of [undefined, "acme"]) {
      expect((await acme.getOrCreate({ workspace, key: ["k"] })).session.generation).toBe(session.generation);
    }
    await expect(acme.getOrCreate({ workspace: "rival", key: ["k"] })).rejects.toMatchObject({ code: "forbidden" });
    expect(await acme.list({ workspace: "rival" })).toEqual([]);
    await expect(acme.create({ id: "x".repeat(195) })).rejects.toThrow("1 to 191 bytes");
  });
});

describe("getOrCreate", () => {
  test("creates once under a race, with its first events and prompt once", async () => {
    const { host, server } = await servedHost();
    const links = await Promise.all([1, 2, 3, 4].map(async () => closing(await connect(server.link))));
    const options = { workspace: "acme", key: ["bot", "1"], agent: "echo", events: notes(2), prompt: "hi" };
    const results = await Promise.all([...links, ...links, host].map((each) => each.getOrCreate(options)));
    expect(results.filter(({ created }) => created)).toHaveLength(1);
    expect(new Set(results.map(({ session }) => session.generation)).size).toBe(1);
    await ended(results[0].session);
    await host.getOrCreate(options);
    const types = (await eventsOf(results[0].session)).map(({ type }) => type);
    expect(types.filter((type) => /note|prompt/.test(type))).toEqual([
      "note",
      "note",
      "prompt.submitted",
      "prompt.completed",
    ]);
  });

  test("gives another session for any differing part, however the parts are cut", async () => {
    const { host } = await servedHost();
    const keys = [["a", "b"], ["ab"], ["a", "b", ""], ["a,b"], ['a","b'], ["b", "a"], ["a/b"], ["\ud800"], ["\ud801"]];
    for (const key of keys) expect((await host.getOrCreate({ key })).created).toBe(true);
    expect((await host.getOrCreate({ key: keys[0], workspace: "acme" })).created).toBe(true);
  });

  test("runs the creator's prompt when it calls again after a crash, and nobody else's in its place", async () => {
    const { host } = await servedHost();
    const options = { key: ["k"], agent: "echo", prompt: "first" };
    const crashing = replacing(host, { prompt: () => Promise.reject(new AfterseqError("unreachable", "Gone.")) });
    await expect(new Host(crashing).getOrCreate(options)).rejects.toThrow("Gone.");
    expect(await host.getOrCreate({ ...options, prompt: "second" })).toMatchObject({ created: false });
    const { session } = await host.getOrCreate(options);
    await ended(session);
    expect(await repliesOf(session)).toEqual(["echo: first"]);
  });

  test("works on a peer, through a mux", async () => {
    const { vm, mux } = await servedPair();
    const options = { workspace: "acme", key: ["k"] };
    const { session, created } = await mux.getOrCreate({ ...options, peer: "vm" });
    expect([created, session.generation]).toEqual([true, (await vm.host.getOrCreate(options)).session.generation]);
  });
});

describe("retention", () => {
  const dayMs = 86_400_000;
  const aged = (host, id: string, days: number, more = {}) =>
    host.create({ id, createdAt: Date.now() - days * dayMs, ...more });

  test("deletes by idle time and by count, in its workspace only, and spares the running and the pinned", async () => {
    const { host } = await servedHost();
    const acme = tenant(host, "acme");
    await (await aged(acme, "running", 0, { agent: "echo" })).send("hang");
    await aged(acme, "pinned", 9, { metadata: { pinned: "true" } });
    await Promise.all([aged(acme, "old", 8), aged(acme, "recent", 1), aged(acme, "newest", -1)]);
    await Promise.all([aged(host, "own", 99), aged(host, "other", 99, { workspace: "rival" })]);
    const kept = closing(openRetention({ source: host, policies: [] }));
    const set = (bounds) => kept.call("retention.set", { workspace: "acme", ...bounds });
    expect((await set({ idleMs: 7 * dayMs })).deleted).toBe(1);
    expect(await set({ maxSessions: 1 })).toEqual({ workspace: "acme", idleMs: 7 * dayMs, maxSessions: 1, deleted: 1 });
    expect(await ids(acme)).toEqual(["newest", "pinned", "running"]);
    expect(await ids(host)).toEqual(expect.arrayContaining(["own", "@ws:rival:other"]));
  });

  test("a policy for every workspace counts each apart, yields to a workspace's own, and goes on by itself", async () => {
    const { host } = await servedHost();
    const policies = [
      { workspace: "*", maxSessions: 1 },
      { workspace: "big", maxSessions: 2 },
    ];
    const kept = closing(openRetention({ source: host, policies }));
    for (const workspace of ["a", "b", "big", undefined]) {
      await Promise.all([1, 2, 3].map((days) => aged(kept, `d${days}`, days, { workspace })));
    }
    await expect.poll(() => ids(host)).toEqual(["@ws:a:d1", "@ws:b:d1", "@ws:big:d1", "@ws:big:d2", "d1", "d2", "d3"]);
  });

  test("a session that becomes active after it was listed is not deleted", async () => {
    const { host } = await servedHost();
    const [waking] = await Promise.all([aged(host, "waking", 9), aged(host, "asleep", 9)]);
    const list = (input) => host.call("list", input).finally(() => waking.append(notes(1)));
    const retention = closing(new Retention(replacing(host, { list }), inMemory([]), systemRuntime, () => {}));
    await retention.source.call("retention.set", { idleMs: dayMs });
    expect(await ids(host)).toEqual(["waking"]);
  });

  test("running turns are capped for each workspace apart, and raising the cap starts those that wait", async () => {
    const home = closing(new TestHome());
    await home.serve();
    const host = await home.connect();
    await host.call("agent.add", { name: "bot", command: scriptedCommand, root: home.root });
    await host.call("retention.set", { workspace: "*", maxRunning: 1 });
    for (const [workspace, id] of ["a1", "a2", "b1"])
      await (await host.create({ workspace, id, agent: "bot" })).send("hang");
    const running = async () =>
      (await host.list()).flatMap(({ id, status }) => (status === "running" ? [id] : [])).sort();
    await expect.poll(running).toEqual(["@ws:a:1", "@ws:b:1"]);
    expect(await host.call("row", { address: "@ws:a:2" })).toMatchObject({ status: "idle", queuedCount: 1 });
    await host.call("retention.set", { workspace: "a", maxRunning: 2 });
    await expect.poll(running).toHaveLength(3);
  });
});

describe("tokens", () => {
  test("a library's server keeps hashes in a file, and revoking a token closes its sockets", async () => {
    const path = join(scratch(), "tokens.json");
    const { host, server, api } = await servedHost({ tokens: tokenFile(path) });
    const { token } = (await api.post("/tokens", { name: "bot", scope: "read" })).body;
    expect(readFileSync(path, "utf8")).not.toContain(token);
    await server.close();

    const again = closing(await serve({ source: host, tokens: tokenFile(path) }));
    const updates = [];
    closing(await connect(`${again.url}/#token=${token}`)).watch((update) => updates.push(update));
    await expect.poll(() => updates).toHaveLength(1);
    await restClient(again).delete("/tokens/bot");
    await expect.poll(() => updates.at(-1)).toMatchObject({ kind: "failed", error: { code: "unauthorized" } });
  });

  test.skipIf(!hasPostgres)(
    "a token made at one daemon of a database works at another, until either revokes it",
    async () => {
      const postgres = closing(await TestPostgres.create("fsync = off"));
      const homes = [closing(new TestHome()), closing(new TestHome())];
      const [, { url }] = await Promise.all(homes.map((home) => home.serve(["--db", postgres.url("postgres")])));
      const owner = await homes[0].connect();
      const { token } = await owner.call("token.add", { name: "bot", scope: "read" });
      await expect.poll(async () => (await restClient({ url, token }).get("/meta")).status).toBe(200);
      const updates = [];
      (await homes[1].connect(`${url}/#token=${token}`)).watch((update) => updates.push(update));
      await owner.call("token.remove", { name: "bot" });
      await expect.poll(() => updates.at(-1)).toMatchObject({ kind: "failed", error: { code: "unauthorized" } });
    },
  );

  test("the commands' tokens and policies last across a restart", async () => {
    const home = closing(new TestHome());
    const { url } = await home.serve();
    const add = ["token", "add", "bot", "--scope", "write", "--workspace", "acme"];
    const { stdout, stderr } = await home.run(["--json", ...add, "--qr"]);
    const { token, link } = JSON.parse(stdout);
    expect([link, stderr.includes("█")]).toEqual([`${url}/#token=${token}`, true]);
    expect(await home.run([...add, "--peers"])).toMatchObject({ code: 2, stderr: expect.stringContaining("peers") });
    expect(await home.run(["retention", "set", "--idle", "0"])).toMatchObject({ code: 2 });
    await home.ok(["retention", "set", "--workspace", "acme", "--idle", "36h", "--max-sessions", "1"]);

    await home.kill();
    await home.serve();
    const bot = await home.connect(link);
    await Promise.all([bot.create({ id: "old", createdAt: Date.now() - 1000 }), bot.create({ id: "new" })]);
    await expect.poll(() => ids(bot)).toEqual(["new"]);
    await home.ok(["new", "outside"]);
    expect((await home.json(["ls", "--workspace", "acme"])).map(({ id }) => id.slice(0, 9))).toEqual(["@ws:acme:"]);
    const lifted = await home.ok(["retention", "set", "--workspace", "acme", "--max-sessions", "off"]);
    expect(lifted).toMatch(/acme +1d12h +- +-/);
    expect(await home.ok(["token", "ls"])).toMatch(/bot +write +workspace acme/);
    await home.ok(["token", "rm", "bot"]);
    expect((await restClient({ url, token }).get("/meta")).status).toBe(401);
  });
});
