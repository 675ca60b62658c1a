// Checks that stand behind other checks, so that no scenario reaches them while those hold.

import { MemoryLevel } from "memory-level";
import { expect, test, vi } from "vitest";
import { nextDigest, pageOf, parseBlock, sameCursor, sealBlocks, startOf, systemRuntime, wrapSource } from "#core";
import { openJournalAt } from "#journal";
import { KeyValue } from "#store";
import { spanOf } from "../packages/client/src/copies/copy.ts";
import { RunReader } from "../packages/client/src/copies/run-reader.ts";
import { Waste } from "../packages/client/src/copies/waste.ts";
import { holds } from "../packages/journal/src/draft.ts";
import { History } from "../packages/journal/src/history.ts";
import { Stage, said, texts, withCopy } from "./scenarios/stage.ts";
import { memoryLocation } from "./support/memory-location.ts";
import { closing } from "./support/scratch.ts";

/** One block for each of three records. */
function blocksOf(label: string) {
  const blocks = [];
  for (const [i, event] of said(label, 3).entries()) {
    blocks.push(...sealBlocks(blocks.at(-1)?.end ?? startOf("g"), [{ seq: i + 1, at: 0, event }]));
  }
  return blocks;
}

test("a digest depends on the time, the event and all that came before", () => {
  const [event, other] = said("x", 2);
  const digests = [nextDigest(1, 1, event), nextDigest(2, 1, event), nextDigest(1, 2, event), nextDigest(1, 1, other)];
  expect(new Set(digests).size).toBe(4);
});

test("cursors of two generations are never equal", () => {
  expect(sameCursor({ generation: "a", seq: 1, digest: 1 }, { generation: "b", seq: 1, digest: 1 })).toBe(false);
});

test("a block with any one bit flipped is refused", () => {
  const [{ bytes }] = blocksOf("x");
  for (let bit = 0; bit < bytes.length * 8; bit++) {
    const flipped = bytes.with(bit >> 3, bytes[bit >> 3] ^ (1 << (bit & 7)));
    expect(() => parseBlock("g", flipped)).toThrow(/checksum/);
  }
});

test("a stored value that is changed, or turns up under another key, reads as damaged", async () => {
  const db = new MemoryLevel({ valueEncoding: "view" });
  const store = await KeyValue.open(memoryLocation(db));
  await store.write([{ type: "put", key: "a", value: Uint8Array.of(1, 2, 3) }]);
  const stored = await db.get("a");
  await db.put("b", stored);
  await db.put("a", stored.with(-1, 4));
  expect(await store.get(["a", "b"])).toEqual(["damaged", "damaged"]);
});

test("blocks of two histories do not make a page", () => {
  expect(() => pageOf(startOf("g"), [blocksOf("one")[0], blocksOf("two")[1]])).toThrow(/missing/);
});

test("a copy serves nothing for a cursor of another history", async () => {
  const reader = new RunReader(blocksOf("one").map(spanOf), async (spans) => spans.map(({ block }) => block));
  const { end } = blocksOf("two")[1];
  expect([await reader.before(end, 0), await reader.after(end, true)]).toEqual([null, null]);
});

test("a journal's read stops at a missing block from either side, and then reports it", async () => {
  const [first, , last] = blocksOf("x");
  const store = {
    blocksAfter: (_, seq) => [first, last].filter(({ end }) => end.seq > seq),
    blocksThrough: (_, seq) => [last, first].filter(({ start }) => start.seq < seq),
  };
  const history = new History(store, { id: "a", generation: "g", lastSeq: 3, digest: last.end.digest }, () => {});
  expect([(await history.after(first.start)).blocks, (await history.before(last.end, 0)).blocks]).toEqual([
    [first],
    [last],
  ]);
  await expect(history.after(first.end)).rejects.toMatchObject({ code: "damaged" });
  await expect(history.before(last.start, 0)).rejects.toMatchObject({ code: "damaged" });
});

