import { randomBytes } from "node:crypto";
import { MemoryLevel } from "memory-level";
import { expect, test } from "vitest";
import { connect, openMux } from "#client";
import { limits, Transcript } from "#core";
import { Network } from "../simulator/network.ts";
import { sampleChat } from "../support/sample-chat.ts";
import { ScriptedServer, Stage, said, texts, textsOf, withCopy } from "./stage.ts";

const noise = (count, bytes) =>
  Array.from({ length: count }, () => ({ type: "noise", data: randomBytes(bytes).toString("base64") }));

test("a link that swallows bytes is stale within the deadline, and then recovers in full", async () => {
  const { stage, host, mux } = await withCopy();
  const view = await stage.view(mux, "vm/a");
  host.swallow();
  host.up = false;
  await host.append("a", said("old", 1, 4));
  await stage.settle(limits.silenceMs - 700);
  expect(view.now.freshness).toBe("stale");
  host.up = true;
  await stage.settle(2000);
  expect([view.texts, view.now.freshness]).toEqual([texts("old", 4), "live"]);
});

test("a client that has slept is not live, even before any of its timers has run", async () => {
  const { stage, mux } = await withCopy();
  const view = await stage.view(mux, "vm/a");
  mux.process.skewMs += 60_000;
  expect(view.now.freshness).toBe("stale");
});

test("a slow, jittery link finishes a backlog of ten windows, and one huge event, without reconnecting", async () => {
  const stage = new Stage();
  const host = await stage.host();
  await host.create("a", [...noise(100, 100_000), ...noise(1, 2_000_000)]);
  const network = new Network(stage.world);
  // Each 32 KiB message takes up to half a second, so the huge event alone takes longer than the silence deadline.
  network.maxDelayMs = 500;
  network.queues = true;
  const target = network.target(stage.process, { process: stage.process, source: host.source });
  let dials = 0;
  const client = await stage.run(connect({ dial: () => ++dials && target.dial() }, stage.process));
  const session = await stage.run(client.session("a"));
  let count = 0;
  const pages = session.read();
  while (count < 101) count += (await stage.run(pages.next())).value.records.length;
  expect([count, dials]).toEqual([101, 1]);
});

test("a reader that stops taking pages costs a window, holds nobody up, and gets everything later", async () => {
  const stage = new Stage();
  const host = await stage.host();
  await host.create("a", noise(1, 10));
  const client = await stage.connect(host);
  const session = await stage.run(client.session("a"));
  const [stalled, keen] = [session.read({ follow: true }), session.read({ follow: true })];
  const takeTo = async (reader, seq) => {
    const seqs = [];
    while (seqs.at(-1) !== seq)
      seqs.push(...(await stage.run(reader.next())).value.records.map((record) => record.seq));
    return seqs;
  };
  await takeTo(stalled, 1);
  const { id } = host.received.find(({ kind }) => kind === "attach");
  await host.append("a", noise(100, 100_000));
  expect(await takeTo(keen, 101)).toHaveLength(101);
  await stage.settle(20_000);
  const sent = host.delivered.filter((frame) => frame.id === id).flatMap(({ blocks }) => blocks);
  expect(sent.reduce((sum, { length }) => sum + length, 0)).toBeLessThan(limits.attachWindowBytes + limits.pageBytes);
  expect(await takeTo(stalled, 101)).toEqual(Array.from({ length: 100 }, (_, i) => i + 2));
  expect(host.dials).toBe(1);
});

test("a wrong token is one final state, with no retries", async () => {
  const stage = new Stage();
  const host = Object.assign(await stage.host(), { token: "another" });
  const mux = await stage.mux({ vm: host });
  const view = await stage.view(mux, "vm/a");
  await stage.settle(120_000);
  expect([host.dials, mux.peers().getSnapshot()[0].state, view.now.error.code]).toEqual([
    1,
    "unauthorized",
    "unauthorized",
  ]);
});

test("a deleted session is one final state, with no retries", async () => {
  const { stage, host, mux } = await withCopy();
  const view = await stage.view(mux, "vm/a");
  await host.remove("a");
  host.received.length = 0;
  await stage.settle(120_000);
  expect(host.received).toEqual([]);
  expect(view.now).toMatchObject({ row: null, records: [], error: { code: "not_found" } });
});

test("listing and painting 200 chats wakes nothing and changes nothing on the host", async () => {
  const stage = new Stage();
  const host = await stage.host();
  await stage.run(
    Promise.all(
      Array.from({ length: 200 }, async (_, i) => (await host.journal.create({ id: `s${i}` })).append(said("x", 2))),
    ),
  );
  const before = host.image();
  let wakes = 0;
  const mux = await stage.mux({ vm: { target: { ...host.target, wake: () => wakes++ } } });
  for (const up of [true, false]) {
    if (!up) await host.goDown();
    const views = mux
      .rows()
      .getSnapshot()
      .map(({ address }) => mux.open(address));
    await stage.settle(2000);
    expect(views.filter((view) => view.getSnapshot().records.length === 2)).toHaveLength(200);
    for (const view of views) view.close();
  }
  expect([wakes, host.image()]).toEqual([0, before]);
});

