import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { Transcript } from "#core";
import { readAll } from "../support/records.ts";
import { sampleChat } from "../support/sample-chat.ts";
import { ScriptedServer, Stage, said, texts, textsOf, withCopy } from "./stage.ts";

const whole = async (stage, mux, address) => (await stage.run(mux.snapshot(address, { records: 100_000 }))).records;
const rescued = (stage, mux) => stage.run(mux.list({ rescued: true }));
/** Text that does not compress, so that a few thousand records fill several pages. */
const bulky = (label, count, from = 1) =>
  said(label, count, from).map((event) => ({
    ...event,
    noise: createHash("sha512").update(event.text).digest("base64"),
  }));

test("events appended while the first page is on its way each show once, also after a restart", async () => {
  const stage = new Stage();
  const host = await stage.host();
  await host.create("a", said("old", 3));
  host.hold("page");
  const mux = await stage.mux({ vm: host });
  const view = await stage.view(mux, "vm/a");
  await host.append("a", said("old", 2, 4));
  await host.release();
  expect(view.texts).toEqual(texts("old", 5));
  await stage.run(mux.close());
  expect((await stage.view(await stage.mux({ vm: host }, { disk: mux.disk }), "vm/a")).texts).toEqual(texts("old", 5));
});

test("the last event arrives unaided after the link was cut just before it", async () => {
  const { stage, host, mux } = await withCopy();
  host.hold("page", "rows");
  await host.append("a", said("old", 1, 4));
  host.hold();
  await host.cut();
  expect(textsOf(await whole(stage, mux, "vm/a"))).toEqual(texts("old", 4));
});

test("a view is not live while its last page is held back", async () => {
  const { stage, host, mux } = await withCopy();
  await host.goDown();
  await host.append("a", said("old", 1, 4));
  const view = await stage.view(mux, "vm/a");
  host.hold("page");
  host.up = true;
  await stage.settle(10_000);
  expect(view.frames.map(({ freshness }) => freshness)).not.toContain("live");
  expect(view.now.freshness).toBe("syncing");
  await host.release();
  expect(view.now.freshness).toBe("live");
});

test("a live view stops being live once it has been behind its row for a heartbeat", async () => {
  const { stage, host, mux } = await withCopy();
  const view = await stage.view(mux, "vm/a");
  host.hold("page");
  await host.append("a", said("old", 1, 4));
  expect(view.now.freshness).toBe("live");
  await stage.settle(2000);
  expect(view.now.freshness).toBe("syncing");
});

test("a session is not declared missing before its host has given its list", async () => {
  const stage = new Stage();
  const host = await stage.host();
  host.hold("rows");
  const view = await stage.view(await stage.mux({ vm: host }), "vm/nothing");
  expect(view.now).toMatchObject({ row: null, loading: true, error: null });
  await host.release();
  expect(view.now).toMatchObject({ row: null, loading: false, error: { code: "not_found" } });
});

test("storing at any seq, restarting and taking the rest gives the transcript of the whole", async () => {
  for (let k = 0; k <= sampleChat.length; k++) {
    const stage = new Stage();
    const host = await stage.host();
    const session = await host.create("a", sampleChat.slice(0, k));
    const first = await stage.mux({ vm: host });
    await stage.run(first.close());
    await host.append("a", sampleChat.slice(k));
    host.delivered.length = 0;
    const { records } = (await stage.view(await stage.mux({ vm: host }, { disk: first.disk }), "vm/a")).now;
    expect(records.map(({ event }) => event)).toEqual(sampleChat);
    expect(new Transcript(records).items).toEqual(new Transcript(await stage.run(readAll(session))).items);
    expect(host.delivered.filter(({ kind, start }) => kind === "page" && start.seq < k)).toEqual([]);
    // A window that starts here still draws everything that begins in it.
    const drawn = new Transcript(records.slice(k)).items.map(({ seq }) => seq);
    for (const { seq } of new Transcript(records).items) if (seq > k) expect(drawn).toContain(seq);
  }
});

test("order holds when the host's clock steps back eleven hours", async () => {
  const { stage, host, mux } = await withCopy();
  const view = await stage.view(mux, "vm/a");
  stage.process.skewMs -= 11 * 3_600_000;
  await host.append("a", said("old", 600, 4));
  await stage.settle(3000);
  const records = await whole(stage, mux, "vm/a");
  expect(textsOf(records)).toEqual(texts("old", 603));
  expect(records[2].at - records[3].at).toBeGreaterThan(10 * 3_600_000);
  expect([view.now.freshness, view.now.syncedAt <= mux.process.now()]).toEqual(["live", true]);
});

