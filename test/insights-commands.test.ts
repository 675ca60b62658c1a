import { afterAll, beforeAll, expect, test } from "vitest";
import { TestHome } from "./support/cli.ts";
import { chunk, prompt, used } from "./support/insights.ts";
import { hasPostgres, TestPostgres } from "./support/postgres.ts";
import { realTranscripts } from "./support/programs.ts";
import { closing } from "./support/scratch.ts";

const home = new TestHome();
const transcripts = realTranscripts();
const at = Date.parse("2020-01-01T23:00:00Z");
const then = ["--until", "2020-12-31"];

beforeAll(async () => {
  await home.serve();
  const session = await (await home.connect()).create({ id: "alpha", title: "Title \x1b[2J" });
  const events = [
    prompt("zebra then okapi"),
    chunk("okapi ze"),
    chunk("bra \x1b]0;owned\x07"),
    used("a", 1e6),
    used("b", 5, { model: "odd\x1b[31m" }),
  ];
  await session.append(events, { times: events.map(() => at) });
});
afterAll(() => home.close());

test("search takes arguments as words, and one with a space as a phrase", async () => {
  expect(await home.json(["search", "okapi", "ZEBRA"])).toMatchObject([{ address: "alpha", seq: 2 }, { seq: 1 }]);
  const { stdout, code } = await home.run(["search", "okapi zebra", "--in", "al"]);
  expect([code, stdout.trim().split("\n")]).toEqual([
    0,
    [expect.stringMatching(/^alpha/), expect.stringMatching(/#2 .* okapi zebra/)],
  ]);
  expect(stdout).not.toContain("\x1b");
  expect(await home.json(["search", "quagga"])).toEqual([]);
});

test("usage prints days in a zone, and says what has no price", async () => {
  const printed = await home.ok(["usage", "--tz", "+02:00", ...then]);
  expect(printed).toMatch(/2020-01-02 .* 1,000,005 +\$25\.00\+\n/);
  expect(printed).toMatch(/odd .* unpriced\n/);
  expect(printed).not.toContain("\x1b");
  expect((await home.json(["usage", "al", "--rebuild"])).turns).toMatchObject([{ running: { totalCost: 25 } }]);
});

test.each([
  [4, "usage", "nobody"],
  [4, "search", "x", "--in", "nobody"],
  [2, "usage", "--tz", "Nowhere"],
  [2, "search", " "],
])("exit code %i comes of %s %s", async (code, ...args) => {
  expect(await home.run(args)).toMatchObject({ code, stdout: "" });
});

test("a fork and a move count nothing twice on either machine", async () => {
  const [here, vm] = [closing(new TestHome()), closing(new TestHome())];
  const [{ link }] = await Promise.all([vm.serve(), here.serve()]);
  const [host, far] = [await here.connect(), await vm.connect()];
  await host.call("peer.add", { name: "vm", link });
  const end = { type: "prompt.completed", promptId: "p", reason: "end_turn" };
  await (await host.create({ id: "a" })).append([prompt("hello"), used("a", 10), end]);
  const fork = await here.json(["fork", "a"]);
  await host.call("move", { address: "a", peer: "vm" });
  await (await far.session("a")).append([used("b", 1)]);
  await host.call("sync", {});
  expect(await host.usage()).toMatchObject({ sessions: [{ address: "vm/a", deleted: false, output: 11 }], gaps: [] });
  expect((await host.usage({ address: "vm/a" })).turns).toMatchObject([{ running: { output: 11 } }]);
  expect((await far.usage()).totals.output).toBe(11);
  expect((await host.search("hello")).hits.map(({ address }) => address).sort()).toEqual([fork.address, "vm/a"].sort());

  await vm.kill();
  await expect.poll(async () => (await host.usage()).gaps).toMatchObject([{ stale: true }]);
  expect((await here.run(["search", "hello"])).stderr).toMatch(/^vm\/a: stale/m);
});

test.skipIf(!transcripts)("real transcripts give the figures that ccusage gives", async () => {
  await home.ok(["import", transcripts]);
  const { agents } = await home.json(["usage", "--since", "2021-01-01"]);
  expect(agents).toMatchObject([
    {
      agent: "claude-code",
      input: 4058,
      output: 62_807,
      cacheWrite: 689_025,
      cacheRead: 10_998_719,
      unpricedTokens: 0,
    },
    { agent: "codex", input: 1_133_926, output: 9418, cacheWrite: 0, cacheRead: 4_944_384, unpricedTokens: 0 },
  ]);
  expect(agents.map(({ totalCost }) => totalCost.toFixed(2))).toEqual(["10.83", "8.38"]);
});

test.runIf(hasPostgres)("every daemon of a database counts a chat that another deleted, a later one too", async () => {
  const server = closing(await TestPostgres.create("fsync = off"));
  const db = server.url(await server.database());
  const start = async () => {
    const home = closing(new TestHome());
    await home.serve(["--db", db]);
    return home.connect();
  };
  const [one, two] = await Promise.all([start(), start()]);
  const session = await one.create({ id: "a", workspace: "acme" });
  await session.append([prompt("a secret"), used("a", 10)]);
  await expect.poll(async () => (await two.usage()).totals.output).toBe(10);
  await session.append([used("a", 20), used("b", 100)]);
  await session.remove();
  await (await one.create({ id: "a", workspace: "acme" })).append([used("c", 1000)]);
  const report = await one.usage({ workspace: "acme" });
  expect(report.sessions).toMatchObject([{ output: 1000 }, { output: 120, deleted: true }]);

  const late = await start();
  await late.call("insights.rebuild", {});
  for (const host of [two, late]) {
    await expect.poll(() => host.usage({ workspace: "acme" })).toEqual(report);
    expect(await host.list()).toHaveLength(1);
  }
  const { records, row } = await late.snapshot("@afterseq:usage");
  await expect(late.handle(row).remove()).rejects.toMatchObject({ code: "forbidden" });
  expect(records).toHaveLength(1);
  expect(JSON.stringify(records)).not.toContain("secret");
});
