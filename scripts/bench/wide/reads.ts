import { openJournal } from "../../../dist/host.js";
import { count, length, linesIn } from "./counting.ts";
import type { Rig } from "./rig.ts";

async function hostReads({ time, sessions, records }: Rig, name: string, host) {
  const readAll = async () => count((await host.session("long")).read(), ({ records }) => records.length);
  await time(`${name}: list`, () => length(host.list()), sessions);
  await time(`${name}: snapshot`, async () => (await host.snapshot("long")).lastSeq, records);
  await time(`${name}: read all`, readAll, records);
}

export async function libraryReads(rig: Rig) {
  const { time, closing, path } = rig;
  await time("library: open and close", async () => (await openJournal({ path })).close(), undefined);
  const journal = closing(await openJournal({ path }));
  await hostReads(rig, "library", journal);
  await journal.close();
}

/** Starts the daemon, which all later rows use. */
export async function socketReads(rig: Rig) {
  const { time, serve, home, turns } = rig;
  await time("daemon: start", () => serve(home), undefined, { once: true });
  const host = await home.connect(rig.link);
  const search = (text: string) => () => length(host.call("search", { text }), "hits");
  await time("daemon: build the index", search("step7x"), 1, { once: true });
  await time("daemon: restart", () => home.kill("SIGTERM").then(() => serve(home)), undefined, { once: true });
  await time("daemon: first search after that", search("step7x"), 1, { once: true });
  await hostReads(rig, "socket", host);
  await time("socket: search, a common word", search("the"), 20);
  await time("socket: usage", async () => (await host.call("usage", {})).totals.output, turns);
  const calls = () => length(host.call("usage.calls", { address: "chat-7" }), "calls");
  await time("socket: usage.calls of a short chat", calls, 1);
}

export async function commandReads({ time, node, command, lastStep, records, turns }: Rig) {
  await time("command: none, `node -e 0`", () => node(["-e", "0"]), 0);
  await command("ls", /chat-\d/);
  await command("ls --json", /"chat-\d/);
  await command("show long", lastStep);
  await command("show lon", lastStep);
  await command("tail long -n 100 --json", 100);
  await command("status", /./);
  await command("pending --json", /\[\]/);
  await command("search step7x", /chat-7/);
  await command("search --in long", lastStep, { more: () => [`step${turns - 1}x`] });
  await command("usage", /Total/i);
  await command("usage long", /Total/i);
  await command("usage --rebuild", /Total/i);
  await command("export long", records);
  await command("export long --format md", lastStep);
  await command("verify", /\d/);
}

export async function restReads({ time, restClient, records, turns }: Rig) {
  const get = restClient();
  const rest = (route: string, check: (body) => unknown, expected: unknown) =>
    time(`REST: ${route}`, async () => check(await (await get(route)).json()), expected);
  await rest("/openapi.json", ({ openapi }) => typeof openapi, "string");
  await rest("/meta", ({ hostId }) => typeof hostId, "string");
  await rest("/sessions", ({ items }) => items.length, 100);
  await rest("/sessions/long", ({ lastSeq }) => lastSeq, records);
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
}

export async function mcpReads({ tool }: Rig) {
  await tool("list_sessions", {}, "sessions");
  await tool("view", { address: "long" }, "messages");
  await tool("search", { text: "the" }, "hits");
  await tool("view", { address: "long", mode: "full" }, "messages");
}