test("a session that was empty when it was joined is fenced like any other", async () => {
  const stage = new Stage();
  const host = await stage.host();
  await host.create("a");
  const mux = await stage.mux({ vm: host });
  const view = await stage.view(mux, "vm/a");
  const session = await stage.run(mux.session("vm/a"));
  await host.goDown();
  await host.recreate("a", said("new", 4));
  host.up = true;
  await stage.settle(2000);
  expect([view.texts, await rescued(stage, mux)]).toEqual([texts("new", 4), []]);
  expect(await stage.run(readAll(session).catch(({ code }) => code))).toBe("history_ended");
  expect(await stage.run(session.append(said("stale", 1)).catch(({ code }) => code))).toBe("history_ended");
});

test("a client killed at any moment of a change of generation has a wholly old or wholly new copy", async () => {
  const outcomes = new Set();
  for (let delayMs = 0; delayMs < 700; delayMs += 35) {
    const { stage, host, mux } = await withCopy();
    host.hold("rows");
    await host.recreate("a", said("new", 5));
    host.hold();
    stage.world.after(delayMs, () => mux.process.kill(false));
    await host.release();
    mux.disk.powerCut();
    await host.goDown();
    const again = await stage.mux({ vm: host }, { disk: mux.disk });
    for (const { address } of again.rows().getSnapshot())
      outcomes.add(textsOf(await whole(stage, again, address)).join());
  }
  outcomes.delete("");
  expect([...outcomes]).toEqual([texts("old", 3).join(), texts("new", 5).join()]);
});

const restores = [10, 20, 30].flatMap((seq) => [true, false].map((restarts) => ({ seq, restarts })));

test.each(restores)(
  "a host restored to 10 that writes on to $seq is caught (restart: $restarts)",
  async ({ seq, restarts }) => {
    const stage = new Stage();
    const host = await stage.host();
    await host.create("a", said("shared", 10));
    const image = host.image();
    await host.append("a", said("lost", 10, 11));
    const mux = await stage.mux({ vm: host });
    const view = await stage.view(mux, "vm/a");
    // A memory image goes on with its sockets still open and nobody at the other end.
    if (restarts) await host.goDown();
    else host.swallow();
    await host.boot(image);
    await host.append("a", said("other", seq - 10, 11));
    host.up = true;
    await stage.settle(10_000);
    expect([view.texts, view.now.freshness]).toEqual([
      [...texts("shared", 10), ...texts("other", seq - 10, 11)],
      "live",
    ]);
    expect(view.story.join()).not.toMatch(/lost\+other/);
    const [copy, ...others] = await rescued(stage, mux);
    expect([copy.rescued.reason, copy.messageCount, others]).toEqual(["diverged", 20, []]);
    expect(textsOf(await whole(stage, mux, copy.address))).toEqual([...texts("shared", 10), ...texts("lost", 10, 11)]);
  },
);

test.each([15, 20])(
  "a row that goes back to %d on an open link is put to the host, and the copy is rescued",
  async (seq) => {
    const stage = new Stage();
    const [host, behind] = [await stage.host(), await stage.host()];
    await host.create("a", said("shared", 10));
    await behind.boot(host.image());
    await host.append("a", said("lost", 10, 11));
    await behind.append("a", said("other", seq - 10, 11));
    const mux = await stage.mux({ vm: host });
    const view = await stage.view(mux, "vm/a");
    host.source = behind.source;
    await stage.run(mux.sync());
    expect([view.story, view.now.freshness]).toEqual([["shared+lost", "", "shared+other"], "live"]);
    expect(await rescued(stage, mux)).toHaveLength(1);
  },
);

test("two clones of one machine do not pollute each other", async () => {
  const stage = new Stage();
  const [one, two] = [await stage.host(), await stage.host()];
  await one.create("a", said("shared", 2));
  await two.boot(one.image());
  const mux = await stage.mux({ one, two });
  await one.append("a", said("one", 2, 3));
  await two.append("a", said("two", 2, 3));
  for (const name of ["one", "two"]) {
    expect(textsOf(await whole(stage, mux, `${name}/a`))).toEqual([...texts("shared", 2), ...texts(name, 2, 3)]);
  }
  expect(await rescued(stage, mux)).toEqual([]);
});

test("a small chat opens with a page or two sent, beside one of 500,000 events", async () => {
  const stage = new Stage();
  const host = await stage.host();
  await host.create("small", said("small", 10));
  await host.create("big");
  for (let i = 0; i < 10; i++) await host.append("big", said("big", 50_000, i * 50_000 + 1));
  host.hold(({ start }) => start?.seq > 0 && host.delivered.some((frame) => frame.start?.seq > 0));
  const mux = await stage.mux({ vm: host });
  const [small, big] = [await stage.view(mux, "vm/small"), await stage.view(mux, "vm/big")];
  expect([small.texts, small.now.freshness]).toEqual([texts("small", 10), "live"]);
  expect(big.texts.at(-1)).toBe("big 500000");
  expect(big.texts.length).toBeLessThan(1100);
});

