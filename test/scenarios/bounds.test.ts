import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { readAll } from "../support/records.ts";
import { ScriptedServer, Stage, said, texts, textsOf, withCopy } from "./stage.ts";

/** About a kilobyte as stored. */
const kilobytes = (count) =>
  Array.from({ length: count }, () => ({ type: "noise", data: randomBytes(700).toString("base64") }));
const codeOf = (stage, work) =>
  stage.run(
    work.then(
      () => "ok",
      ({ code }) => code,
    ),
  );

async function fill(host, id, count) {
  await host.create(id);
  for (const event of kilobytes(count)) await host.append(id, [event]);
}

async function copied(stage, mux) {
  const rows = mux
    .rows()
    .getSnapshot()
    .filter(({ rescued }) => !rescued);
  const copies = await stage.run(Promise.all(rows.map(({ address }) => mux.call("copy", { address }))));
  return rows.filter((_, i) => copies[i]).map(({ address }) => address);
}

test("copies go to the most recent sessions, and an old one is not fetched again and again", async () => {
  const stage = new Stage();
  const host = await stage.host();
  for (const id of ["a", "b", "c", "d"]) await fill(host, id, 4);
  const mux = await stage.mux({ vm: host }, { bounds: { copiesBytes: 6500 } });
  expect(await copied(stage, mux)).toEqual(["vm/d", "vm/c"]);
  host.received.length = 0;
  await stage.settle(60_000);
  expect(host.received).toEqual([]);
  await host.append("a", kilobytes(1));
  expect((await copied(stage, mux))[0]).toBe("vm/a");
  expect((await stage.run(mux.call("copies", {}))).bytes).toBeLessThanOrEqual(6500);
  expect((await stage.view(mux, "vm/b")).now).toMatchObject({ freshness: "live", records: { length: 4 } });
  expect((await stage.run(mux.snapshot("vm/c", { waitMs: 1000 }))).records).toHaveLength(4);
});

test("copies whose host is in reach are evicted before older ones whose host is gone", async () => {
  const stage = new Stage();
  const [gone, here] = [await stage.host(), await stage.host()];
  await fill(gone, "a", 4);
  const mux = await stage.mux({ gone, here }, { bounds: { copiesBytes: 8000 } });
  await gone.goDown();
  for (const id of ["b", "c"]) await fill(here, id, 4);
  expect(await copied(stage, mux)).toEqual(["here/c", "gone/a"]);
  expect((await stage.run(mux.snapshot("gone/a"))).firstSeq).toBe(1);
});

test("a pinned session is kept whole, stubs included, and a pin past the budget is refused", async () => {
  const stage = new Stage();
  const host = await stage.host();
  await fill(host, "a", 8);
  await host.append("a", [{ type: "noise", data: randomBytes(4000).toString("base64") }]);
  await fill(host, "b", 12);
  const mux = await stage.mux({ vm: host }, { bounds: { copyBytes: 3000, keptBytes: 18_000 } });
  expect((await stage.run(mux.snapshot("vm/a"))).firstSeq).toBeGreaterThan(1);
  await stage.run(mux.pin("vm/a"));
  expect(await codeOf(stage, mux.pin("vm/b"))).toBe("too_large");
  await host.goDown();
  await stage.run(mux.close());
  const again = await stage.mux({ vm: host }, { disk: mux.disk, bounds: { copyBytes: 3000, keptBytes: 18_000 } });
  expect((await stage.run(again.snapshot("vm/a"))).records.map(({ event }) => event.type)).toEqual(
    Array(9).fill("noise"),
  );
  expect(
    again
      .rows()
      .getSnapshot()
      .map(({ pinned }) => pinned),
  ).toEqual([false, true]);
  await stage.run(again.unpin("vm/a"));
  expect((await stage.run(again.call("copy", { address: "vm/a" }))).bytes).toBeLessThanOrEqual(3000);
});