test("a link refuses an older page that does not end where it was asked to", async () => {
  const { stage, host } = await withCopy();
  const [first, second] = blocksOf("x");
  host.source = wrapSource(host.source, { page: async () => pageOf(first.start, [first]) });
  const { source } = await stage.connect(host);
  expect(await stage.run(source.page({ address: "a", before: second.end }).catch(({ message }) => message))).toMatch(
    /stray/,
  );
});

test("an older page is refused for a cursor of a history that a restore has replaced", async () => {
  const { stage, host } = await withCopy();
  const image = host.image();
  await host.append("a", said("lost", 1, 4));
  const { generation, lastSeq: seq, digest } = (await stage.run(host.journal.session("a"))).row;
  await host.restore(image);
  await host.append("a", said("other", 1, 4));
  const page = host.source.page({ address: "a", before: { generation, seq, digest } });
  expect(await stage.run(page.catch(({ code }) => code))).toBe("history_ended");
});

test("a prompt that is called queued survives a power cut at that very moment", async () => {
  const stage = new Stage();
  const host = await stage.host();
  await host.create("a", [], { agent: "any" });
  const mux = await stage.mux({ vm: host });
  await host.goDown();
  const [row] = mux.rows().getSnapshot();
  await stage.run(
    mux
      .handle(row)
      .send("hello")
      .then(() => mux.process.kill(false)),
  );
  mux.disk.powerCut();
  expect(await (await stage.mux({ vm: host }, { disk: mux.disk })).call("outbox", {})).toMatchObject([
    { state: "queued" },
  ]);
});

test("what sync has fetched survives a power cut at that very moment", async () => {
  const { stage, host, mux } = await withCopy();
  await host.goDown();
  await host.append("a", said("old", 1, 4));
  host.up = true;
  await stage.run(mux.sync().then(() => mux.process.kill(false)));
  mux.disk.powerCut();
  await host.goDown();
  expect((await stage.view(await stage.mux({ vm: host }, { disk: mux.disk }), "vm/a")).texts).toEqual(texts("old", 4));
});

test("a write that failed and yet landed is found when the store is back, so that its repeat lands once", async () => {
  const level = new MemoryLevel();
  const batch = level.batch.bind(level);
  const journal = closing(await openJournalAt(memoryLocation(level), systemRuntime));
  const session = await journal.create();
  level.batch = async (...args) => {
    level.batch = batch;
    await batch(...args);
    throw new Error("The disk gave no answer.");
  };
  await expect(session.append(said("x", 1), { key: "k" })).rejects.toMatchObject({ code: "storage" });
  await session.append(said("x", 1, 2));
  expect((await session.append(said("x", 1), { key: "k" })).seq).toBe(1);
});

test("a commit that is dropped between two others of its session marks that session damaged from there", async () => {
  const { stage, host } = await withCopy();
  await host.append("a", said("old", 1, 4));
  const dropped = [...host.image().keys()]
    .filter((key) => key.startsWith("commit/"))
    .sort()
    .at(-1);
  await host.append("a", said("old", 1, 5));
  const image = host.image();
  image.delete(dropped);
  await host.boot(image);
  expect((await stage.run(host.journal.session("a"))).row).toMatchObject({ lastSeq: 5, damagedAt: 4 });
});

test("scrubbing many sessions rewrites each, in slices that each need little room", async () => {
  const ranges = [];
  const compact = async (from, to) => void ranges.push([from, to]);
  const store = closing(await KeyValue.open({ db: new MemoryLevel(), name: "memory", compact }));
  const prefixes = Array.from({ length: 1000 }, () => `block/${systemRuntime.newId()}/`);
  await store.scrub(prefixes);
  const within = ranges.map(([from, to]) => prefixes.filter((prefix) => from <= prefix && prefix < to).length);
  expect(within.reduce((sum, count) => sum + count)).toBe(1000);
  expect(Math.max(...within)).toBeLessThan(100);
  expect(ranges.length).toBeLessThan(200);
});

