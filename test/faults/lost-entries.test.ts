// What a bad bit can do to an entry with no checksum failing: hide it, or bring back an older one or a deleted one.

import { MemoryLevel } from "memory-level";
import { expect, test } from "vitest";
import { openMux } from "#client";
import { parseCursor, systemRuntime } from "#core";
import { openJournalAt } from "#journal";
import { serve } from "#server";
import { memoryLocation } from "../support/memory-location.ts";
import { closing, notes, readAll } from "../support/scratch.ts";

type Image = Map<string, Uint8Array>;

/** A level store that starts as `image`, and shows what it holds. */
async function storeOf(image: Image = new Map()) {
  const db = new MemoryLevel({ valueEncoding: "view" });
  await db.batch([...image].map(([key, value]) => ({ type: "put", key, value })));
  const read = async (): Promise<Image> => {
    await db.open();
    return new Map(await db.iterator().all());
  };
  return { ...memoryLocation(db), dependable: true, read };
}

const open = async (image?: Image) => {
  const store = await storeOf(image);
  const journal = closing(await openJournalAt(store, systemRuntime));
  return { journal, image: store.read, closed: () => journal.close().then(store.read) };
};

const without = (image: Image, pattern: RegExp): Image => new Map([...image].filter(([key]) => !pattern.test(key)));

/** A journal as it was, and as it is after an append to `a` and the removal of `gone`. */
async function twoLives() {
  const first = await open();
  for (const id of ["a", "quiet"]) await (await first.journal.create({ id })).append(notes(200), { key: "k" });
  const { cursor } = await (await first.journal.create({ id: "gone" })).append(notes(1));
  const { hostId } = await first.journal.call("meta", {});
  const before = await first.closed();
  const second = await open(before);
  await (await second.journal.session("a")).append(notes(200, 201));
  await (await second.journal.session("gone")).remove();
  return { before, after: await second.closed(), gone: parseCursor(cursor), hostId };
}

const heads = async (journal) => Object.fromEntries((await journal.list()).map(({ id, lastSeq }) => [id, lastSeq]));

test("any one row, root, tombstone or receipt that is hidden, old, back or garbled changes nothing, and is mended", async () => {
  const { before, after, gone, hostId } = await twoLives();
  const twins = [...new Set([...before.keys(), ...after.keys()])].filter((key) => /^[!~]/.test(key));
  expect(twins.length).toBe(14);
  for (const key of twins) {
    for (const value of [undefined, before.get(key), Uint8Array.of(1, 2, 3, 4, 5)]) {
      const image = new Map(after);
      if (value) image.set(key, value);
      else image.delete(key);
      const { journal, closed } = await open(image);
      expect(await heads(journal), key).toEqual({ a: 400, quiet: 200 });
      expect((await journal.call("meta", {})).hostId).toBe(hostId);
      expect((await (await journal.session("quiet")).append(notes(200), { key: "k" })).seq).toBe(200);
      await expect(journal.source.page({ address: "gone", before: gone })).rejects.toThrow("was deleted");
      expect((await journal.verify()).damage).toEqual([]);
      expect(without(await closed(), /root/), key).toEqual(without(after, /root/));
    }
  }
});

test("a row that is old in both twins is brought up to its blocks, a deleted one stays deleted, and verify says so", async () => {
  const { before, after } = await twoLives();
  const { journal } = await open(new Map([...after, ...[...before].filter(([key]) => key.includes("entry/"))]));
  expect(await heads(journal)).toEqual({ a: 400, quiet: 200 });
  expect((await journal.verify()).damage).toEqual([{ address: null, message: expect.stringContaining('"a"') }]);
  expect((await (await journal.session("a")).append(notes(1))).seq).toBe(401);
});

test("the blocks of a row that is lost in both twins come back as a session", async () => {
  const { journal } = await open(without((await twoLives()).after, /entry\/a$/));
  const row = (await journal.list()).find(({ id }) => id.startsWith("recovered-"));
  expect((await readAll(journal.handle(row))).map(({ event }) => event)).toEqual(notes(400));
  expect((await journal.verify()).damage).toEqual([{ address: null, message: expect.stringContaining(row.id) }]);
});

test("a commit that is dropped from the log marks its session, even a quiet or a removed one, and no other", async () => {
  const { journal, image } = await open();
  const [quiet, busy, gone] = await Promise.all(["quiet", "busy", "gone"].map((id) => journal.create({ id })));
  await quiet.append(notes(1));
  await busy.append(notes(1));
  await gone.remove();
  await busy.append(notes(1, 2));
  const whole = await image();
  for (const [number, id] of [
    [2, "quiet"],
    [3, "busy"],
    [4, "gone"],
  ]) {
    const reopened = await open(without(whole, new RegExp(`^commit/0+${number}$`)));
    expect((await reopened.journal.verify()).damage.map(({ address }) => address)).toEqual([id]);
  }
});

test("a store of another kind or format is refused, and left as it is", async () => {
  const { after } = await twoLives();
  await expect(openMux({ location: await storeOf(after) })).rejects.toMatchObject({ code: "incompatible" });
  const foreign = await storeOf(new Map([["theirs", Uint8Array.of(1)]]));
  await expect(openJournalAt(foreign, systemRuntime)).rejects.toThrow("something other than a journal");
  expect([...(await foreign.read()).keys()]).toEqual(["theirs"]);
});

/** Copies with one rescued copy and one held prompt. */
async function copiesImage() {
  const { journal } = await open();
  await (await journal.create({ id: "a", agent: "some" })).append(notes(1200));
  const server = closing(await serve({ source: journal }));
  const store = await storeOf();
  const mux = await openMux({ location: store, peers: { vm: server.link } });
  await mux.sync();
  mux.pausePeer("vm");
  await (await mux.session("vm/a")).send("Go on.");
  await mux.removePeer("vm");
  await mux.close();
  return store.read();
}

const rescuedEvents = async (mux) => {
  const rows = await mux.list({ rescued: true });
  return Promise.all(rows.map(async (row) => (await readAll(mux.handle(row))).map(({ event }) => event)));
};

test("a rescued copy and the outbox outlive the loss of either twin", async () => {
  const image = await copiesImage();
  for (const side of [/^!/, /^~/]) {
    const mux = closing(await openMux({ location: await storeOf(without(image, side)) }));
    expect(await rescuedEvents(mux)).toEqual([notes(1200)]);
    expect([(await mux.call("outbox", {})).length, (await mux.verify()).damage]).toEqual([1, []]);
  }
});

test("entries that are lost in both twins are reported, and their blocks are rescued for good", async () => {
  const store = await storeOf(without(await copiesImage(), /entry\//));
  const mux = await openMux({ location: store });
  expect((await mux.verify()).damage).toEqual([{ address: null, message: expect.stringContaining("queued prompts") }]);
  await mux.close();
  expect(await rescuedEvents(closing(await openMux({ location: store })))).toEqual([notes(1200)]);
});

test("verify names the damaged records of a rescued copy, and deletes blocks that nothing refers to", async () => {
  const image = await copiesImage();
  const [first] = [...image.keys()].filter((key) => key.startsWith("block/"));
  const store = await storeOf(new Map([...image, [first, Uint8Array.of(0)], ["block/x/1", Uint8Array.of(0)]]));
  const mux = closing(await openMux({ location: store }));
  const [{ address }] = await mux.list({ rescued: true });
  expect((await mux.verify()).damage).toEqual([{ address, message: expect.stringMatching(/^Records \d+ to \d+/) }]);
  expect([...(await store.read()).keys()]).toEqual([...image.keys()]);
});
