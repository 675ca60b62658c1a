import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { userInfo } from "node:os";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { connect } from "#client";
import { execPeer } from "../packages/cli/src/machines/exec.ts";
import { bin, TestHome } from "./support/cli.ts";
import { lacking, program } from "./support/programs.ts";
import { closing, notes } from "./support/scratch.ts";

function script(path: string, body: string) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, `#!/bin/sh\n${body}\n`, { mode: 0o755 });
}

/** Puts `afterseq` in a folder of the home's scratch space, and gives that folder. */
function install(home: TestHome, folder: string) {
  script(join(home.root, folder, "afterseq"), `exec "${process.execPath}" "${bin}" "$@"`);
  return join(home.root, folder);
}

const stateOf = async (host, name: string) => (await host.call("peers", {})).find((peer) => peer.name === name).state;

describe("through a command", () => {
  let near: TestHome, far: TestHome, here, exec: string;
  beforeAll(async () => {
    [near, far] = [new TestHome(), new TestHome()];
    exec = `env AFTERSEQ_HOME=${far.folder} PATH=${install(far, "bin")}`;
    await near.serve();
    here = await near.connect();
  });
  afterAll(async () => {
    await near.close();
    await far.close();
  });

  test("the daemon at the far end is started, and only its own sessions are reached", async () => {
    expect(await near.json(["peer", "add", "box", "--exec", exec])).toMatchObject({ state: "connected" });
    await (await here.create({ id: "box/a" })).append(notes(2000));
    await here.call("sync", {});
    expect(await here.snapshot("box/a")).toMatchObject({ freshness: "live", lastSeq: 2000 });

    await here.create({ id: "mine" });
    const { url, linkToken } = near.daemon;
    await (await far.connect()).call("peer.add", { name: "back", link: `${url}/#token=${linkToken}` });
    const bridged = closing(await connect(execPeer(exec)));
    expect((await bridged.list()).map(({ address }) => address)).toEqual(["a"]);
    await expect(bridged.snapshot("back/mine")).rejects.toMatchObject({ code: "forbidden" });
    await expect(bridged.call("peer.add", { name: "x", exec: "true" })).rejects.toMatchObject({ code: "forbidden" });
  });

  test("a command that fails is out of reach, in its own words", async () => {
    const { code, stderr } = await near.run(["peer", "add", "gone", "--exec", "echo no such container >&2; false"]);
    expect([code, stderr]).toEqual([0, expect.stringContaining("exited with 1: no such container")]);
    expect(await near.ok(["peer", "ls"])).toMatch(/^gone +out of reach/m);
    await expect(here.call("peer.wake", { name: "gone" })).rejects.toThrow("--wake");
    const probed = await here.call("peer.add", { name: "gone", probe: "./no-such-probe" });
    expect(probed).toMatchObject({ state: "unreachable", error: { message: expect.stringMatching(/probe.*127/) } });
    await here.call("peer.remove", { name: "gone" });
  });

  test("a paused machine is not dialled by reading, is woken when asked, and is let go when quiet", async () => {
    const at = (name: string) => join(near.root, name);
    const wake = "until [ -e go ]; do sleep 0.02; done; touch running";
    const flags = ["--exec", `touch dialled; ${exec}`, "--probe", "test -e running", "--wake", wake];
    expect(await near.ok(["peer", "add", "box", ...flags])).toContain("paused");
    expect(await near.ok(["show", "box/a"])).toMatch(/note 2000.*stale/s);
    expect(existsSync(at("dialled"))).toBe(false);

    const waking = near.run(["peer", "wake", "box"]);
    await expect.poll(() => stateOf(here, "box")).toBe("waking");
    writeFileSync(at("go"), "");
    expect(await waking).toMatchObject({ code: 0 });
    expect(await stateOf(here, "box")).toBe("connected");

    await near.ok(["peer", "add", "box", "--idle", "300ms"]);
    await expect.poll(() => stateOf(here, "box")).toBe("idle");
    expect((await (await here.session("box/a")).append(notes(1, 2001))).seq).toBe(2001);

    await near.kill();
    rmSync(at("running"));
    await near.serve();
    await expect.poll(() => stateOf(here, "box")).toBe("paused");
    expect(await near.json(["peer", "ls"])).toMatchObject([{ name: "box", wake, idleMs: 300, canWake: true }]);
  });

  test("a wake that fails says so", async () => {
    await here.call("peer.add", { name: "box", wake: "echo quota exceeded >&2; exit 3" });
    const { code, stderr } = await near.run(["peer", "wake", "box"]);
    expect([code, stderr]).toEqual([3, expect.stringContaining("exited with 3: quota exceeded")]);
  });
});

