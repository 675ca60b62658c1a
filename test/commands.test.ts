import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Command } from "commander";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { allCommands } from "../packages/cli/src/commands/all.ts";
import { Context } from "../packages/cli/src/context.ts";
import { bin, jsonLines, TestHome, toJsonLines } from "./support/cli.ts";
import { program } from "./support/programs.ts";
import { notes, readAll } from "./support/scratch.ts";

let a: TestHome, b: TestHome, host, link: string;
beforeAll(async () => {
  [a, b] = [new TestHome(), new TestHome()];
  [{ link }] = await Promise.all([a.serve(), b.serve()]);
  host = await a.connect();
});
afterAll(() => Promise.all([a.close(), b.close()]));

const eventsOf = async (id: string) => (await readAll(await host.session(id))).map(({ event }) => event);
const failure = (code: number, stderr: RegExp) => ({ code, stdout: "", stderr: expect.stringMatching(stderr) });
const chunk = (text: string) => ({
  type: "agent.update",
  update: { sessionUpdate: "agent_message_chunk", content: { type: "text", text } },
});

async function chat(id: string, events) {
  const session = await host.create({ id });
  await session.append(events);
  return session;
}

/** Runs a command on a terminal, and calls `act` with its keyboard once `cue` shows. */
async function onTerminal(home: TestHome, args: string, { env = {}, cue = "", act = (_keys) => {} } = {}) {
  const line = `"${process.execPath}" "${bin}" ${args}`;
  const child = spawn("script", ["-qec", line, "/dev/null"], { env: { ...home.env, TERM: "xterm", ...env } });
  let screen = "";
  child.stdout.on("data", (text) => {
    const asked = screen.includes(cue);
    screen += text;
    if (!asked && screen.includes(cue)) act(child.stdin);
  });
  return { code: (await once(child, "close"))[0], screen };
}