test("what is read back from the log is stored anew before more is built on it, and after a failure before it is seen", async () => {
  const level = new MemoryLevel();
  const crashed = closing(await openJournalAt(memoryLocation(level), systemRuntime));
  const { row } = await crashed.create({ events: said("x", 1) });
  const db = new MemoryLevel({ valueEncoding: "view" });
  const entries = await level.iterator({ valueEncoding: "view" }).all();
  await db.batch(entries.map(([key, value]) => ({ type: "put", key, value })));
  const journal = closing(await openJournalAt(memoryLocation(db), systemRuntime));
  const blocks = () => db.keys({ gt: "block/", lt: "block0" }).all();
  expect(await blocks()).toHaveLength(0);
  await journal.handle(row).append(said("x", 1, 2));
  expect(await blocks()).toHaveLength(1);

  const batch = db.batch.bind(db);
  const failing = vi.spyOn(db, "batch").mockImplementation(async (writes, options) => {
    if (writes[0].key.startsWith("commit/")) await batch(writes, options);
    throw new Error("The sync failed.");
  });
  for (const from of [3, 4]) {
    await expect(journal.handle(row).append(said("x", 1, from))).rejects.toMatchObject({ code: "storage" });
  }
  expect((await journal.list())[0].lastSeq).toBe(2);
  failing.mockRestore();
  expect((await journal.handle(row).append(said("x", 1, 4))).seq).toBe(4);
});

test("chunks that each have a form of their own are held no longer than other events", async () => {
  const db = new MemoryLevel();
  const journal = closing(await openJournalAt(memoryLocation(db), systemRuntime, { checkpointBytes: 20_000 }));
  const session = await journal.create();
  for (let n = 0; n < 50; n++)
    await session.append([{ type: "u", id: `${n}`.repeat(300), update: { content: { text: "" } } }]);
  expect(await db.keys({ gt: "block/", lt: "block0" }).all()).not.toEqual([]);
});

test("a store that fails to reopen in passing is opened again with no write to prompt it", async () => {
  const location = memoryLocation();
  const open = vi.spyOn(location.db, "open");
  const isOvergrown = vi.fn(async () => false);
  const journal = closing(await openJournalAt({ ...location, isOvergrown }, systemRuntime, { checkpointBytes: 1 }));
  await vi.waitUntil(() => isOvergrown.mock.calls.length > 0);
  open.mockClear().mockRejectedValueOnce(new Error("Too many open files."));
  isOvergrown.mockResolvedValueOnce(true);
  const session = await journal.create({ events: said("x", 1) });
  await expect.poll(() => open.mock.calls.length).toBe(2);
  expect((await journal.snapshot(session.address)).records).toHaveLength(1);
});

test("old versions of the copies' entries are scrubbed once they come to a few megabytes, with no block released", async () => {
  const waste = new Waste();
  const scrub = vi.fn();
  for (let saves = 1; saves <= 12; saves++) {
    waste.entrySaved("peer/a", { kind: "peer" }, 2 ** 20);
    await waste.reclaim({ scrub }, undefined, []);
  }
  expect(scrub).toHaveBeenCalledTimes(2);
});

test("a lease of the same epoch is another's if its holder is, as after a restore", () => {
  const row = { lease: { epoch: 1, holder: "a" } };
  expect(["a", "b"].map((holder) => holds(row, { epoch: 1, holder }))).toEqual([true, false]);
});

test("an arrival takes no block that differs from its digest, and does not end before its last", async () => {
  const [from, to] = await Promise.all([1, 2].map(() => openJournalAt(memoryLocation(), systemRuntime).then(closing)));
  const { row } = await from.create({ id: "a", events: said("x", 1) });
  const leg = { address: "a", generation: row.generation, hostId: "there", moves: 1 };
  const start = await to.call("move.begin", leg);
  const [{ bytes }] = sealBlocks(start, [{ seq: 1, at: 1, event: { type: "other" } }], {
    ...start,
    seq: 1,
    digest: row.digest,
  });
  const cargo = { ...leg, blocks: [Buffer.from(bytes).toString("base64")], receipts: [] };
  await expect(to.call("move.receive", cargo)).rejects.toMatchObject({ code: "damaged" });
  await expect(to.call("move.arrive", { ...leg, row })).rejects.toThrow("not been received whole");
});