const [sshd, ssh] = [program("sshd", "/usr/sbin"), program("ssh")];
// No login to a system account works, even by itself.
const canLogIn = !/nologin|false/.test(userInfo().shell ?? "") || lacking("a login shell for this user");

describe.runIf(sshd && ssh && canLogIn)("over ssh", () => {
  let near: TestHome, far: TestHome, here, server, port: number, tools: string;
  beforeAll(async () => {
    far = new TestHome({ name: "it's a home" });
    const at = (name: string) => join(far.root, name);
    tools = install(far, "my tools");
    for (const key of ["host", "user", "other"])
      execFileSync("ssh-keygen", ["-qt", "ed25519", "-N", "", "-f", at(key)]);
    const probe = createServer().listen(0, "127.0.0.1");
    await once(probe, "listening");
    port = probe.address().port;
    await new Promise((resolve) => probe.close(resolve));

    script(
      at("login"),
      `printf 'Welcome!\\n\\033[1mno newline'\nPATH=${at("system")} exec /bin/sh -c "$SSH_ORIGINAL_COMMAND"`,
    );
    script(at("system/env"), 'exec /usr/bin/env "$@"');
    writeFileSync(
      at("sshd_config"),
      `ListenAddress 127.0.0.1:${port}\nHostKey ${at("host")}\nAuthorizedKeysFile ${at("user.pub")}\nPidFile none
      StrictModes no\nUsePAM no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\nPermitUserRC no
      ForceCommand ${at("login")}\nSetEnv HOME=${far.root} AFTERSEQ_HOME=${at("unused")}\n`,
    );
    // Run by root, sshd wants the folder that its service would have made.
    if (process.getuid() === 0) mkdirSync("/run/sshd", { recursive: true });
    server = spawn(sshd, ["-Def", at("sshd_config")], { stdio: ["ignore", "ignore", "pipe"] });
    await new Promise((resolve, reject) => {
      let log = "";
      server.stderr.on("data", (text) => {
        log += text;
        if (log.includes("Server listening")) resolve(null);
      });
      server.on("close", () => reject(new Error(`sshd ended: ${log}`)));
    });

    writeFileSync(at("known_hosts"), `[127.0.0.1]:${port} ${readFileSync(at("host.pub"))}`);
    writeFileSync(
      at("ssh_config"),
      `Host vm\nIdentityFile ${at("user")}\nRequestTTY force\nHost stranger\nIdentityFile ${at("other")}
      Host *\nHostName 127.0.0.1\nPort ${port}\nIdentitiesOnly yes\nIdentityAgent none\nUserKnownHostsFile ${at("known_hosts")}\n`,
    );
    // ssh finds its config through the user database, not HOME.
    script(at("client/ssh"), `exec "${ssh}" -F "${at("ssh_config")}" "$@"`);
    near = new TestHome({ env: { PATH: `${at("client")}:${process.env.PATH}` } });
    await near.serve();
    here = await near.connect();
  });
  afterAll(async () => {
    await near?.close();
    server?.kill();
    await far.close();
  });

  test("the user's config is used, a noisy login is passed over, and the daemon there is started, again if it dies", async () => {
    const link = `ssh://${userInfo().username}@vm:${port}${far.folder}?path=${tools}`;
    expect(await near.json(["peer", "add", "vm", link])).toMatchObject({ state: "connected", error: null });
    const session = await here.create({ id: "vm/a" });
    await session.append(notes(3));
    expect((await (await far.connect()).snapshot("a")).lastSeq).toBe(3);

    const { pid } = far.daemon;
    await far.kill();
    await expect.poll(async () => far.daemon.pid !== pid && (await stateOf(here, "vm"))).toBe("connected");
    expect((await session.append(notes(1, 4))).seq).toBe(4);
  });

  test("a machine without afterseq on its PATH is told from one that refuses the key", async () => {
    expect(await here.call("peer.add", { name: "bare", link: "ssh://vm" })).toMatchObject({
      state: "unreachable",
      error: { message: expect.stringMatching(/not on the PATH.*\?path=/) },
    });
    await here.call("peer.remove", { name: "bare" });
    expect(await here.call("peer.add", { name: "locked", link: "ssh://stranger" })).toMatchObject({
      state: "unauthorized",
      error: { message: expect.stringContaining("Permission denied") },
    });
  });
});