describe("on one host", () => {
  test("a session is created, renamed, pinned, listed and removed, with options on either side", async () => {
    const row = await a.json(["new", "life", "--title", "First"]);
    expect(row).toMatchObject({ address: "life", id: "life", title: "First", lastSeq: 0, freshness: "live" });
    expect(await a.json(["rename", "life", "Second"])).toMatchObject({ title: "Second" });
    expect(await a.json(["pin", "life"])).toMatchObject({ pinned: true, metadata: { pinned: "true" } });
    expect(await b.ok(["ls", "--home", a.folder])).toMatch(/^life +idle +0 .*\[pinned\] Second$/m);
    expect((await a.json(["unpin", "life"])).metadata).toEqual({});
    expect(await a.run(["rm", "life"])).toMatchObject(failure(2, /--yes/));
    await a.ok(["rm", "life", "--yes"]);
    expect(await a.run(["show", "life"])).toMatchObject(failure(4, /no session "life"/));
  });

  test.each([
    [["nonsense"], 2, /unknown command/],
    [["new", "bad\x1b[2Jid"], 2, /control characters/],
    [["new", "vm/a/b"], 2, /session id.*must not contain/],
    [["serve", "--port", "70000"], 2, /at most 65535/],
    [["peer", "add", "vm", "http://127.0.0.1:1/"], 2, /no token/],
    [["peer", "add", "vm", "--exec", "true", "--idle", "soon"], 2, /not a duration/],
    [["peer", "add", "vm", "user@host"], 2, /not a link.*ssh:\/\/user@host/],
    [["peer", "add", "ssh://host"], 2, /Bad peer name/],
    [["peer", "rm", "nobody"], 1, /no peer "nobody"/],
  ])("%j is refused, naming the cause", async (args, code, message) => {
    const result = await a.run(args);
    expect(result).toMatchObject(failure(code, message));
    expect(result.stderr).not.toMatch(/\n\s+at /);
  });

  test("every command's help has an example", () => {
    const root = new Command();
    for (const add of allCommands) add(root, new Context());
    const below = (parent) => parent.commands.flatMap((each) => [each, ...below(each)]);
    const commands = below(root).filter((each) => each.name() !== "stdio");
    expect(commands.length).toBeGreaterThan(40);
    for (const each of commands) {
      let help = "";
      each.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
      expect(help).toMatch(/\nExamples?:\n.*afterseq /);
    }
  });

  test("a unique prefix reads, and never writes", async () => {
    await Promise.all([chat("prefix-one", notes(1)), chat("prefix-two", notes(2))]);
    expect(await a.json(["show", "prefix-t"])).toMatchObject({ address: "prefix-two", firstSeq: 1, lastSeq: 2 });
    expect(await a.run(["export", "prefix-"])).toMatchObject(failure(2, /starts 2 addresses/));
    expect(await a.run(["rm", "prefix-t", "--yes"])).toMatchObject(
      failure(4, /no session.*\n.*whole address.*prefix-two/),
    );
  });

  test("a mistyped peer to write to is not taken for a missing session", async () => {
    await chat("stays", notes(1));
    const commands = [
      ["move", "stays", "typo"],
      ["fork", "stays", "typo/b"],
      ["new", "typo/b"],
    ];
    for (const result of await Promise.all(commands.map((args) => a.run(args)))) {
      expect(result).toMatchObject(failure(1, /no peer "typo"/));
    }
  });

  test("append takes a file as it was saved, once under a key, and none of one with a bad line", async () => {
    await host.create({ id: "saved" });
    const input = `\ufeff${notes(3)
      .map((event) => JSON.stringify(event))
      .join("\r\n\r\n")}`;
    const head = await a.json(["append", "saved", "--key", "k"], { input });
    expect(head).toEqual({ generation: expect.any(String), seq: 3, cursor: expect.any(String) });
    expect(await a.json(["append", "saved", "--key", "k"], { input: toJsonLines(notes(3)) })).toEqual(head);
    expect(await a.run(["append", "saved"], { input: '{"type":"a"}\n\n{oops\n' })).toMatchObject(
      failure(1, /line 3: not JSON.*\nNothing was appended/),
    );
    expect(await eventsOf("saved")).toEqual(notes(3));
  });

  test("append passes on a live producer's events as they come, and says how far it got", async () => {
    await host.create({ id: "live" });
    const appending = a.start(["append", "live"], { input: null });
    appending.child.stdin.write(toJsonLines(notes(2)));
    await expect.poll(() => eventsOf("live")).toEqual(notes(2));
    appending.child.stdin.write('{"text":"no type"}\n');
    expect(await appending.ended).toMatchObject(failure(1, /line 3.*"type".*\nLines 1 to 2 were appended/));
  });

  test("input past the limit of one append is sent as several, and still lands once under its key", async () => {
    await host.create({ id: "long" });
    const input = toJsonLines([1, 2, 3, 4, 5].map((n) => ({ type: "blob", data: `${n}`.repeat(14 * 1024 * 1024) })));
    const head = await a.json(["append", "long", "--key", "k".repeat(200)], { input });
    expect(head.seq).toBe(5);
    expect(await a.json(["append", "long", "--key", "k".repeat(200)], { input })).toEqual(head);
    await (await host.session("long")).remove();
  });

  test("tail starts where it is told, and refuses a cursor of another history", async () => {
    const session = await chat("tailed", notes(2));
    const { cursor } = await session.append(notes(1, 3));
    await session.append(notes(2, 4));
    const seqs = async (...args) => (await a.lines(["tail", "tailed", ...args])).map(({ seq }) => seq);
    expect(await Promise.all([seqs("--after", cursor), seqs("--after-seq", "1"), seqs("-n", "1")])).toEqual([
      [4, 5],
      [2, 3, 4, 5],
      [5],
    ]);
    await session.remove();
    await chat("tailed", notes(9));
    expect(await a.run(["tail", "tailed", "--after", cursor])).toMatchObject(failure(1, /has ended/));
  });

  test("show reaches back to the prompt of a reply made of thousands of chunks", async () => {
    const prompt = { type: "prompt.submitted", promptId: "p", content: [{ type: "text", text: "Count for me" }] };
    await chat("chunks", [prompt, ...Array.from({ length: 3000 }, () => chunk("x"))]);
    const text = await a.ok(["show", "chunks"]);
    expect(text).toContain(`❯ Count for me\n\n● ${"x".repeat(3000)}\n`);
  });

  test("no command lets a chat's escape sequences through", async () => {
    const hostile = "a\x1b]0;title\x07b\x1b[2Jc\x9b31md\re\bf";
    const session = await chat("hostile", [chunk(hostile), { type: hostile, text: hostile }]);
    await session.rename(hostile);
    const commands = [["ls"], ["show", "hostile"], ["tail", "hostile"], ["export", "hostile", "--format", "md"]];
    const outputs = await Promise.all([...commands, ["export", "hostile"]].map((args) => a.ok(args)));
    for (const output of outputs) expect(output).not.toMatch(/[^\P{Cc}\n]/u);
    expect(jsonLines(outputs[4])[1].event.text).toBe(hostile);
  });

  test("a reader that closes the pipe early is no error", async () => {
    await chat("piped", notes(20_000));
    const exporting = a.start(["export", "piped"]);
    await once(exporting.child.stdout, "data");
    exporting.child.stdout.destroy();
    expect(await exporting.ended).toMatchObject({ code: 0, stderr: "" });
  });

  test("verify counts what is whole", async () => {
    const rows = await host.list();
    const records = rows.reduce((sum, { lastSeq }) => sum + lastSeq, 0);
    expect(await a.json(["verify"])).toEqual({ sessions: rows.length, records, damage: [] });
  });
});

