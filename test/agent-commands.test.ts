import { chmodSync, cpSync, existsSync, mkdirSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { TestHome } from "./support/cli.ts";
import { closing, scratch } from "./support/scratch.ts";
import { scriptedCommand } from "./support/scripted-agent.ts";
import { ended, eventsOf, isRunning, repliesOf, requested } from "./support/turns.ts";

/** A daemon with the scripted agent, as `bot`. */
async function startHost(home = closing(new TestHome()), options = {}) {
  const { link } = await home.serve([], options);
  const host = await home.connect();
  await host.call("agent.add", { name: "bot", command: [...scriptedCommand, "--resume"], root: home.root });
  return { home, host, link };
}

describe("from another machine", () => {
  const [vm, laptop] = [new TestHome(), new TestHome()];
  let onVm;
  let here;
  beforeAll(async () => {
    const [started] = await Promise.all([startHost(vm), laptop.serve()]);
    [onVm, here] = [started.host, await laptop.connect()];
    await here.call("peer.add", { name: "vm", link: started.link });
    await here.call("sync", {});
  });
  afterAll(() => Promise.all([vm.close(), laptop.close()]));

  test("send --wait prints the reply, while pending and answer see to its request", async () => {
    await here.create({ id: "vm/a", agent: "bot" });
    const sending = laptop.start(["send", "vm/a", "emoji; ask Delete \x1b[31mit?", "--wait"]);
    const { requestId } = await requested(here, "vm/a");
    await here.call("sync", {});
    const options = [{ optionId: "allow", name: "Allow", kind: "allow_once" }, { optionId: "reject" }];
    expect(await laptop.json(["pending"])).toMatchObject([{ address: "vm/a", requestId, options }]);
    const [shown, unnamed] = await Promise.all([laptop.ok(["pending"]), laptop.run(["answer", "vm/a", "allow"])]);
    expect(shown).toContain("Delete it?");
    expect(unnamed.code).toBe(2);
    await laptop.ok(["answer", "vm/a", "--request", requestId, "allow_once"]);
    const { code, stdout, stderr } = await sending.ended;
    expect([code, stdout]).toEqual([0, "😀🎉\nanswer: allow\n"]);
    expect(stderr).toContain(`afterseq answer vm/a --request ${requestId} allow\n`);
    expect(stderr).not.toContain("\x1b");
  });

  test("cancel ends a waiting send with a failure", async () => {
    const session = await onVm.create({ id: "b", agent: "bot" });
    const sending = laptop.start(["send", "vm/b", "going; hang", "--wait", "--json"]);
    await expect.poll(() => repliesOf(session)).toEqual(["echo: going"]);
    expect(await laptop.json(["cancel", "vm/b"])).toEqual({ cancelled: true });
    const { code, stdout } = await sending.ended;
    expect([code, JSON.parse(stdout)]).toMatchObject([1, { state: "completed", reason: "cancelled" }]);
  });

  test("send takes text from stdin and images from files, and refuses what is neither", async () => {
    const session = await onVm.create({ id: "c", agent: "bot" });
    const png = Buffer.from("89504e470d0a1a0a", "hex");
    writeFileSync(join(laptop.root, "shot"), png);
    writeFileSync(join(laptop.root, "notes.png"), "text");
    const refusals = [["hi", "--image", "notes.png"], ["hi", "--image", "gone.png"], [" "]];
    const results = await Promise.all(refusals.map((args) => laptop.run(["send", "vm/c", ...args])));
    expect(results.map(({ code }) => code)).toEqual([2, 1, 2]);
    await laptop.ok(["send", "vm/c", "-", "--image", "shot"], { input: "\ufefflook" });
    await ended(session);
    expect((await eventsOf(session, "prompt.submitted")).map(({ content }) => content)).toEqual([
      [
        { type: "text", text: "look" },
        { type: "image", mimeType: "image/png", data: png.toString("base64") },
      ],
    ]);
  });

  test("a peer's agents are listed by name only, and no token defines one through the port", async () => {
    expect(await laptop.json(["agent", "ls", "vm"])).toEqual([{ name: "bot" }]);
    const { url, linkToken, ownerToken } = vm.daemon;
    const [linked, owner] = await Promise.all([linkToken, ownerToken].map((t) => vm.connect(`${url}/#token=${t}`)));
    await expect(linked.call("agent.definitions", {})).rejects.toMatchObject({ code: "forbidden" });
    const program = { name: "x", command: ["true"], root: "/", cwd: "/" };
    for (const call of ["agent.add", "launcher.add"]) {
      await expect(owner.call(call, program)).rejects.toMatchObject({ code: "unsupported" });
    }
  });

  test("an agent is added with its files' full paths, listed and removed", async () => {
    const root = realpathSync(laptop.root);
    cpSync(scriptedCommand[1], join(root, "agent.mjs"));
    mkdirSync(join(root, "code"));
    await laptop.ok(["agent", "add", "mine", "--root", "code", "--", process.execPath, "agent.mjs", "--auto"]);
    const command = [process.execPath, join(root, "agent.mjs"), "--auto"];
    expect(await laptop.json(["agent", "ls"])).toEqual([{ name: "mine", command, root: join(root, "code") }]);
    await here.create({ id: "d", agent: "mine" });
    expect(await laptop.ok(["send", "d", "hi", "--wait"])).toBe("echo: hi\n");
    await laptop.ok(["agent", "rm", "mine"]);
    expect(await laptop.run(["send", "d", "hi"])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('no agent "mine"'),
    });
  });
});

