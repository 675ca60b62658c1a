// Writes test/fixtures/home-VERSION: a small home with one of everything, and what it holds. Build first.
// Run it for each release, and keep the folders of earlier ones: test/old-homes.test.ts opens them all.

import assert from "node:assert/strict";
import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { TestHome, toJsonLines } from "../test/support/cli.ts";
import { contentsOf } from "../test/support/home-contents.ts";
import { notes } from "../test/support/records.ts";
import { scriptedCommand } from "../test/support/scripted-agent.ts";

const { version } = JSON.parse(readFileSync("package.json", "utf8"));
const fixture = `test/fixtures/home-${version}`;
/** The home names this folder, so it is the same on every machine. */
const outside = "/tmp/afterseq-fixture";
/** Logs name the scratch folder, and the rest is made again at a start. */
const leftOut = /^(LOG(\.old)?|daemon\.(log|sock)|reserve)$/;

async function writeOwnSessions(host) {
  const long = await host.create({ id: "long", title: "Sealed and loose" });
  await long.append(notes(1200));
  await long.append(notes(3, 1201), { key: "k1" });
  await (await host.create({ id: "odd" })).append([{ type: "x.odd", text: "\ud83d é 🎉", big: 2 ** 53, none: null }]);
  await host.getOrCreate({ workspace: "acme", key: ["thread", "1"] });
  const gone = await host.create({ id: "gone" });
  const { cursor } = await gone.append(notes(1));
  await gone.remove();

  await host.call("agent.add", { name: "bot", command: scriptedCommand, root: outside });
  const talk = await host.create({ id: "talk", agent: "bot" });
  await talk.send("the walrus; cost 0.5");
  for await (const { records } of talk.read({ follow: true })) {
    if (records.some(({ event }) => event.type === "prompt.completed")) break;
  }
  await host.call("agent.add", { name: "bot", command: ["bot", "acp"], root: outside });

  const message = { id: "m", model: "claude-sonnet-4-5", usage: { input_tokens: 10, output_tokens: 5 } };
  const lines = [
    { type: "user", uuid: "u", message: { role: "user", content: "Why?" } },
    { type: "assistant", uuid: "a", message: { ...message, content: [{ type: "text", text: "Because." }] } },
  ].map((line) => ({ sessionId: "imported", timestamp: "2026-03-01T10:00:00Z", ...line }));
  writeFileSync(join(outside, "imported.jsonl"), toJsonLines(lines));
  await host.call("importTranscripts", { paths: [outside], follow: true });
  return cursor;
}

/** Leaves `vm` as a peer that is never reached, with copies, a rescued copy of an earlier machine's, and a prompt. */
async function writeCopies(host, [wiped, vm]: TestHome[]) {
  for (const [machine, id] of [
    [wiped, "lost"],
    [vm, "kept"],
  ] as const) {
    const { link } = await machine.serve();
    const there = await machine.connect();
    await there.call("agent.add", { name: "bot", command: ["bot", "acp"], root: outside });
    await (await there.create({ id, agent: "bot" })).append(notes(700));
    await (await there.create({ id: `${id}-short` })).append(notes(2));
    await host.call("peer.add", { name: "vm", link });
    await host.call("sync", {});
  }
  await host.call("copy.pin", { address: "vm/kept", pinned: true });
  await host.call("peer.add", { name: "vm", exec: "false", wake: "false", idleMs: 600_000 });
  await (await host.session("vm/kept")).send("When you are back");
}

const [home, ...machines] = [new TestHome(), new TestHome(), new TestHome()];
mkdirSync(outside);
try {
  await home.serve();
  let host = await home.connect();
  const deletedCursor = await writeOwnSessions(host);
  await writeCopies(host, machines);
  const { token } = await host.call("token.add", { name: "phone", scope: "read", peers: true });
  await host.call("launcher.add", { name: "cloud", command: ["start-vm"], cwd: outside });
  await host.call("retention.set", { workspace: "acme", maxSessions: 1000 });
  await host.call("search", { text: "walrus" });
  await contentsOf(host);

  // A stop takes all into tables. What follows it stays in the logs, as after a power cut.
  await home.kill("SIGTERM");
  await home.serve();
  host = await home.connect();
  await (await host.session("long")).append(notes(2, 1204), { key: "k2" });
  const contents = await contentsOf(host);
  await home.kill("SIGKILL");

  rmSync(fixture, { recursive: true, force: true });
  cpSync(home.folder, join(fixture, "home"), { recursive: true, filter: (path) => !leftOut.test(basename(path)) });
  writeFileSync(join(fixture, "expected.json"), `${JSON.stringify({ token, deletedCursor, contents }, null, 2)}\n`);
  for (const file of readdirSync(fixture, { recursive: true, withFileTypes: true }).filter((each) => each.isFile())) {
    const bytes = readFileSync(join(file.parentPath, file.name));
    for (const path of [home.root, process.cwd(), process.execPath])
      assert(!bytes.includes(path), `${file.name} names ${path}`);
  }
  console.log(`Wrote ${fixture}.`);
} finally {
  await Promise.all([home, ...machines].map((each) => each.close()));
  rmSync(outside, { recursive: true });
}
