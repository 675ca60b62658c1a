import { expect, test } from "vitest";
import { wrapSource } from "#core";
import { Stage, said, texts, textsOf, withCopy } from "./stage.ts";

/** Long enough for any retry. */
const aWhile = 40_000;

test("a reply that describes the session before it was recreated is dropped, and the present one is attached", async () => {
  const { stage, host, mux } = await withCopy();
  host.hold("page");
  await host.append("a", said("late", 1, 4));
  const view = await stage.view(mux, "vm/a");
  const late = host.take();
  host.hold();
  await host.recreate("a", said("new", 2));
  await host.give(late);
  expect(view.story).toEqual(["old", "", "new"]);
  expect(view.now.freshness).toBe("live");
});

test("a reply of the old generation is dropped even while the new one has not arrived", async () => {
  const { stage, host, mux } = await withCopy();
  host.hold("page", "verdict");
  await host.append("a", said("late", 1, 4));
  const view = await stage.view(mux, "vm/a");
  const late = host.take();
  await host.recreate("a", said("new", 2));
  await host.give(late);
  expect(view.story).toEqual(["old", ""]);
  expect(view.now.freshness).toBe("syncing");
  await host.release();
  expect(view.story).toEqual(["old", "", "new"]);
});

test("the copy stays on screen when a reconnect overtakes an attach that then fails", async () => {
  const { stage, host, mux } = await withCopy();
  host.hold("page");
  const view = await stage.view(mux, "vm/a");
  await host.cut();
  await host.failAttach();
  expect(view.story).toEqual(["old"]);
  await host.release();
  await stage.settle(aWhile);
  expect([view.story, view.now.freshness]).toEqual([["old"], "live"]);
});

/** Two hosts that both have the chat, and a script that makes the first say that it has moved to the second. */
async function beforeMove() {
  const stage = new Stage();
  const [from, to] = [await stage.host(), await stage.host()];
  await from.create("a", said("old", 3));
  const { hostId } = await stage.run(to.journal.call("meta", {}));
  await to.boot(from.image());
  const arrived = to.source;
  const meta = (name, input) =>
    name === "meta" ? Promise.resolve({ hostId, error: null }) : arrived.call(name, input);
  const empty = await stage.host();
  to.source = wrapSource(empty.source, { call: meta });
  const mux = await stage.mux({ from, to });
  const move = async () => {
    to.source = wrapSource(arrived, { call: meta });
    await to.cut();
    const verdict = { kind: "verdict", verdict: { kind: "moved", hostId, moves: 1 } };
    from.source = wrapSource(from.source, { attach: () => ({ pull: async () => verdict, close() {} }) });
    await from.remove("a");
  };
  return { stage, from, to, mux, move };
}

test("a session that moves to a host that is down shows its copy, stale, with the failure", async () => {
  const { stage, from, to, mux, move } = await beforeMove();
  const view = await stage.view(mux, "from/a");
  await to.goDown();
  from.hold(({ verdict }) => verdict?.kind === "deleted");
  await move();
  expect(view.now).toMatchObject({ freshness: "stale", row: { address: "to/a" }, error: { code: "unreachable" } });
  to.up = true;
  await to.append("a", said("old", 1, 4));
  await stage.settle(aWhile);
  expect([view.story, view.texts, view.now.freshness]).toEqual([["old"], texts("old", 4), "live"]);
  expect(to.received.find(({ kind }) => kind === "attach").request.cursor.seq).toBe(3);
  expect(
    mux
      .rows()
      .getSnapshot()
      .map(({ address }) => address),
  ).toEqual(["to/a"]);
});

test("a reply from the host that a session has left is dropped, and the new host is attached", async () => {
  const { stage, from, to, mux, move } = await beforeMove();
  const view = await stage.view(mux, "from/a");
  from.hold(({ kind, verdict }) => kind === "page" || verdict?.kind === "deleted");
  await from.append("a", said("late", 1, 4));
  await move();
  await from.release();
  await to.append("a", said("old", 2, 4));
  expect([view.story, view.texts, view.now.freshness]).toEqual([["old"], texts("old", 5), "live"]);
});