test("when the host is killed in a turn, its agents end with it, and the turn is closed once and not run again", async () => {
  const { home, host } = await startHost();
  let session = await host.create({ id: "a", agent: "bot" });
  await session.send("spawn; ask");
  await session.send("next");
  await requested(host, "a");
  const pids = JSON.parse((await repliesOf(session))[0]);
  expect(pids.map(isRunning)).toEqual([true, true, true]);
  await home.kill();
  await home.serve();
  session = await (await home.connect()).session("a");
  expect((await ended(session, 2)).map(({ reason }) => reason)).toEqual(["interrupted", "end_turn"]);
  expect((await repliesOf(session)).slice(1)).toEqual(["echo: next"]);
  await expect.poll(() => pids.map(isRunning)).toEqual([false, false, false]);
});

test("an agent starts without afterseq's settings or tokens, and a stop takes it along", async () => {
  const home = closing(new TestHome());
  await home.serve();
  const { token } = await (await home.connect()).call("token.add", { name: "ci", scope: "read" });
  await home.kill("SIGTERM");
  const env = {
    CI_TOKEN: token,
    COPY: `Bearer ${home.daemon.ownerToken}`,
    VM: "http://vm/#token=abc",
    AFTERSEQ_X: "x",
    MODEL_KEY: "kept",
  };
  const { host } = await startHost(home, { env });
  const session = await host.create({ agent: "bot" });
  await session.send("report; hang");
  await expect.poll(() => repliesOf(session)).toHaveLength(1);
  const report = JSON.parse((await repliesOf(session))[0]);
  expect(Object.keys(report.env).filter((name) => name in env || name.startsWith("AFTERSEQ"))).toEqual(["MODEL_KEY"]);
  await home.kill("SIGTERM");
  expect(isRunning(report.pid)).toBe(false);
});

test("a well-known agent that is installed is offered, and added without naming a program", async () => {
  const folder = scratch();
  writeFileSync(join(folder, "opencode"), "");
  const { host, home } = await startHost(undefined, { env: { PATH: folder } });
  expect(await host.call("agent.found", {})).toEqual([{ name: "opencode", label: "opencode" }]);
  await expect(host.call("agent.adopt", { name: "codex" })).rejects.toMatchObject({ code: "unsupported" });
  await host.call("agent.adopt", { name: "opencode" });
  expect((await host.call("agent.definitions", {}))[1]).toEqual({
    name: "opencode",
    command: ["opencode", "acp"],
    root: home.root,
  });
  expect(await host.call("agent.found", {})).toEqual([]);
});