test("a view that is far behind jumps to the newest page without emptying, and the copy is filled back to one run", async () => {
  const { stage, host, mux } = await withCopy();
  const view = await stage.view(mux, "vm/a");
  await host.goDown();
  await host.append("a", bulky("old", 12_000, 4));
  host.delivered.length = 0;
  host.up = true;
  await stage.run(mux.sync());
  const starts = host.delivered.flatMap(({ start }) => start?.seq ?? []);
  expect([starts[0] > 8000, Math.min(...starts)]).toEqual([true, 3]);
  expect([view.story, view.texts.at(-1)]).toEqual([["old"], "old 12003"]);
  expect(textsOf(await whole(stage, mux, "vm/a"))).toEqual(texts("old", 12_003));
});

async function twoHops(options?) {
  const { stage, host, mux } = await withCopy(options);
  const daemon = Object.assign(new ScriptedServer(stage), { source: mux.source });
  return { stage, host, mux, daemon, browser: await stage.mux(daemon) };
}

test("a browser that is ahead of its daemon's copy does not go back, and rescues nothing", async () => {
  const { stage, host, mux, daemon, browser } = await twoHops();
  const view = await stage.view(browser, "vm/a");
  mux.disk.full = true;
  await host.append("a", said("old", 2, 4));
  await host.goDown();
  mux.process.kill(false);
  mux.disk.powerCut();
  mux.disk.full = false;
  daemon.source = (await stage.mux({ vm: host }, { disk: mux.disk })).source;
  await daemon.cut();
  await stage.settle(5000);
  expect([view.story, view.texts, view.now.freshness]).toEqual([["old"], texts("old", 5), "stale"]);
  expect(await rescued(stage, browser)).toEqual([]);
});

test("a browser keeps a chat that its daemon has evicted", async () => {
  const { stage, host, mux, browser } = await twoHops();
  await host.goDown();
  await stage.run(mux.dropCopy("vm/a"));
  const view = await stage.view(browser, "vm/a");
  expect([view.texts, view.now.freshness, await rescued(stage, browser)]).toEqual([texts("old", 3), "stale", []]);
});

test("a browser with no copy gets its daemon's while the host is gone", async () => {
  const { stage, host, daemon } = await twoHops();
  await host.goDown();
  const view = await stage.view(await stage.mux(daemon), "vm/a");
  expect([view.texts, view.now.freshness]).toEqual([texts("old", 3), "stale"]);
});

test("a chat that was deleted while the tab was closed goes from the browser too", async () => {
  const { stage, host, daemon, browser } = await twoHops();
  await stage.run(browser.close());
  await host.remove("a");
  const again = await stage.mux(daemon, { disk: browser.disk });
  expect(again.rows().getSnapshot()).toEqual([]);
  expect([...again.disk.durable.keys()].filter((key) => key.startsWith("block/"))).toEqual([]);
});

test.each(["recreated", "restored"])("a saved cursor gives an error after its session was %s", async (how) => {
  const { stage, host } = await withCopy();
  const image = host.image();
  await host.append("a", said("old", 1, 4));
  const client = await stage.connect(host);
  const { cursor } = (await stage.run(client.session("a"))).row;
  if (how === "restored") await host.restore(image);
  else await host.recreate("a", said("new", 3));
  await host.append("a", said("new", 3, 4));
  const reading = client.session("a").then((session) => readAll(session, { after: cursor }));
  expect(await stage.run(reading.catch(({ code }) => code))).toBe("history_ended");
});

test("a browser that comes back is not told of a change that was outdated while it was away", async () => {
  const { stage, host, mux, daemon, browser } = await twoHops();
  const seen = [];
  const unwatch = mux.watch(() => {});
  await stage.run(browser.close());
  await stage.settle();
  // Reading the rows takes in a change that the last watcher leaves before hearing of.
  mux.pausePeer("vm");
  mux.rows().getSnapshot();
  unwatch();
  mux.resumePeer("vm");
  await host.append("a", said("old", 1, 4));
  const again = await stage.mux(daemon);
  again.watch(({ rows }) => seen.push(...rows.filter(({ id }) => id === "a")));
  await host.create("b");
  expect(seen.at(-1)).toMatchObject({ lastSeq: 4, freshness: "live" });
});
