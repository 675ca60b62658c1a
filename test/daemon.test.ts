import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { chmodSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { Level } from "level";
import { expect, onTestFinished, test } from "vitest";
import { jsonLines, TestHome } from "./support/cli.ts";
import { hasPostgres, TestPostgres } from "./support/postgres.ts";
import { closing, notes } from "./support/scratch.ts";

test("commands that race to start the daemon get one, in a home too deep for a socket's path", async () => {
  const home = closing(new TestHome({ name: `${"deep ".repeat(30)}home` }));
  const statuses = await Promise.all([1, 2, 3].map(() => home.json(["status"])));
  const [{ pid, url }] = statuses;
  expect(statuses.map((status) => status.pid)).toEqual([pid, pid, pid]);

  const second = await home.run(["serve", "--port", "0"]);
  expect(second).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining(`pid ${pid}, ${url}`) });
  expect(await home.json(["stop"])).toEqual({ stopped: true, pid });
  await expect(fetch(url)).rejects.toThrow();
  expect(await home.json(["stop"])).toEqual({ stopped: false, pid: null });
});

test("a daemon comes back with the port, token and options that it had, until they are reset", async () => {
  const home = closing(new TestHome());
  const first = await home.serve(["--public-url", "https://chats.example.com", "--allow-origin", "app://pane"]);
  expect(first.link).toBe(`https://chats.example.com/#token=${first.token}`);
  await home.kill();

  expect(await home.json(["status"])).toMatchObject({ url: first.url, publicUrl: "https://chats.example.com" });
  const from = async (origin) => (await fetch(`${first.url}/nothing/here`, { headers: { origin } })).status;
  expect(await from("app://pane")).not.toBe(403);
  expect(await from("app://other")).toBe(403);
  await home.kill("SIGTERM");

  const reset = await home.serve(["--reset"]);
  expect(reset.link).toBe(`${reset.url}/#token=${first.token}`);
  await home.kill("SIGINT");
  expect((await reset.running.ended).code).toBe(0);
});

test("a stranger that has a dead daemon's pid and port is neither signalled nor sent anything", async () => {
  const home = closing(new TestHome());
  const { url } = await home.serve();
  await home.kill();
  const bystander = spawn("sleep", ["600"]);
  onTestFinished(() => void bystander.kill());
  writeFileSync(join(home.folder, "daemon.json"), JSON.stringify({ ...home.daemon, pid: bystander.pid }));
  let visits = 0;
  const port = new URL(url).port;
  const squatter = closing(createServer(() => visits++));
  await once(squatter.listen(Number(port), "127.0.0.1"), "listening");

  expect(await home.json(["stop"])).toEqual({ stopped: false, pid: null });
  expect(await home.run(["serve", "--port", port])).toMatchObject({ code: 1, stderr: expect.stringMatching(/in use/) });
  expect(await home.ok(["status"])).toContain(`${port} is taken`);
  await home.kill("SIGTERM");
  expect([visits, bystander.exitCode, bystander.signalCode]).toEqual([0, null, null]);

  await new Promise((resolve) => squatter.close(resolve));
  expect((await home.serve()).url).toBe(url);
});

test("the home is private, and the printed link reaches this host's sessions and nothing more", async () => {
  const home = closing(new TestHome());
  mkdirSync(home.folder);
  chmodSync(home.folder, 0o755);
  await home.ok(["new", "a"]);
  const { url, linkToken, ownerToken } = home.daemon;
  expect(statSync(home.folder).mode & 0o777).toBe(0o700);
  expect(readFileSync(join(home.folder, "daemon.log"), "utf8")).not.toMatch(new RegExp(`${linkToken}|${ownerToken}`));

  const link = `${url}/#token=${linkToken}`;
  const [guest, owner] = [await home.connect(link), await home.connect(`${url}/#token=${ownerToken}`)];
  await owner.call("peer.add", { name: "self", link });
  expect((await owner.list()).map(({ address }) => address).sort()).toEqual(["a", "self/a"]);
  expect((await guest.list()).map(({ address }) => address)).toEqual(["a"]);
  await (await guest.session("a")).append([{ type: "note" }]);
  const forbidden = { code: "forbidden" };
  await expect(guest.snapshot("self/a")).rejects.toMatchObject(forbidden);
  await expect(guest.call("peer.add", { name: "x", link })).rejects.toMatchObject(forbidden);
  await expect(guest.call("stop", {})).rejects.toMatchObject(forbidden);
  for (const program of [
    { exec: "true" },
    { link, wake: "true" },
    { link, probe: "true" },
    { link: "ssh://a.invalid" },
  ]) {
    await expect(owner.call("peer.add", { name: "x", ...program })).rejects.toMatchObject(forbidden);
  }
  expect(await home.ok(["peer", "ls", "--json"])).not.toContain(linkToken);
});