test("live chat works while the store's open never settles, and the store is taken up if it does", async () => {
  const stage = new Stage();
  const host = await stage.host();
  await host.create("a", said("old", 3));
  const level = new MemoryLevel();
  let open;
  const store = {
    open: () => new Promise((resolve) => (open = resolve)),
    ...Object.fromEntries(["close", "getMany", "batch", "iterator"].map((name) => [name, level[name].bind(level)])),
  };
  const mux = await stage.run(openMux({ store, runtime: stage.process, peers: { vm: host.target } }));
  const view = await stage.view(mux, "vm/a");
  await host.append("a", said("old", 1, 4));
  expect([view.texts, view.now.freshness]).toEqual([texts("old", 4), "live"]);
  expect((await stage.run(mux.call("copies", {}))).error.code).toBe("storage");
  open();
  await stage.settle();
  await stage.run(mux.close());
  const offline = await stage.run(openMux({ store: level, runtime: stage.process }));
  expect(textsOf((await stage.run(offline.snapshot("vm/a"))).records)).toEqual(texts("old", 4));
});

test("live chat works while the store's writes fail, and a restart finds no hole", async () => {
  const { stage, host, mux } = await withCopy();
  const view = await stage.view(mux, "vm/a");
  mux.disk.full = true;
  await host.append("a", said("old", 1, 4));
  expect([view.texts, view.now.freshness]).toEqual([texts("old", 4), "live"]);
  expect(await stage.run(mux.sync().catch(({ code }) => code))).toBe("storage");
  mux.disk.full = false;
  await host.append("a", said("old", 1, 5));
  await stage.settle(2000);
  mux.process.kill(false);
  mux.disk.powerCut();
  await host.goDown();
  expect((await stage.view(await stage.mux({ vm: host }, { disk: mux.disk }), "vm/a")).texts).toEqual(texts("old", 5));
});

test("for every kind of event, the offline view equals the live one", async () => {
  const stage = new Stage();
  const host = await stage.host();
  await host.create("a", [], { agent: "any" });
  const mux = await stage.mux({ vm: host });
  const live = await stage.view(mux, "vm/a");
  for (const event of sampleChat) await host.append("a", [event]);
  const { records, row } = live.now;
  await stage.run(mux.close());
  await host.goDown();
  const offline = (await stage.view(await stage.mux({ vm: host }, { disk: mux.disk }), "vm/a")).now;
  expect(JSON.stringify(offline.records.map(({ event }) => event))).toBe(JSON.stringify(sampleChat));
  expect(new Transcript(offline.records).items).toEqual(new Transcript(records).items);
  expect(offline.row).toEqual({ ...row, freshness: "stale", syncedAt: expect.any(Number) });
});

test("a copy still shows an open approval that its window has moved past", async () => {
  const stage = new Stage();
  const host = await stage.host();
  const request = sampleChat.find(({ type }) => type === "request.opened");
  await host.create("a", [request, ...said("later", 5000)], { agent: "any" });
  const mux = await stage.mux({ vm: host }, { bounds: { copyBytes: 4000 } });
  await host.goDown();
  const { row, firstSeq } = await stage.run(mux.snapshot("vm/a"));
  expect(firstSeq).toBeGreaterThan(1);
  expect(row).toMatchObject({ status: "awaiting_approval", requests: [{ requestId: "r1", options: request.options }] });
});

test("a reconnect with 1,000 copies sends about the ten that changed, in two round trips", async () => {
  const stage = new Stage();
  const host = await stage.host();
  await stage.run(
    Promise.all(
      Array.from({ length: 1000 }, async (_, i) => (await host.journal.create({ id: `s${i}` })).append(said("x", 2))),
    ),
  );
  const mux = await stage.mux({ vm: host });
  await stage.run(mux.sync());
  await host.goDown();
  for (let i = 0; i < 10; i++) await host.append(`s${i * 97}`, said("x", 1, 3));
  host.received.length = host.delivered.length = 0;
  host.hold("page");
  host.up = true;
  await stage.settle(31_000);
  expect(host.received.map(({ kind }) => kind)).toEqual(["hello", "watch", ...Array(10).fill("attach")]);
  expect(JSON.parse(host.delivered.find(({ kind }) => kind === "rows").json).rows.length).toBeLessThan(80);
  await host.release();
  expect(host.received).toHaveLength(12);
  expect(
    mux
      .rows()
      .getSnapshot()
      .filter(({ freshness }) => freshness === "live"),
  ).toHaveLength(1000);
});

test("a mirror gives up records that a restore took back before any row had named them", async () => {
  const { stage, host, mux } = await withCopy();
  const daemon = Object.assign(new ScriptedServer(stage), { source: mux.source });
  const mirror = await stage.mux(daemon);
  daemon.hold("rows");
  await host.append("a", said("old", 1, 4));
  const image = host.image();
  host.hold("rows");
  await host.append("a", said("lost", 1, 5));
  await daemon.release();
  const copied = async () => textsOf((await stage.run(mirror.snapshot("vm/a"))).records);
  expect(await copied()).toContain("lost 5");
  host.hold();
  await host.restore(image);
  await stage.settle(10_000);
  expect([await copied(), mirror.rows().getSnapshot()[0].freshness]).toEqual([texts("old", 4), "live"]);
});