test("a copy with no room to be rescued stays in place, stale and reported, until room is made", async () => {
  const stage = new Stage();
  const host = await stage.host();
  await fill(host, "a", 3);
  await fill(host, "b", 3);
  const mux = await stage.mux({ vm: host }, { bounds: { keptBytes: 4000 } });
  await host.restore(new Map());
  await stage.settle(2000);
  const { halted, rescued } = await stage.run(mux.call("copies", {}));
  expect([halted.length, rescued]).toEqual([1, 1]);
  expect(await stage.run(mux.snapshot(halted[0].address))).toMatchObject({
    freshness: "stale",
    records: { length: 3 },
  });
  await stage.run(mux.dropCopy((await stage.run(mux.list({ rescued: true })))[0].address));
  await stage.settle();
  expect(
    mux
      .rows()
      .getSnapshot()
      .map(({ rescued }) => rescued),
  ).toMatchObject([{ from: halted[0].address, reason: "unknown" }]);
});

test("the same history is not rescued twice", async () => {
  const { stage, host, mux } = await withCopy();
  const image = host.image();
  for (const next of [new Map(), image, new Map()]) {
    await host.restore(next);
    await stage.run(mux.sync());
  }
  expect(await stage.run(mux.list({ rescued: true }))).toHaveLength(1);
});

test("a removed peer's copies stay as rescued unless they are purged, and can be read to the end", async () => {
  const { stage, host, mux } = await withCopy();
  await stage.run(mux.removePeer("vm"));
  const [row, ...others] = mux.rows().getSnapshot();
  expect([row.rescued.reason, others]).toEqual(["peer_removed", []]);
  expect(textsOf(await stage.run(readAll(mux.handle(row))))).toEqual(texts("old", 3));
  expect(await codeOf(stage, mux.handle(row).append(said("x", 1)))).toBe("invalid");
  mux.addPeer("again", host.target);
  await stage.run(mux.sync());
  await stage.run(mux.removePeer("again", { purge: true }));
  expect(mux.rows().getSnapshot()).toEqual([row]);
});

test("a damaged block of a copy costs a refetch of that block, and nothing else", async () => {
  const { stage, host, mux } = await withCopy();
  await host.append("a", said("old", 2, 4));
  await host.append("a", said("old", 2, 6));
  mux.disk.rot("block/");
  const view = await stage.view(mux, "vm/a");
  await stage.run(mux.sync());
  expect(view.texts).toEqual(texts("old", 7));
  await host.goDown();
  expect(textsOf((await stage.run(mux.snapshot("vm/a"))).records)).toEqual(texts("old", 7));
});

test("a copy of a session that is damaged on its host is rescued, and the row says why", async () => {
  const stage = new Stage();
  const host = await stage.host();
  await host.create("a", said("old", 1500));
  await stage.run(host.journal.close());
  await host.boot(host.image());
  const mux = await stage.mux({ vm: host });
  host.disk.rot("block/");
  expect((await stage.run(host.journal.verify())).damage).toMatchObject([{ address: "a" }]);
  await stage.settle();
  const [copy] = await stage.run(mux.list({ rescued: true }));
  expect([copy.rescued.reason, copy.lastSeq]).toEqual(["damaged", 1500]);
  expect((await stage.run(mux.list()))[0]).toMatchObject({ freshness: "stale", error: { code: "damaged" } });
  expect(await codeOf(stage, (await stage.run(host.journal.session("a"))).append(said("more", 1)))).toBe("damaged");
});

test("a browser whose bound is under its daemon's stale copies does not fetch them again and again", async () => {
  const stage = new Stage();
  const host = await stage.host();
  for (const id of ["a", "b", "c"]) await fill(host, id, 4);
  const daemon = Object.assign(new ScriptedServer(stage), { source: (await stage.mux({ vm: host })).source });
  await host.goDown();
  await stage.mux(daemon, { bounds: { copiesBytes: 6500 } });
  expect(daemon.received.filter(({ kind }) => kind === "attach").length).toBeLessThan(10);
});