test("a daemon that cannot start says why, to the command that started it too, and leaves its files be", async () => {
  const home = closing(new TestHome());
  const refused = await home.run(["serve", "--bind", "0.0.0.0"]);
  expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining("--insecure-http") });
  expect(readdirSync(home.folder)).not.toContain("daemon.json");

  const torn = '[{"name": "vm", "link": secret';
  writeFileSync(join(home.folder, "peers.json"), torn);
  const { code, stderr } = await home.run(["ls"]);
  expect(code).toBe(1);
  expect(stderr).toMatch(/did not start.*peers\.json: it is not JSON/);
  expect(stderr).not.toContain("secret");
  expect(readFileSync(join(home.folder, "peers.json"), "utf8")).toBe(torn);
});

test("a daemon whose home is removed ends by itself", async () => {
  const home = closing(new TestHome());
  const { running } = await home.serve();
  rmSync(home.folder, { recursive: true });
  expect((await running.ended).code).toBe(0);
});

test("a command waits for a daemon that is silent for longer than a link may be", async () => {
  const home = closing(new TestHome());
  const { pid, link } = await home.serve();
  const [command, remote] = [await home.connect(), await home.connect(link)];
  process.kill(pid, "SIGSTOP");
  onTestFinished(() => void process.kill(pid, "SIGCONT"));
  const creating = command.create({ id: "a" });
  await expect(remote.list()).rejects.toMatchObject({ code: "unreachable" });
  process.kill(pid, "SIGCONT");
  expect((await creating).id).toBe("a");
});

test.runIf(hasPostgres)(
  "a daemon comes back on its database, whose link is shared and password never shown",
  async () => {
    const postgres = closing(await TestPostgres.create());
    const db = postgres.url(await postgres.database()).replace("afterseq@", "afterseq:hunter2@");
    const [one, two] = [closing(new TestHome()), closing(new TestHome())];
    const [first, second] = await Promise.all([one.serve(["--db", db]), two.serve([], { env: { AFTERSEQ_DB: db } })]);
    expect(second.token).toBe(first.token);
    await (await two.connect()).create({ id: "shared" });
    await one.kill();

    const shown = [await one.ok(["status"]), await one.ok(["status", "--json"]), first.running.stderr];
    expect(shown[0]).toContain("1 session, in postgres://");
    expect([...shown, readFileSync(join(one.folder, "daemon.log"), "utf8")].join()).not.toContain("hunter2");
  },
);

test("damage is named by verify and status, and export saves what comes before it", async () => {
  const home = closing(new TestHome());
  await home.serve();
  const session = await (await home.connect()).create({ id: "a" });
  const blob = { type: "blob", data: randomBytes(400_000).toString("base64") };
  await session.append([...notes(600), blob, ...notes(600, 602)]);
  await home.kill("SIGTERM");
  const store = new Level(join(home.folder, "journal"), { keyEncoding: "buffer", valueEncoding: "buffer" });
  for (const [key, value] of await store.iterator().all()) {
    if (value.length > 300_000) await store.put(key, value.fill(0, 200_000, 200_100));
  }
  await store.close();

  const verified = await home.run(["verify"]);
  expect(verified).toMatchObject({ code: 1, stdout: expect.stringContaining("a: Damaged from record 601") });
  expect(await home.ok(["status"])).toContain("1 session damaged");
  const { code, stdout } = await home.run(["export", "a"]);
  expect([code, jsonLines(stdout).map(({ event }) => event)]).toEqual([1, notes(600)]);
});
