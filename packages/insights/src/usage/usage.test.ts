import { cpSync, rmSync } from "node:fs";
import { calcPrice } from "@pydantic/genai-prices";
import fc from "fast-check";
import { expect, test } from "vitest";
import { inWorkspace } from "#core";
import { openRig, prompt, used } from "../../../../test/support/insights.ts";
import { scratch } from "../../../../test/support/scratch.ts";
import { Calendar, formatDay, slotMs } from "./days.ts";
import { loadPricer } from "./prices.ts";

const outputs = (lines, label) => Object.fromEntries(lines.map((line) => [line[label], line.output]));

test("a call counts once at its largest, for the chat that had it first", async () => {
  const { host, chat } = await openRig();
  const parent = await chat(
    "parent",
    [prompt("hi", "p1"), used("a", 10), used("a", 30), used("a", 20), used("b", 5)],
    1000,
  );
  await chat("fork", [prompt("hi", "p1"), used("a", 30), prompt("more", "p2"), used("c", 7)], 2000);
  expect(outputs((await host.usage()).sessions, "address")).toEqual({ parent: 35, fork: 7 });
  await parent.append([used("b", 6)]);
  expect((await host.usage()).totals).toMatchObject({ output: 43, totalTokens: 43, totalCost: 43 * 25e-6 });
  const fork = await host.usage({ address: "fork" });
  expect([fork.totals.output, fork.shared.output, outputs(fork.turns, "promptId")]).toEqual([7, 30, { p1: 0, p2: 7 }]);
  expect((await host.call("usage.calls", { address: "fork" })).calls).toMatchObject([
    { seq: 2, promptId: "p1", output: 30, totalCost: 0.00075, provider: "anthropic" },
    { seq: 4, promptId: "p2", output: 7 },
  ]);
});

test("a report can list only the most costly sessions, and still covers them all", async () => {
  const { host, chat } = await openRig();
  for (const output of [1, 100, 10]) await chat(`s${output}`, [used(`c${output}`, output)]);
  const all = await host.usage();
  expect(Object.keys(outputs(all.sessions, "address"))).toEqual(["s100", "s10", "s1"]);
  for (const maxSessions of [0, 2]) {
    expect(await host.usage({ maxSessions })).toEqual({ ...all, sessions: all.sessions.slice(0, maxSessions) });
  }
});

test("turns have running totals, and a late revision stays in its own turn", async () => {
  const { host, chat } = await openRig();
  await chat("a", [used("title", 1), prompt("", "p1"), used("a", 10), prompt("", "p2"), used("b", 100), used("a", 20)]);
  const { turns, totals } = await host.usage({ address: "a" });
  expect(turns.map((turn) => [turn.promptId, turn.seq, turn.output, turn.running.output])).toEqual([
    [null, 1, 1, 1],
    ["p1", 2, 20, 21],
    ["p2", 4, 100, 121],
  ]);
  expect(turns.at(-1).running).toEqual(totals);
  await expect(host.usage({ address: "nobody" })).rejects.toMatchObject({ code: "not_found" });
});

test("a reported cost wins, and an unknown model is unpriced rather than free", async () => {
  const { host, chat } = await openRig();
  await chat("a", [used("a", 1000, { cost: 3 }), used("b", 50, { model: "home-made" }), { type: "usage.reported" }]);
  await chat("b", [used("c", 7, { model: undefined }), used("d", 1e6, { model: "openai/gpt-5-1-codex-2025-11-13" })]);
  const { totals, models, providers } = await host.usage();
  expect(totals).toMatchObject({ totalCost: 13, unpricedTokens: 57 });
  expect(models.find(({ model }) => model === "home-made")).toMatchObject({ totalCost: null, unpricedTokens: 50 });
  expect(providers).toEqual(["anthropic", "openai"]);
});

test("prices are the price list's own, with its tiers, cache rates and hours", async () => {
  const price = await loadPricer();
  const count = fc.nat(150_000);
  const models = fc.constantFrom("claude-sonnet-4-5", "gpt-5.5", "gemini-2.5-pro", "deepseek-chat", "o3", "sonar");
  const tokens = fc.record({ input: count, output: count, cacheRead: count, cacheWrite: count });
  fc.assert(
    fc.property(models, tokens, count, fc.integer({ min: 1.73e12, max: 1.8e12 }), (model, tokens, hour, at) => {
      const provider = model === "sonar" ? "perplexity" : null;
      const cacheWriteHour = Math.min(hour, tokens.cacheWrite);
      const usage = {
        input_tokens: tokens.input + tokens.cacheRead + tokens.cacheWrite,
        output_tokens: tokens.output,
        cache_read_tokens: tokens.cacheRead,
        cache_write_tokens: tokens.cacheWrite,
        cache_write_1h_tokens: cacheWriteHour,
      };
      const listed = calcPrice(usage, model, { timestamp: new Date(at), providerId: provider ?? undefined });
      expect(price({ model, provider, tokens, cacheWriteHour, at, cost: null }).nanos / 1e9).toBeCloseTo(
        listed.total_price,
        8,
      );
    }),
    { numRuns: 300 },
  );
});