test("a session that moves to a host that is no peer keeps its copy, stale, and says why", async () => {
  const { stage, from, mux, move } = await beforeMove();
  await stage.run(mux.removePeer("to"));
  const view = await stage.view(mux, "from/a");
  from.hold(({ verdict }) => verdict?.kind === "deleted");
  await move();
  expect([view.texts, view.now.freshness]).toEqual([texts("old", 3), "stale"]);
  expect(view.now.error.message).toMatch(/moved/);
});

test("the old copy leaves the screen before the records of a recreated session come", async () => {
  const { stage, host, mux } = await withCopy();
  const view = await stage.view(mux, "vm/a");
  await host.goDown();
  await host.recreate("a", said("new", 2));
  host.hold("page", "verdict");
  host.up = true;
  await stage.settle(2000);
  expect(view.story).toEqual(["old", ""]);
  expect((await stage.run(mux.snapshot("vm/a"))).records).toEqual([]);
  await host.release();
  expect(view.story).toEqual(["old", "", "new"]);
});

test("a late live record of a failed attach is not put on top of the copy", async () => {
  const { stage, host, mux } = await withCopy();
  const view = await stage.view(mux, "vm/a");
  host.hold("page");
  await host.append("a", said("old", 1, 4));
  host.take();
  await host.append("a", said("old", 1, 5));
  const late = host.take();
  await host.failAttach();
  await host.give(late);
  expect([view.texts, view.now.freshness]).toEqual([texts("old", 3), "stale"]);
  await host.release();
  await stage.settle(aWhile);
  expect(view.texts).toEqual(texts("old", 5));
});

test("a middle generation never shows once the last is known", async () => {
  const { stage, host, mux } = await withCopy();
  const view = await stage.view(mux, "vm/a");
  host.hold("page");
  await host.recreate("a", said("middle", 2));
  const middle = host.take();
  expect(middle).not.toEqual([]);
  await host.recreate("a", said("last", 1));
  await host.give(middle);
  await host.release();
  expect(view.story).toEqual(["old", "", "last"]);
});

test.each([0, -60_000])("a new generation is told apart though its creation time differs by %d ms", async (shiftMs) => {
  const { stage, host, mux } = await withCopy();
  const view = await stage.view(mux, "vm/a");
  const { createdAt } = view.now.row;
  await host.goDown();
  await host.recreate("a", said("new", 3), { createdAt: createdAt + shiftMs });
  host.up = true;
  await stage.settle(2000);
  expect(view.story).toEqual(["old", "", "new"]);
});

test("the answer to a recovery attach that a reconnect has overtaken changes nothing", async () => {
  const { stage, host, mux } = await withCopy();
  const view = await stage.view(mux, "vm/a");
  host.hold("page");
  await host.append("a", said("old", 1, 4));
  await host.failAttach();
  const recovery = host.take();
  host.hold();
  await host.cut();
  await host.append("a", said("old", 1, 5));
  const before = view.now;
  await host.give(recovery);
  expect(view.now).toBe(before);
  expect([view.texts, before.freshness]).toEqual([texts("old", 5), "live"]);
});

test("when the row names another generation and then the first again, none of the other's records stay", async () => {
  const { stage, host, mux } = await withCopy();
  const view = await stage.view(mux, "vm/a");
  const image = host.image();
  await host.recreate("a", said("other", 5));
  await host.restore(image);
  await stage.settle(2000);
  expect(view.story).toEqual(["old", "", "other", "", "old"]);
  expect(textsOf((await stage.run(mux.snapshot("vm/a"))).records)).toEqual(texts("old", 3));
});

test("when the link fails before any attach is sent, the copy shows stale and no attach is left waiting", async () => {
  const { stage, host, mux } = await withCopy();
  await host.goDown();
  const view = await stage.view(mux, "vm/a");
  expect(view.now).toMatchObject({ freshness: "stale", loading: false, error: { code: "unreachable" } });
  expect(view.texts).toEqual(texts("old", 3));
  view.close();
  host.received.length = 0;
  host.up = true;
  await stage.settle(aWhile);
  expect(host.received.map(({ kind }) => kind)).toEqual(["hello", "watch"]);
});

