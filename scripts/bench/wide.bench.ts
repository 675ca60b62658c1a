// Every feature through every interface, for a new user and for ten times a heavy one: what grows faster than its job
// shows here. Linux only. WORK is a pattern that chooses rows.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { openMux } from "../../dist/client.js";
import { openJournal } from "../../dist/host.js";
import { daemonEnvironment } from "../../packages/cli/src/home/launch.ts";
import { launchBrowser } from "../../test/support/browser.ts";
import { bin, TestHome } from "../../test/support/cli.ts";
import { scriptedCommand } from "../../test/support/scripted-agent.ts";
import { turn } from "../../test/support/showcase.ts";
import { chunks } from "./chunks.ts";
import { figure, median, printTable, timeMs } from "./measure.ts";

const sizes = { small: { sessions: 100, records: 10_000 }, large: { sessions: 10_000, records: 1_000_000 } };
const chosen = new RegExp(process.env.WORK ?? "");
const streamed = chunks(100_000, Number(process.env.SEED ?? Date.now() % 1e6));
const tokens = { input: 10, output: 1, cacheRead: 0, cacheWrite: 0 };

function turnOf(n: number, records: number) {
  const from = (n * records) % (streamed.length - records);
  const usage = { type: "usage.reported", usageId: `u${n}`, model: "claude-sonnet-4-5", tokens };
  return turn(`p${n}`, `Take step${n}x`, ...streamed.slice(from, from + records - 3), usage);
}

/** One long chat, in turns of 100 records, and short ones of a turn each. Gives the number of turns. */
async function fill(path: string, { sessions, records }) {
  const journal = await openJournal({ path });
  let turns = 0;
  const short = async (_, i) => (await journal.create({ id: `chat-${i}` })).append(turnOf(turns++, 20));
  await Promise.all(Array.from({ length: sessions - 1 }, short));
  const long = await journal.create({ id: "long" });
  for (let n = 0; n < records; n += 5000)
    await long.append(Array.from({ length: 50 }, () => turnOf(turns++, 100)).flat());
  await journal.close();
  return turns;
}

const peakMb = (pid: number) =>
  Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1] ?? 0) / 1000;

async function count(items: AsyncIterable<unknown>, each: (item) => number, until = Infinity) {
  let sum = 0;
  for await (const item of items) {
    sum += each(item);
    if (sum >= until) break;
  }
  return sum;
}
const recordsIn = (session) => count(session.read(), ({ records }) => records.length);
function linesIn(bytes: Uint8Array) {
  let lines = 0;
  for (let at = bytes.indexOf(10); at >= 0; at = bytes.indexOf(10, at + 1)) lines++;
  return lines;
}

