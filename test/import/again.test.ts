import { appendFileSync, copyFileSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { importTranscripts } from "#agents";
import { AfterseqError, Host, wrapSource } from "#core";
import { toJsonLines } from "../support/cli.ts";
import { notes } from "../support/scratch.ts";
import { claude, setUp, spoken, start } from "./chats.ts";

const added = (results) => results.reduce((sum, { records }) => sum + records, 0);
/** Long enough for three appends. */
const names = Array.from({ length: 30 }, (_, i) => `${i} ${"x".repeat(40_000)}`);
const inputs = {
  transcript: names.flatMap(claude().turn),
  export: spoken(...names).map((text, i) => ({ seq: i + 1, at: start + i, event: { type: "note", text } })),
};
const kinds = Object.keys(inputs);

/** The journal, with `around` given each append and its number. */
function intercepted(journal, around) {
  let count = 0;
  const append = (request) => around(++count, () => journal.source.append(request));
  return new Host(wrapSource(journal.source, { append }));
}

async function importedCleanly(kind) {
  const { write, run, records } = await setUp();
  write("chat.jsonl", inputs[kind]);
  await run();
  return records();
}

test.each(kinds)("a crash before or after any append neither doubles nor loses a record: %s", async (kind) => {
  const expected = await importedCleanly(kind);
  for (const [crashAt, lands] of [1, 2, 3].flatMap((n) => [true, false].map((lands) => [n, lands]))) {
    const { write, run, records, journal, folder, bookmarks } = await setUp();
    write("chat.jsonl", inputs[kind]);
    const dying = intercepted(journal, async (count, append) => {
      if (count < crashAt) return append();
      if (lands) await append();
      throw new AfterseqError("unreachable", "Gone.");
    });
    await expect(importTranscripts(dying, [folder], { bookmarks })).rejects.toThrow("Gone.");
    await run([folder], { bookmarks });
    expect(await records()).toEqual(expected);
  }
});

test.each(kinds)("three imports at once add each record once: %s", async (kind) => {
  const { write, run, records, journal } = await setUp();
  write("chat.jsonl", inputs[kind]);
  const results = await Promise.all([run(), run(), run()]);
  expect(await records()).toEqual(await importedCleanly(kind));
  expect(added(results.flat())).toBe((await records()).length);
  expect(await journal.list()).toHaveLength(1);
});

test.each(kinds)("a rename and other appends between its own do not disturb an import: %s", async (kind) => {
  const { write, run, records, journal, folder, row } = await setUp();
  write("chat.jsonl", inputs[kind]);
  const meddled = intercepted(journal, async (count, append) => {
    if (count % 2 === 1) await (await journal.session("chat")).append([{ type: "session.updated", title: "Mine" }]);
    return append();
  });
  await importTranscripts(meddled, [folder]);
  expect(added(await run())).toBe(0);
  const untitled = (all) => all.map(({ event }) => event).filter(({ type }) => type !== "session.updated");
  expect(untitled(await records())).toEqual(untitled(await importedCleanly(kind)));
  expect((await row()).title).toBe("Mine");
});

test("a file that was moved, copied or grown, with or without its bookmarks, adds only what is new", async () => {
  const { write, run, said, folder, bookmarks, journal } = await setUp();
  const chat = claude();
  const again = async () => added(await run([folder], { bookmarks }));
  const [file, moved] = [write("chat.jsonl", chat.turn(1)), join(folder, "moved.jsonl")];
  expect([await again(), await again()]).toEqual([5, 0]);
  await (await journal.session("chat")).append(notes(2));
  renameSync(file, moved);
  copyFileSync(moved, join(folder, "copy.jsonl"));
  expect(await again()).toBe(0);
  appendFileSync(moved, toJsonLines(chat.turn(2)));
  rmSync(bookmarks, { recursive: true });
  expect([await again(), await again()]).toEqual([4, 0]);
  expect(await said()).toEqual(spoken(1, 2));
});

test("a bookmark is not believed by a journal that lacks its records", async () => {
  const [one, other] = [await setUp(), await setUp()];
  const file = one.write("chat.jsonl", claude().turn(1));
  await one.run([file], { bookmarks: one.bookmarks });
  await other.run([file], { bookmarks: one.bookmarks, followed: [file] });
  expect(await other.said()).toEqual(spoken(1));
});

test("a turn that was imported in two halves is completed once", async () => {
  const { write, run, said, events, row } = await setUp();
  const [prompt, reply] = claude().turn(1);
  const file = write("chat.jsonl", [prompt]);
  await run();
  appendFileSync(file, toJsonLines([reply]));
  await run();
  expect([await said(), (await events("prompt.completed")).length, (await row()).status]).toEqual([
    spoken(1),
    1,
    "idle",
  ]);
});

test("a session that is removed while it is imported is not made again", async () => {
  const { write, journal, folder } = await setUp();
  write("chat.jsonl", inputs.transcript);
  const removing = intercepted(journal, async (count, append) => {
    if (count === 2) await (await journal.session("chat")).remove();
    return append();
  });
  expect(await importTranscripts(removing, [folder])).toMatchObject([{ note: expect.stringContaining("removed") }]);
  expect(await journal.list()).toEqual([]);
});

const exported = (from, to, name = "note") =>
  Array.from({ length: to - from + 1 }, (_, i) => ({
    seq: from + i,
    at: start + Math.floor((from + i) / 4),
    event: { type: name, text: (from + i) % 3 === 0 ? `${from + i} \ud83d` : "same" },
  }));
const contentOf = (records) => records.map(({ at, event }) => ({ at, event }));

test("an export that starts past seq 1 keeps its events and times, and a later one adds what is new", async () => {
  const { write, run, records, journal } = await setUp();
  const first = write("chat.jsonl", exported(501, 520));
  expect(await run()).toMatchObject([{ address: "chat", records: 20 }]);
  await (await journal.session("chat")).rename("Mine");
  write("chat.jsonl", exported(510, 530));
  expect(await run([first])).toMatchObject([{ address: "chat", records: 10 }]);
  expect(await run([write("renamed.jsonl", exported(501, 532))])).toMatchObject([{ address: "chat", records: 2 }]);
  expect(contentOf((await records()).toSpliced(20, 1))).toEqual(contentOf(exported(501, 532)));
});

test("exports of different histories never share a session, whatever they are called", async () => {
  const { write, run, records } = await setUp();
  const histories = [exported(1, 9), exported(1, 9, "other"), [...exported(1, 5), ...exported(6, 9, "forked")]];
  for (const adds of [9, 0]) {
    for (const [i, history] of histories.entries()) {
      const address = ["chat", "chat-2", "chat-3"][i];
      expect(await run([write("chat.jsonl", history)])).toMatchObject([{ address, records: adds }]);
      expect(contentOf(await records(address))).toEqual(contentOf(history));
    }
  }
});

test("a bad record of an export is skipped by line, and the rest loads", async () => {
  const { write, run } = await setUp();
  write("chat.jsonl", [...exported(1, 2), { seq: 3, at: start, event: {} }, { seq: 4, at: -1 }, ...exported(5, 5)]);
  expect(await run()).toMatchObject([{ records: 3, skipped: 2, problems: [{ line: 3 }, { line: 4 }] }]);
});

test("a chat that came as an export goes on from its transcript", async () => {
  const [one, other] = [await setUp(), await setUp()];
  const chat = claude();
  const file = one.write("chat.jsonl", chat.turn(1));
  await one.run();
  await other.run([other.write("chat.jsonl", await one.records())]);
  appendFileSync(file, toJsonLines(chat.turn(2)));
  await other.run([file]);
  expect(await other.said()).toEqual(spoken(1, 2));
});