test("a copy that ends in a stub joins the next page, and the event is fetched on demand", async () => {
  const { stage, host, mux } = await withCopy({ bounds: { copyBytes: 2000 } });
  const big = { type: "note", text: `old ${Array.from({ length: 2000 }, (_, i) => (i * 7919) % 10_007).join()}` };
  await host.append("a", [big]);
  const view = await stage.view(mux, "vm/a");
  await host.append("a", said("old", 1, 5));
  expect(view.now.records.map(({ event }) => event.type)).toEqual(["note", "note", "note", "afterseq.stub", "note"]);
  await stage.run(view.loadStub(4));
  expect(view.now.records[3].event).toEqual(big);
});

test("live records that an attach had delivered go with the generation that they were of", async () => {
  const { stage, host, mux } = await withCopy();
  const view = await stage.view(mux, "vm/a");
  await host.append("a", said("old", 2, 4));
  await host.recreate("a", said("new", 7));
  expect([view.story, view.texts]).toEqual([["old", "", "new"], texts("new", 7)]);
  expect(await stage.run(mux.list({ rescued: true }))).toEqual([]);
});

test("older pages that were being read when the session was recreated are dropped", async () => {
  const stage = new Stage();
  const host = await stage.host();
  await host.create("a", said("old", 5000));
  const view = await stage.view(await stage.mux({ vm: host }, { bounds: { copyBytes: 4000 } }), "vm/a");
  host.hold("page");
  for (let i = 0; i < 10 && host.held.length === 0; i++) await Promise.race([view.loadOlder(), stage.settle()]);
  const older = host.take();
  expect(older).not.toEqual([]);
  host.hold();
  await host.recreate("a", said("new", 5000));
  await host.give(older);
  await stage.run(view.loadOlder());
  expect(view.story).toEqual(["old", "", "new"]);
  expect(view.texts.length).toBeGreaterThanOrEqual(1000);
});

test("records that come before any row never join a later generation", async () => {
  const stage = new Stage();
  const host = await stage.host();
  await host.create("a", said("unproven", 3));
  const [first, second] = [await stage.run(host.journal.session("a")), await stage.host()];
  const page = await stage.run(first.pages().next());
  await second.create("a", said("new", 5));
  // This host answers every attach with the other one's records, until it is mended.
  const mended = second.source;
  second.source = wrapSource(mended, {
    attach: () => ({ pull: async () => ({ kind: "page", page: page.value, caughtUp: true }), close() {} }),
  });
  const view = await stage.view(await stage.mux({ vm: second }), "vm/a");
  expect([view.story, view.now.freshness]).toEqual([[], "stale"]);
  second.source = mended;
  await stage.settle(aWhile);
  expect(view.story).toEqual(["new"]);
});

test("a page that starts at the copy's seq with another digest is refused", async () => {
  const { stage, host, mux } = await withCopy();
  const image = host.image();
  await host.append("a", said("old", 1, 4));
  const twin = await stage.host();
  await twin.boot(image);
  await twin.append("a", said("twin", 1, 4));
  await twin.append("a", said("twin", 1, 5));
  const { value: page } = await stage.run((await stage.run(twin.journal.session("a"))).pages({ afterSeq: 4 }).next());
  host.source = wrapSource(host.source, {
    attach: () => ({ pull: async () => ({ kind: "page", page, caughtUp: true }), close() {} }),
  });
  const view = await stage.view(mux, "vm/a");
  expect([view.story, view.now.freshness]).toEqual([["old"], "stale"]);
  const session = await stage.run(mux.session("vm/a"));
  const reading = session
    .read({ afterSeq: 4 })
    .next()
    .catch((error) => error.code);
  expect(await stage.run(reading)).toBe("damaged");
});

test("after a refused attach, the cursor is the newest record that was kept", async () => {
  const { stage, host, mux } = await withCopy();
  const view = await stage.view(mux, "vm/a");
  await host.append("a", said("old", 1, 4));
  host.hold("page");
  await host.append("a", said("old", 2, 5));
  await host.failAttach();
  expect(host.received.findLast(({ kind }) => kind === "attach").request.cursor.seq).toBe(4);
  await host.release();
  expect(view.texts).toEqual(texts("old", 6));
});

test("a chat with no copy is read unasked after the attach at its host's return fails", async () => {
  const stage = new Stage();
  const host = await stage.host();
  await host.create("a", said("old", 3));
  host.up = false;
  const view = await stage.view(await stage.mux({ vm: host }), "vm/a");
  host.hold("page");
  host.up = true;
  await stage.settle(2000);
  host.take();
  host.hold();
  await host.failAttach();
  expect([view.texts, view.now.freshness]).toEqual([texts("old", 3), "live"]);
});