async function measure({ sessions, records }, closers: (() => unknown)[]) {
  const cells = new Map<string, string[]>();
  const closing = (thing) => closers.push(() => thing.close()) && thing;
  // Reading extra certificates slows every Node start alike, which would flatter the ratios.
  const [home, laptop] = [1, 2].map(() => closing(new TestHome({ env: { NODE_EXTRA_CA_CERTS: undefined } })));
  const path = join(home.folder, "journal");
  const turns = await fill(path, { sessions, records });
  let [worker, commandMb] = [0, 0];

  /** `work` must give `expected`. What is quick is repeated, unless it can only be done `once`. */
  async function time(name: string, work: () => Promise<unknown>, expected: unknown, { once = false } = {}) {
    if (!chosen.test(name)) return once ? work() : undefined;
    if (worker) writeFileSync(`/proc/${worker}/clear_refs`, "5");
    commandMb = 0;
    const samples = [];
    try {
      do samples.push(await timeMs(async () => assert.deepEqual(await work(), expected)));
      while (!once && samples.length < 5 && samples[0] < 500);
      const memory = [worker && peakMb(worker), commandMb].filter(Boolean).map(figure).join(" + ");
      cells.set(name, [figure(median(samples)), memory]);
    } catch (error) {
      cells.set(name, ["failed", error.message.split("\n")[0]]);
      process.exitCode = 1;
    }
    console.error(name, ...cells.get(name));
  }
  /** Runs Node, and says whether its output ends with what `last` matches, or else counts its lines. */
  const node =
    (args: string[], last?: RegExp, { env } = home) =>
    async () => {
      const child = spawn(process.execPath, args, { env, stdio: ["ignore", "pipe", "ignore"] });
      const watch = setInterval(() => (commandMb = Math.max(commandMb, peakMb(child.pid))), 10);
      const ended = once(child, "exit").finally(() => clearInterval(watch));
      let end = [];
      const lines = await count(child.stdout, (bytes) => {
        end = [...end.slice(-1), bytes];
        return linesIn(bytes);
      });
      assert.equal((await ended)[0], 0, args.join(" "));
      return last ? last.test(end.join("")) : lines;
    };
  const command = (line: string, expected: RegExp | number, options = {}, at = home) => {
    const [last, result] = typeof expected === "number" ? [undefined, expected] : [expected, true];
    return time(`command: ${line}`, node([bin, ...line.split(" ")], last, at), result, options);
  };
  const length = (list: Promise<unknown>, field?: string) => list.then((all) => (field ? all[field] : all).length);
  const lastStep = new RegExp(`step${turns - 1}x`);
  async function reads(name: string, host) {
    await time(`${name}: list`, () => length(host.list()), sessions);
    await time(`${name}: snapshot`, async () => (await host.snapshot("long")).lastSeq, records);
    await time(`${name}: read all`, async () => recordsIn(await host.session("long")), records);
  }

  await time("library: open and close", async () => (await openJournal({ path })).close(), undefined);
  const journal = closing(await openJournal({ path }));
  await reads("library", journal);
  await journal.close();

  async function serve(at: TestHome) {
    worker = (await at.serve([], { env: daemonEnvironment })).pid;
  }
  await time("daemon: start", () => serve(home), undefined, { once: true });
  const { url, ownerToken, linkToken } = home.daemon;
  const link = `${url}/#token=${linkToken}`;
  const host = await home.connect(link);
  const search = (text: string) => () => length(host.call("search", { text }), "hits");
  await time("daemon: build the index", search("step7x"), 1, { once: true });
  await time("daemon: restart", () => home.kill("SIGTERM").then(() => serve(home)), undefined, { once: true });
  await time("daemon: first search after that", search("step7x"), 1, { once: true });
  await reads("socket", host);
  await time("socket: search, a common word", search("the"), 20);
  await time("socket: usage", async () => (await host.call("usage", {})).totals.output, turns);

  await time("command: none, `node -e 0`", node(["-e", "0"]), 0);
  await command("ls", /chat-\d/);
  await command("ls --json", /"chat-\d/);
  await command("show long", lastStep);
  await command("show lon", lastStep);
  await command("status", /./);
  await command("pending --json", /\[\]/);
  await command("search step7x", /chat-7/);
  await command("usage", /Total/i);
  await command("usage long", /Total/i);
  await command("export long", records);
  await command("export long --format md", lastStep);
  await command("verify", /\d/);

  const get = (route: string) => fetch(`${url}/api/v1${route}`, { headers: { authorization: `Bearer ${ownerToken}` } });
  const rest = (route: string, check: (body) => unknown, expected: unknown) =>
    time(`REST: ${route}`, async () => check(await (await get(route)).json()), expected);
  await rest("/sessions", ({ items }) => items.length, 100);
  await rest("/sessions/long/snapshot", ({ lastSeq }) => lastSeq, records);
  await rest("/sessions/long/messages", ({ items }) => items.length > 0, true);
  await rest("/sessions/long/messages?lastTurns=1", ({ items }) => items.length, 2);
  await rest("/sessions/long/usage", ({ turns }) => turns.length, records / 100);
  await rest("/usage", ({ totals }) => totals.output, turns);
  await rest("/search?q=the", ({ items }) => items.length, 20);
  // An event of the stream is an id, data and a blank line.
  const stream = async () =>
    (await count((await get("/sessions/long/stream")).body, linesIn, 3 * records)) >= 3 * records;
  await time("REST: /sessions/long/stream", stream, true);

  const mcp = closing(new Client({ name: "bench", version: "1" }));
  await mcp.connect(new StdioClientTransport({ command: process.execPath, args: [bin, "mcp"], env: home.env }));
  const tool = (name: string, input: object, field: string) => {
    const call = async () => (await mcp.callTool({ name, arguments: input })).structuredContent[field].length > 0;
    return time(`MCP: ${[name, ...Object.values(input)].join(" ")}`, call, true);
  };
  await tool("list_sessions", {}, "sessions");
  await tool("view", { address: "long" }, "messages");

  await tool("search", { text: "the" }, "hits");
  await tool("view", { address: "long", mode: "full" }, "messages");

  if (chosen.test("pane: list")) {
    const page = await closing(await launchBrowser()).newPage();
    const list = () => page.goto(link).then(() => page.locator(".chat-link").first().waitFor());
    await time("pane: list, on a first visit", list, undefined, { once: true });
    await time("pane: list", () => page.goto("about:blank").then(list), undefined);
    const shows = (route: string, selector: string) => async () => {
      await page.evaluate((hash) => location.assign(hash), route);
      await page.locator(selector).first().waitFor();
    };
    await time("pane: the long chat", shows("#/chat/long", "main .line"), undefined, { once: true });
    await time("pane: search", shows("#/search/step7x", "text=step7x"), undefined, { once: true });
    await time("pane: usage", shows("#/usage", "text=claude-sonnet"), undefined, { once: true });
    await page.close();
  }

  if (chosen.test("library: sync a peer")) {
    const mux = closing(await openMux({ path: join(laptop.root, "copies"), peers: { vm: link } }));
    await time("library: sync a peer, at first", async () => void (await mux.sync()), undefined, { once: true });
    await time("library: sync a peer", async () => mux.sync().then(() => length(mux.list())), sessions);
    await mux.close();
  }
  if (chosen.test("command: sync vm")) {
    await serve(laptop);
    await laptop.ok(["peer", "add", "vm", link]);
    await command("sync vm --json", /./, { once: true }, laptop);
    await command("sync vm", /^/, {}, laptop);
    await command("show vm/long", lastStep, {}, laptop);
    await command("move vm/long .", /now long/, { once: true }, laptop);
    await command("move long vm", /now vm/, { once: true }, laptop);
    await laptop.kill("SIGTERM");
    worker = home.daemon.pid;
  }
  await command("tail long --after-seq 0 --json", records);
  await command("fork long", /./);
  await command("new", /./);

  const owner = await home.connect();
  const { generation } = await owner.session("long");
  const send = (route: string, body?: object, method = "POST") => {
    const headers = { authorization: `Bearer ${ownerToken}`, "content-type": "application/json" };
    return fetch(`${url}/api/v1${route}`, { method, headers, body: JSON.stringify(body) }).then(({ ok }) => ok);
  };
  const events = streamed.slice(0, 100);
  const input = events.map((event) => `${JSON.stringify(event)}\n`).join("");
  await time("command: append long", async () => (await home.run(["append", "long"], { input })).code, 0);
  await time("REST: append to the long chat", () => send("/sessions/long/events", { generation, events }), true);
  await time("REST: delete", async () => send(`/sessions/${(await owner.create()).id}`, undefined, "DELETE"), true);
  await owner.call("agent.add", { name: "bot", command: scriptedCommand, root: home.root });
  const bot = await owner.create({ id: "bot", agent: "bot" });
  await command("send bot hello --wait", /echo: hello/);
  await time("REST: prompt", () => send("/sessions/bot/prompts", { generation: bot.generation, text: "hello" }), true);
  await time("REST: cancel", () => send("/sessions/bot/cancel", { generation: bot.generation }), true);
  await tool("run", { prompt: "hello" }, "reply");
  await tool("resume", { address: "bot", prompt: "hello" }, "reply");
  await tool("stop", { address: "bot" }, "status");
  if (chosen.test("command: rm")) await command("rm long --yes", /^/, { once: true });
  return cells;
}

const columns = [];
for (const size of Object.values(sizes)) {
  const closers = [];
  try {
    columns.push(await measure(size, closers));
  } finally {
    for (const close of closers.reverse()) await close();
  }
}
console.log("MB is the most that the daemon held, plus the command.\n");
printTable(
  [
    "work",
    ...Object.values(sizes).flatMap((size) => [
      `${figure(size.sessions)} sessions, ${figure(size.records)} records: ms`,
      "MB",
    ]),
    "growth, for 100x",
  ],
  [...columns[0].keys()].map((name) => {
    const [small, large] = columns.map((cells) => Number(cells.get(name)[0].replaceAll(",", "")));
    return [name, ...columns.flatMap((cells) => cells.get(name)), `${figure(large / small)}x`];
  }),
);
