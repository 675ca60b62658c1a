// The main job, with real processes: a chat is journaled on one machine, stays readable on another while the first is
// gone, and catches up.

import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { expect, test } from "vitest";
import { textOf } from "#core";
import { jsonLines, TestHome, toJsonLines } from "./support/cli.ts";
import { realTranscripts } from "./support/programs.ts";
import { closing, notes, readAll } from "./support/scratch.ts";

/** A Claude Code transcript, with a tool's output that does not compress. */
function madeUp(folder: string) {
  const messages = [
    ["user", "Why does the build fail?"],
    ["assistant", [{ type: "tool_use", id: "t1", name: "Bash", input: { command: "npm run build" } }]],
    ["user", [{ type: "tool_result", tool_use_id: "t1", content: randomBytes(60_000).toString("hex") }]],
    ["assistant", [{ type: "text", text: "A module is missing." }]],
  ];
  const lines = messages.map(([role, content], i) => ({
    type: role,
    uuid: `u${i}`,
    parentUuid: i > 0 ? `u${i - 1}` : null,
    sessionId: "build",
    timestamp: `2026-01-02T03:04:0${i}Z`,
    message: { id: `m${i}`, role, content },
  }));
  writeFileSync(join(folder, "build.jsonl"), toJsonLines(lines));
  return join(folder, "build.jsonl");
}

/** A way to a host that counts the bytes which come from it. */
async function metered(link: string) {
  const url = new URL(link);
  const port = Number(url.port);
  const meter = { bytes: 0, link: "" };
  const server = createServer((near) => {
    const far = connect(port, "127.0.0.1").on("data", (bytes) => {
      meter.bytes += bytes.length;
    });
    for (const [from, to] of [
      [near, far],
      [far, near],
    ])
      from
        .on("error", () => {})
        .on("close", () => to.destroy())
        .pipe(to);
  });
  await once(closing(server).listen(0, "127.0.0.1"), "listening");
  url.port = server.address().port;
  meter.link = url.href;
  return meter;
}

const real = realTranscripts();
const cases = [["a made-up chat", madeUp], ...(real ? [["real transcripts", () => real]] : [])];

test.each(cases)(
  "with %s, chats outlive their host and catch up with it",
  { timeout: 180_000 },
  async (_, transcripts) => {
    const [a, b] = [closing(new TestHome()), closing(new TestHome())];
    const [{ link }] = await Promise.all([a.serve(), b.serve()]);
    await a.ok(["import", transcripts(a.root)]);
    const [there, here] = [await a.connect(), await b.connect()];
    const rows = await there.list();
    const chats = new Map();
    for (const row of rows) chats.set(row.id, await readAll(there.handle(row)));
    const [{ id }] = rows;

    // Nothing is opened and nothing is asked for.
    const meter = await metered(link);
    await b.ok(["peer", "add", "vm", meter.link]);
    for (const { id, lastSeq } of rows) {
      await expect
        .poll(() => here.call("copy", { address: `vm/${id}` }))
        .toMatchObject({ start: { seq: 0 }, end: { seq: lastSeq } });
    }
    const { bytes: copyBytes } = await here.call("copy", { address: `vm/${id}` });
    const tail = b.start(["tail", `vm/${id}`, "-f", "--json"]);
    const tailed = () => jsonLines(tail.stdout.slice(0, tail.stdout.lastIndexOf("\n") + 1));
    await expect.poll(() => tailed().length).toBe(chats.get(id).length);

    await a.kill("SIGKILL");
    const { pid } = await b.json(["stop"]);
    expect(await b.json(["ls"])).toMatchObject(
      rows.map(({ id, title, cursor }) => ({ address: `vm/${id}`, title, cursor, freshness: "stale" })),
    );
    expect(b.daemon.pid).not.toBe(pid);
    for (const [id, records] of chats) {
      const text = await b.ok(["show", `vm/${id}`]);
      const prompt = records.findLast(({ event }) => event.type === "prompt.submitted" && !event.subagent).event;
      expect(text).toContain(`❯ ${textOf(prompt.content).trim().split("\n")[0].trimEnd()}`);
      expect(text).toMatch(/ · stale, last synced (just now|\d+[sm] ago) \(\d{4}-/);
      if (id === "build") expect(text).toMatch(/\n\n✓ npm run build\n\n● A module is missing\.\n/);
    }
    expect(await b.lines(["export", `vm/${id}`])).toEqual(chats.get(id));

    meter.bytes = 0;
    await a.serve();
    const { seq } = await a.json(["append", id], { input: toJsonLines(notes(3)) });
    await expect.poll(() => here.snapshot(`vm/${id}`)).toMatchObject({ freshness: "live", lastSeq: seq });
    const whole = await readAll(await there.session(id));
    await expect.poll(() => tailed().length).toBe(seq);
    expect(tailed()).toEqual(whole);
    expect(meter.bytes).toBeLessThan(copyBytes / 2);

    const { generation: old } = rows[0];
    let watching = true;
    const seen = [];
    const watcher = (async () => {
      while (watching)
        await here.snapshot(`vm/${id}`).then(
          (each) => seen.push(each),
          (error) => expect(error.code).toBe("not_found"),
        );
    })();
    await a.ok(["rm", id, "--yes"]);
    const { generation } = await a.json(["new", id]);
    await a.ok(["append", id], { input: toJsonLines(notes(2, 100)) });
    await expect.poll(() => seen.at(-1)).toMatchObject({ generation, lastSeq: 2 });
    watching = false;
    await watcher;
    const firstNew = seen.findIndex((each) => each.generation !== old);
    for (const { records } of seen.slice(firstNew)) {
      expect(records.map(({ event }) => event)).toEqual(notes(2, 100).slice(0, records.length));
    }
    expect((await b.json(["show", `vm/${id}`])).records.map(({ event }) => event)).toEqual(notes(2, 100));
    expect(await b.json(["ls", "--rescued"])).toEqual([]);
    expect(await tail.ended).toMatchObject({ code: 1, stderr: expect.stringContaining("deleted") });
    expect(tailed()).toEqual(whole);
  },
);

test("a follower does not bring back a daemon that was stopped, and goes on when something else does", async () => {
  const home = closing(new TestHome());
  await home.serve();
  const session = await (await home.connect()).create({ id: "a" });
  await session.append(notes(1));
  const tail = home.start(["tail", "a", "-f"]);
  await expect.poll(() => tail.stdout).toBe("· note 1\n");
  await home.ok(["stop"]);
  expect(await home.json(["stop"])).toEqual({ stopped: false, pid: null });

  // This fails if another daemon has the home.
  await home.serve();
  await session.append(notes(1, 2));
  await expect.poll(() => tail.stdout).toBe("· note 1\n· note 2\n");
});