test("a queued prompt is held if its host comes back restored or with the session recreated, and else runs once", async () => {
  const laptop = closing(new TestHome());
  const [{ home: vm, host, link }] = await Promise.all([startHost(), laptop.serve()]);
  const ids = ["kept", "recreated", "restored"];
  for (const id of ids) await host.create({ id, agent: "bot" });
  await vm.kill("SIGTERM");
  const [journal, snapshot] = [join(vm.folder, "journal"), join(vm.root, "snapshot")];
  cpSync(journal, snapshot, { recursive: true });

  await vm.serve();
  let here = await laptop.connect();
  await (await (await vm.connect()).session("restored")).rename("After the snapshot");
  await here.call("peer.add", { name: "vm", link });
  await here.call("sync", {});
  await vm.kill();
  await expect.poll(async () => (await here.call("peers", {}))[0].state).toBe("unreachable");
  const sent = await Promise.all(ids.map((id) => laptop.json(["send", `vm/${id}`, `for ${id}`])));
  expect(sent.map(({ state }) => state)).toEqual(["queued", "queued", "queued"]);
  await laptop.kill();

  rmSync(journal, { recursive: true });
  cpSync(snapshot, journal, { recursive: true });
  await vm.serve();
  const onVm = await vm.connect();
  await (await onVm.session("recreated")).remove();
  await onVm.create({ id: "recreated", agent: "bot" });
  await laptop.serve();
  here = await laptop.connect();
  await expect.poll(async () => (await here.call("outbox", {})).map(({ state }) => state)).toEqual(["held", "held"]);
  await here.call("sync", {});
  const [synced, shown, listed] = await Promise.all(
    [["sync"], ["show", "vm/restored"], ["ls"]].map((args) => laptop.run(args)),
  );
  expect(synced.stderr).toContain("history of 1 chat that vm lacks");
  expect(shown.stderr).toMatch(
    /A rescued copy of vm\/restored remains, as rescued\/\S+ \(its host has another history/,
  );
  expect(listed.stdout).toMatch(/^vm\/restored .*\[1 held\]/m);
  const held = (await laptop.json(["outbox"])).toSorted((a, b) => a.address.localeCompare(b.address));
  expect(held).toMatchObject([1, 2].map((i) => ({ id: sent[i].promptId, address: `vm/${ids[i]}`, state: "held" })));
  const [kept, recreated, restored] = await Promise.all(ids.map((id) => onVm.session(id)));
  expect([await eventsOf(recreated), await eventsOf(restored)]).toEqual([[], []]);

  await Promise.all([laptop.ok(["outbox", "drop", held[0].id]), laptop.ok(["outbox", "send", held[1].id])]);
  await Promise.all([ended(kept), ended(restored)]);
  expect(await Promise.all([kept, recreated, restored].map(repliesOf))).toEqual([
    ["echo: for kept"],
    [],
    ["echo: for restored"],
  ]);
  await expect.poll(() => here.call("outbox", {})).toEqual([]);
});

test("send --wake resumes a paused machine, and the prompts that waited for it run in order", async () => {
  const laptop = closing(new TestHome());
  const [{ host, link }] = await Promise.all([startHost(), laptop.serve()]);
  const session = await host.create({ id: "a", agent: "bot" });
  const running = join(laptop.root, "running");
  const here = await laptop.connect();
  await here.call("peer.add", { name: "vm", link });
  await here.call("sync", {});
  await laptop.ok(["peer", "add", "vm", link, "--probe", `test -e ${running}`, "--wake", `touch ${running}`]);
  expect(await (await here.session("vm/a")).send("first")).toMatchObject({ state: "queued" });
  expect(existsSync(running)).toBe(false);
  expect(await laptop.ok(["send", "vm/a", "second", "--wake", "--wait"])).toBe("echo: second\n");
  expect(await repliesOf(session)).toEqual(["echo: first", "echo: second"]);
});

test("a chat whose machine is gone is forked from its copy to a launched one", async () => {
  const laptop = closing(new TestHome());
  const [gone, next] = await Promise.all([startHost(), startHost(), laptop.serve()]);
  const session = await gone.host.create({ id: "a", agent: "bot" });
  await session.send("remember the walrus");
  await ended(session);
  const here = await laptop.connect();
  await here.call("peer.add", { name: "vm", link: gone.link });
  await here.call("sync", {});
  await gone.home.close();

  const [script, ran] = [join(laptop.root, "launch"), join(laptop.root, "ran")];
  writeFileSync(
    script,
    `#!/bin/sh\ntouch ran\n[ -e fixed ] || { echo "no quota" >&2; exit 7; }\necho Booting\nprintf %s '${next.link}'\n`,
  );
  chmodSync(script, 0o755);
  await laptop.ok(["launcher", "add", "cloud", "--", "./launch"]);
  await expect(here.call("fork.launch", { address: "nope", launch: "cloud" })).rejects.toMatchObject({
    code: "not_found",
  });
  await expect(here.call("fork.launch", { address: "vm/a", to: "vm/b", launch: "cloud" })).rejects.toMatchObject({
    code: "exists",
  });
  expect(existsSync(ran)).toBe(false);
  await expect(here.call("fork.launch", { address: "vm/a", launch: "cloud" })).rejects.toThrow(
    /exit code 7.*no quota/s,
  );
  writeFileSync(join(laptop.root, "fixed"), "");
  const { stdout, stderr } = await laptop.run(["fork", "vm/a", "--launch", "cloud", "--json"]);
  expect(stderr).toMatch(/transcript of 2 messages.*Its host is out of reach.*Files do not travel/s);
  const row = JSON.parse(stdout);
  expect(row).toMatchObject({ address: expect.stringMatching(/^cloud-\w+\/\w+$/), agent: "bot", canPrompt: true });
  const { reply } = await laptop.json(["send", row.address, "report", "--wait"]);
  expect(JSON.parse(reply).prompts[0][0].text).toContain("User: remember the walrus");

  const linked = await laptop.connect(`${laptop.daemon.url}/#token=${laptop.daemon.linkToken}`);
  await here.create({ id: "own" });
  const to = `${row.address}2`;
  for (const [call, input] of [
    ["fork", { address: "vm/a" }],
    ["fork.peer", { address: "own", to }],
    ["fork.launch", { address: "own", launch: "cloud" }],
  ]) {
    await expect(linked.call(call, input)).rejects.toMatchObject({ code: "forbidden" });
  }
  await expect(linked.source.call("fork", { address: "own", to })).rejects.toMatchObject({ code: "invalid" });
  expect(await next.host.list()).toHaveLength(1);
});