describe.runIf(process.platform === "linux" && program("script"))("on a terminal", () => {
  test("there is colour, unless NO_COLOR is set", async () => {
    await chat("colour", notes(1));
    expect((await onTerminal(a, "show colour")).screen).toContain("\x1b[32mlive");
    expect((await onTerminal(a, "show colour", { env: { NO_COLOR: "1" } })).screen).toMatch(
      /^[^\p{Cc}]*(\r\n[^\p{Cc}]*)+ live\r\n$/u,
    );
  });

  test("rm asks first", async () => {
    await chat("asked", notes(1));
    expect((await onTerminal(a, "rm asked", { cue: "[y/N]", act: (keys) => keys.write("\n") })).code).toBe(1);
    expect(await eventsOf("asked")).toEqual(notes(1));
    expect((await onTerminal(a, "rm asked", { cue: "[y/N]", act: (keys) => keys.write("y\n") })).code).toBe(0);
    await expect(host.session("asked")).rejects.toMatchObject({ code: "not_found" });
  });

  test("slow work shows progress", async () => {
    const exec = "until [ -e shown ]; do sleep 0.05; done; : stdio";
    const shown = () => writeFileSync(join(a.root, "shown"), "");
    const { screen } = await onTerminal(a, `peer add slow --exec '${exec}'`, { cue: "Dialling slow", act: shown });
    expect(screen).toMatch(/Dialling slow.*Added slow/s);
    await host.call("peer.remove", { name: "slow" });
  });
});

describe("with a peer", () => {
  test("a wrong token is said to be one, and the right link, from stdin, mends it", async () => {
    await chat("far", notes(3));
    const wrong = await b.run(["peer", "add", "vm", `${link}0`]);
    expect(wrong).toMatchObject({ code: 1, stderr: expect.stringContaining("does not know this token") });
    expect(await b.ok(["peer", "ls"])).toMatch(/^vm +unauthorized/m);
    expect(await b.json(["peer", "add", "vm", "-"], { input: `${link}\r\n` })).toMatchObject({ state: "connected" });
    expect((await b.json(["append", "vm/far"], { input: toJsonLines(notes(1, 4)) })).seq).toBe(4);
    expect(await b.json(["pin", "vm/far"])).toMatchObject({ address: "vm/far", pinned: true });
    const { id } = await b.json(["new", "vm/"]);
    expect((await host.session(id)).row.lastSeq).toBe(0);
  });

  test("sync says which peers are current, though another is paused", async () => {
    const here = await b.connect();
    await here.call("peer.add", { name: "asleep", exec: "false", probe: "false" });
    expect(await b.run(["sync"])).toEqual({
      code: 3,
      stdout: expect.stringMatching(/^vm is current, with \d+ sessions\.\n$/),
      stderr: expect.stringMatching(/"asleep" is out of reach.*paused/),
    });
    await here.call("peer.remove", { name: "asleep" });
  });

  test("offline, export gives all of the copy and names what is missing", async () => {
    const blob = (mib: number) => ({ type: "blob", data: randomBytes(mib * 1024 * 1024).toString("base64") });
    await chat("big", [blob(3), blob(3), blob(3), ...notes(2), blob(9), ...notes(1, 3)]);
    await b.ok(["sync"]);
    await a.kill();

    const { code, stdout, stderr } = await b.run(["export", "vm/big"]);
    const records = jsonLines(stdout);
    const first = records[0].seq;
    expect([code, first > 1, records.map(({ seq }) => seq)]).toEqual([0, true, [1, 2, 3, 4, 5, 6, 7].slice(first - 1)]);
    expect(stderr).toMatch(/out of reach.*\nRecords? 1 .*missing.*\n.*stub: 1 event \(seq 6\)/);
    expect(await b.ok(["export", "vm/far", "--format", "md"])).toMatch(/> note 1\n.*> note 4\n.*stale copy/s);
    expect(await b.run(["tail", "vm/big", "--after-seq", "0"])).toMatchObject(failure(3, /out of reach/));
    expect(await b.run(["sync", "vm"])).toMatchObject(failure(3, /out of reach/));
    expect(await b.run(["append", "vm/far"], { input: toJsonLines(notes(1)) })).toMatchObject(
      failure(3, /out of reach/),
    );

    await b.ok(["rm", "vm/chunks", "--copy"]);
    expect(await b.run(["export", "vm/chunks"])).toMatchObject(failure(3, /out of reach/));
  });

  test("a removed peer's copies are rescued, and can be listed, shown, exported and removed", async () => {
    await b.ok(["peer", "rm", "vm"]);
    const rows = await b.json(["ls", "--rescued"]);
    const [far, big] = ["vm/far", "vm/big"].map((from) => rows.find(({ rescued }) => rescued.from === from));
    expect(await b.json(["ls"])).toEqual([]);
    expect((await b.run(["rm", far.address, "--copy"])).stderr).toContain("may be the last copy");
    const { link } = await b.json(["token", "add", "phone", "--scope", "write", "--peers"]);
    await expect((await b.connect(link)).handle(far).remove()).rejects.toMatchObject({ code: "forbidden" });
    expect(await b.ok(["status"])).toContain(`${rows.length} rescued`);
    expect(await b.ok(["show", far.address])).toMatch(/note 4.*A rescued copy of vm\/far/s);
    expect((await b.lines(["export", far.address])).map(({ event }) => event)).toEqual(notes(4));
    expect((await b.lines(["export", big.address]))[0].seq).toBe(big.rescued.firstSeq);
    expect((await b.run(["rm", "vm/far", "--yes"])).stderr).toContain(`remains, as ${far.address}`);
    await b.ok(["rm", far.address, "--yes"]);
    expect(await (await b.connect()).list({ rescued: true })).toHaveLength(rows.length - 1);
  });
});
