// LevelDB's own files, on a real disk.

import { spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { cpSync, readdirSync, readFileSync, rmSync, statSync, symlinkSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { openMux } from "#client";
import { systemRuntime } from "#core";
import { openJournal, openJournalAt } from "#journal";
import { serve } from "#server";
import { KeyValue, locate, putJson } from "#store";
import { bytesUnder, filesHolding } from "../../scripts/faults/records.ts";
import { closing, notes, readAll, scratch } from "../support/scratch.ts";

const ids = ["a", "b", "c"];
const fileOf = (path, pattern) =>
  join(
    path,
    readdirSync(path).findLast((name) => pattern.test(name)),
  );

function flip(file, offset: (bytes: Buffer) => number) {
  const bytes = readFileSync(file);
  bytes[offset(bytes)] ^= 1;
  writeFileSync(file, bytes);
}

/** Three sessions of two records, each record in a table of its own life. */
async function written() {
  const path = scratch();
  for (const life of [1, 2]) {
    const journal = await openJournal({ path });
    for (const id of ids) {
      await (await (life === 1 ? journal.create({ id }) : journal.session(id))).append([
        { type: "note", text: `${id}-${life}` },
      ]);
    }
    await journal.close();
  }
  return path;
}

const lengths = (journal) =>
  Promise.all(
    ids.map(async (id) =>
      readAll(await journal.session(id)).then(
        ({ length }) => length,
        ({ code }) => code,
      ),
    ),
  );

test.each([
  ["CURRENT has a bad bit", (path) => flip(join(path, "CURRENT"), () => 12)],
  ["CURRENT is gone", (path) => rmSync(join(path, "CURRENT"))],
  ["the manifest has a bad bit", (path) => flip(fileOf(path, /^MANIFEST/), ({ length }) => length - 20)],
  [
    "the manifest is cut short",
    (path) => truncateSync(fileOf(path, /^MANIFEST/), statSync(fileOf(path, /^MANIFEST/)).size - 5),
  ],
  ["a table's index has a bad bit", (path) => flip(fileOf(path, /\.ldb$/), ({ length }) => length - 60)],
  [
    "a table has lost its footer",
    (path) => truncateSync(fileOf(path, /\.ldb$/), statSync(fileOf(path, /\.ldb$/)).size - 100),
  ],
])("when %s, nothing is lost, and verify says so until its note is deleted", async (_, damage) => {
  const path = await written();
  damage(path);
  const journal = closing(await openJournal({ path }));
  expect(await lengths(journal)).toEqual([2, 2, 2]);
  expect((await journal.verify()).damage).toEqual([{ address: null, message: expect.stringContaining("damage.txt") }]);
  rmSync(join(path, "damage.txt"));
  expect((await journal.verify()).damage).toEqual([]);
});

test("a store that crashed while it was first being made is not called damaged", async () => {
  const path = scratch();
  await (await KeyValue.open(await locate(path))).close();
  truncateSync(fileOf(path, /^MANIFEST/), 0);
  expect((await closing(await openJournal({ path })).verify()).damage).toEqual([]);
});

test("a read that meets a table which LevelDB cannot use repairs it and goes on", async () => {
  const path = await written();
  flip(fileOf(path, /\.ldb$/), ({ length }) => length - 1);
  const journal = closing(await openJournalAt(await locate(path, { checkBytes: 0 }), systemRuntime));
  expect(await lengths(journal)).toEqual([2, 2, 2]);
  expect((await (await journal.session("a")).append(notes(1))).seq).toBe(3);
});

test("after two runs that did not close, every table is checked before LevelDB reads it", async () => {
  let path = await written();
  flip(filesHolding(path, "b-2")[0], (bytes) => bytes.indexOf("b-2"));
  const repaired = [];
  for (let run = 0; run < 3; run++) {
    closing(await KeyValue.open(await locate(path, { checkBytes: 0 })));
    repaired.push(readdirSync(path).includes("damage.txt"));
    const crashed = scratch();
    cpSync(path, crashed, { recursive: true });
    path = crashed;
  }
  expect(repaired).toEqual([false, false, true]);
});

test.each([0, 2 ** 30])(
  "a bad bit in a record costs its session alone, with %i bytes checked at open",
  async (checkBytes) => {
    const path = await written();
    flip(filesHolding(path, "b-2")[0], (bytes) => bytes.indexOf("b-2"));
    const journal = closing(await openJournalAt(await locate(path, { checkBytes }), systemRuntime));
    expect(await lengths(journal)).toEqual([2, "damaged", 2]);
    expect((await journal.verify()).damage.flatMap(({ address }) => address ?? [])).toEqual(["b"]);
  },
);

test("a bad bit in the log costs one commit, where LevelDB would drop all that follow it in 32 KiB", async () => {
  const [path, crashed] = [await written(), scratch()];
  const running = closing(await openJournal({ path }));
  for (const id of ids) await (await running.session(id)).append([{ type: "note", text: `${id}-3` }]);
  cpSync(path, crashed, { recursive: true });
  flip(fileOf(crashed, /\.log$/), (bytes) => bytes.indexOf("a-3"));
  const journal = closing(await openJournal({ path: crashed }));
  expect(await lengths(journal)).toEqual([2, 3, 3]);
  expect((await journal.verify()).damage.flatMap(({ address }) => address ?? [])).toEqual(["a"]);
});

test("a second open in this process, by any spelling, is refused and leaves the lock held", async () => {
  const path = scratch();
  const alias = join(scratch(), "alias");
  symlinkSync(path, alias);
  const journal = closing(await openJournal({ path }));
  for (const spelling of [path, `${path}/.`, alias]) {
    await expect(openJournal({ path: spelling })).rejects.toMatchObject({ code: "locked" });
  }
  await journal.verify();
  const script = `new (require("level").Level)(process.argv[1]).open().catch((error) => console.log(error.cause.code))`;
  expect(spawnSync(process.execPath, ["-e", script, path]).stdout.toString().trim()).toBe("LEVEL_LOCKED");
});

test("writes land in the order of their calls", async () => {
  const kv = closing(await KeyValue.open(await locate(scratch())));
  await Promise.all(Array.from({ length: 100 }, (_, i) => kv.write([putJson("key", "x".repeat((100 - i) * 1000))])));
  expect((await kv.get(["key"]))[0].length).toBe(1002);
});

test("ids and keys that would collide as UTF-8 are refused", async () => {
  const journal = closing(await openJournal({ path: scratch() }));
  await expect(journal.create({ id: "a\ud800" })).rejects.toMatchObject({ code: "invalid" });
  const session = await journal.create({ id: "a\ufffd" });
  await expect(session.append(notes(1), { key: "k\ud800" })).rejects.toMatchObject({ code: "invalid" });
});

test("a deleted chat's title and text leave the journal's files and the copies', however they were stored", async () => {
  const [path, copies] = [scratch(), scratch()];
  const journal = closing(await openJournal({ path }));
  const server = closing(await serve({ source: journal }));
  const mux = closing(await openMux({ path: copies, peers: { vm: server.link } }));
  const secret = (name) => `secret-${name}`;
  const holders = (name) => [path, copies].map((folder) => filesHolding(folder, secret(name)).length > 0);
  await (await journal.create({ id: "kept" })).append([{ type: "note", text: secret("kept") }]);
  for (const [id, count, inTables] of [
    ["empty", 0, false],
    ["loose", 1, false],
    ["sealed", 600, true],
  ]) {
    const session = await journal.create({ id, title: secret(id) });
    await session.append(Array.from({ length: count }, () => ({ type: "note", text: secret(id) })));
    await mux.sync();
    if (inTables) await journal.verify();
    expect(holders(id)).toEqual([true, true]);
    await session.remove();
    await expect.poll(() => holders(id), { interval: 100 }).toEqual([false, false]);
  }
  expect(holders("kept")).toEqual([true, true]);
});

test("a store that stays open does not grow with its merges, and a scan under way goes on", async () => {
  const path = scratch();
  const kv = closing(await KeyValue.open(await locate(path)));
  const keys = ["a/1", "a/2", "a/3", "a/4"];
  await kv.write(keys.map((key) => putJson(key, 0)));
  const scan = kv.scan({ lt: "b" });
  const seen = [(await scan.next()).value[0]];
  // LevelDB notes the keys of each table.
  const long = `b/${"x".repeat(40_000)}`;
  for (let round = 0; round < 200; round++) {
    await kv.write([putJson(long, round)]);
    await kv.flush();
  }
  for await (const [key] of scan) seen.push(key);
  expect(seen).toEqual(keys);
  expect(bytesUnder(path)).toBeLessThan(6e6);
});

test("copies that are fetched faster than they are saved reach the disk in small writes", async () => {
  const journal = closing(await openJournal({ path: scratch() }));
  for (let i = 0; i < 200; i++)
    await journal.create({ events: [{ type: "noise", data: randomBytes(150_000).toString("base64") }] });
  const server = closing(await serve({ source: journal }));
  const location = await locate(scratch());
  const { batch } = location.db;
  const written = [];
  location.db.batch = async (writes, options) => {
    written.push(writes.reduce((sum, { value }) => sum + (value?.length ?? 0), 0));
    await sleep(300);
    return batch(writes, options);
  };
  await closing(await openMux({ location, peers: { vm: server.link } })).sync();
  expect(written.reduce((sum, bytes) => sum + bytes)).toBeGreaterThan(30e6);
  expect(Math.max(...written)).toBeLessThan(8e6);
});