test("nothing stays of a generation whose attach failed after the row had named another", async () => {
  const { stage, host, mux } = await withCopy();
  const view = await stage.view(mux, "vm/a");
  host.hold("page", "verdict");
  await host.recreate("a", said("new", 2));
  await host.failAttach();
  expect(view.story).toEqual(["old", ""]);
  await host.release();
  await stage.settle(aWhile);
  expect(view.story).toEqual(["old", "", "new"]);
});

test("a hidden copy can still be read, under its own title, if its host vanishes before the verdict", async () => {
  const stage = new Stage();
  const host = await stage.host();
  await host.create("a", said("old", 3), { title: "Old" });
  const first = await stage.mux({ vm: host });
  host.hold("verdict");
  await host.recreate("a", said("new", 2), { title: "New" });
  await host.goDown();
  await stage.run(first.close());
  const mux = await stage.mux({ vm: host }, { disk: first.disk });
  const [aside] = await stage.run(mux.list({ rescued: true }));
  expect(aside).toMatchObject({ title: "Old", rescued: { reason: "unconfirmed" } });
  expect(textsOf((await stage.run(mux.snapshot(aside.address))).records)).toEqual(texts("old", 3));
  host.hold();
  host.up = true;
  await stage.run(mux.sync());
  expect(await stage.run(mux.list({ rescued: true }))).toEqual([]);
});

test("the late reply for a chat that was left does not disturb the next one's attach", async () => {
  const { stage, host, mux } = await withCopy();
  await host.create("b", said("other", 2));
  host.hold("page");
  await host.append("a", said("old", 1, 4));
  (await stage.view(mux, "vm/a")).close();
  const late = host.take();
  await host.append("b", said("other", 1, 3));
  const view = await stage.view(mux, "vm/b");
  await host.give(late);
  await host.release();
  expect([view.story, view.texts, view.now.freshness]).toEqual([["other"], texts("other", 3), "live"]);
});

test("a chat that was fetched ahead while its row named another generation is not kept", async () => {
  const stage = new Stage();
  const host = await stage.host();
  await host.create("a", said("old", 3));
  host.hold("page");
  const mux = await stage.mux({ vm: host });
  const ahead = host.take();
  await host.recreate("a", said("new", 2));
  await host.give(ahead);
  expect(await stage.run(mux.call("copy", { address: "vm/a" }))).toBe(null);
  await host.release();
  expect(textsOf((await stage.run(mux.snapshot("vm/a"))).records)).toEqual(texts("new", 2));
});

test("a copy whose two hosts each say that it moved to the other is rescued, and not sent to and fro", async () => {
  const stage = new Stage();
  const hosts = [await stage.host(), await stage.host()];
  await hosts[0].create("a", said("old", 3));
  const mux = await stage.mux({ one: hosts[0], two: hosts[1] });
  const ids = await stage.run(Promise.all(hosts.map(({ journal }) => journal.call("meta", {}))));
  hosts.forEach((host, i) => {
    const verdict = { kind: "verdict", verdict: { kind: "moved", hostId: ids[1 - i].hostId, moves: i + 1 } };
    host.source = wrapSource(host.source, { attach: () => ({ pull: async () => verdict, close() {} }) });
  });
  await hosts[0].remove("a");
  expect(mux.rows().getSnapshot()).toMatchObject([{ lastSeq: 3, rescued: { reason: "moved" } }]);
  expect(hosts[1].received.filter(({ kind }) => kind === "attach")).toHaveLength(1);
});

test("a view that follows a move to a host with other records shows those, and its old copy is rescued", async () => {
  const { stage, from, to, mux, move } = await beforeMove();
  const view = await stage.view(mux, "from/a");
  await from.append("a", said("lost", 1, 4));
  await to.append("a", said("other", 1, 4));
  from.hold(({ verdict }) => verdict?.kind === "deleted");
  await move();
  expect([view.texts, view.now.freshness]).toEqual([[...texts("old", 3), "other 4"], "live"]);
  expect(await stage.run(mux.list({ rescued: true }))).toMatchObject([{ lastSeq: 4, rescued: { from: "from/a" } }]);
});