test("every quarter of an hour around a change of the clocks falls on the day that Intl says", () => {
  const changes = {
    "America/New_York": "2026-11-01",
    "America/Santiago": "2026-09-06",
    "America/St_Johns": "2026-03-08",
    "Australia/Lord_Howe": "2026-04-04",
    "Pacific/Chatham": "2026-09-26",
    "Pacific/Apia": "2011-12-30",
    "Asia/Kathmandu": "2026-01-01",
  };
  for (const [timeZone, day] of Object.entries(changes)) {
    const [calendar, format] = [new Calendar(timeZone), new Intl.DateTimeFormat("sv", { timeZone })];
    for (let slot = -200; slot < 200; slot++) {
      const start = Date.parse(day) + slot * slotMs;
      expect(formatDay(calendar.dayOf(start))).toBe(format.format(start));
      expect(formatDay(calendar.dayOf(start))).toBe(format.format(start + slotMs - 1));
    }
  }
});

test("days and ranges follow the zone, and bad ones are refused", async () => {
  const { host, chat } = await openRig();
  const midnight = Date.parse("2026-03-02T00:00:00+05:45");
  await chat("a", [used("a", 1)], midnight - 1);
  await chat("b", [used("b", 2)], midnight);
  const daily = async (options) => outputs((await host.usage(options)).daily, "date");
  expect(await daily({})).toEqual({ "2026-03-01": 3 });
  for (const tz of ["Asia/Kathmandu", "+05:45"])
    expect(await daily({ tz })).toEqual({ "2026-03-01": 1, "2026-03-02": 2 });
  const options = { tz: "Asia/Kathmandu", since: "2026-03-02", until: "2026-03-02" };
  expect(await host.usage(options)).toMatchObject({
    totals: { output: 2 },
    sessions: [{ address: "b" }],
    updatedAt: midnight,
  });
  const bad = [
    { tz: "Mars/Olympus" },
    { tz: "" },
    { tz: "+05:07" },
    { since: "2026-02-30" },
    { ...options, until: "2026-03-01" },
  ];
  for (const input of bad) await expect(host.usage(input)).rejects.toMatchObject({ code: "invalid" });
});

test("one workspace cannot take from another's figures or see its chats", async () => {
  const { host, chat } = await openRig();
  await chat(inWorkspace("x", "a"), [prompt("hello"), used("same", 10)]);
  await chat(inWorkspace("y", "a"), [prompt("hello"), used("same", 99, { model: "gpt-5" })]);
  expect(await host.usage({ workspace: "x" })).toMatchObject({ totals: { output: 10 }, providers: ["anthropic"] });
  expect(outputs((await host.usage()).workspaces, "workspace")).toEqual({ y: 99 });
  expect((await host.search("hello", { workspace: "x" })).hits).toMatchObject([{ address: inWorkspace("x", "a") }]);
  const across = { workspace: "x", address: inWorkspace("y", "a") };
  await expect(host.usage(across)).rejects.toMatchObject({ code: "not_found" });
  await expect(host.search("hello", across)).rejects.toMatchObject({ code: "not_found" });
});

test("a chat deleted at once keeps its figures and loses its title, through a rebuild and a restart", async () => {
  const rig = await openRig();
  await (await rig.chat("a", [prompt("secret title"), used("a", 10)])).remove();
  await rig.chat("a", [prompt("again"), used("a", 10), used("b", 1)]);
  const before = await rig.host.usage();
  expect(before.sessions).toMatchObject([
    { address: "a", title: null, deleted: true, output: 10 },
    { address: "a", title: "again", deleted: false, output: 1 },
  ]);
  await rig.host.call("insights.rebuild", {});
  expect(await rig.host.usage()).toEqual(before);
  await rig.restart();
  expect(await rig.host.usage()).toEqual(before);
  expect(rig.pagesRead).toBe(0);
});

test("after a restore, only the history that is there now is counted and found", async () => {
  const rig = await openRig();
  const backup = scratch();
  await rig.chat("a", [used("kept", 1)], 1000);
  await rig.restart(() => cpSync(rig.journalPath, backup, { recursive: true }));
  await (await rig.host.session("a")).append([prompt("lost"), used("lost", 10)]);
  await rig.chat("b", [used("newer", 100)]);
  expect((await rig.host.usage()).totals.output).toBe(111);
  await rig.restart(() => {
    rmSync(rig.journalPath, { recursive: true });
    cpSync(backup, rig.journalPath, { recursive: true });
  });
  await (await rig.host.session("a")).append([prompt("found"), used("found", 1000), prompt("past it")]);
  expect(outputs((await rig.host.usage()).sessions, "address")).toEqual({ a: 1001 });
  expect([await rig.seqs("lost"), await rig.seqs("found")]).toEqual([[], [2]]);
});

test.each(["chat/", "segment/", "log/", "call/", "format"])(
  "damage to %s in the store is mended unasked",
  async (prefix) => {
    const rig = await openRig();
    await rig.chat("a", [prompt("hello"), used("a", 10)]);
    const before = await rig.host.usage({ address: "a" });
    await rig.restart(async () => {
      const key = (await rig.keys()).find((each) => each.startsWith(prefix));
      await rig.raw((db) => db.put(key, "garbage"));
    });
    expect(await rig.host.usage({ address: "a" })).toEqual(before);
    expect(await rig.seqs("hello")).toEqual([1]);
  },
);

test("chats are read in the background, without being asked about", async () => {
  const rig = await openRig();
  await rig.chat("a", [used("a", 10)]);
  await expect.poll(() => rig.pagesRead, { timeout: 20_000 }).toBe(1);
  expect((await rig.host.usage()).totals.output).toBe(10);
  expect(rig.pagesRead).toBe(1);
});
