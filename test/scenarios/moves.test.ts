import { expect, test } from "vitest";
import { AfterseqError, wrapSource } from "#core";
import { moveSession } from "#journal";
import { ScriptedServer, Stage, said, texts, textsOf } from "./stage.ts";

const addressesOf = (mux) =>
  mux
    .rows()
    .getSnapshot()
    .map(({ address }) => address)
    .sort();

/** Three hosts, of which the first has a chat, and a mux with a copy of it. */
async function threeHosts() {
  const stage = new Stage();
  const hosts = { one: await stage.host(), two: await stage.host(), three: await stage.host() };
  await hosts.one.create("a", said("old", 3));
  const move = async (from, to) => {
    await stage.run(moveSession({ from: from.journal, address: "a", to: to.journal }));
    await stage.settle();
  };
  return { stage, ...hosts, move, mux: await stage.mux(hosts) };
}

test("a copy that is two moves behind goes once the last host is back", async () => {
  const { stage, one, two, three, mux, move } = await threeHosts();
  for (const host of [one, three]) await host.goDown();
  await move(one, two);
  await two.goDown();
  await move(two, three);
  await two.create("a", said("other", 1));
  two.up = true;
  await stage.run(mux.sync("two"));
  one.up = true;
  await stage.run(mux.sync("one").catch(() => {}));
  await stage.settle();
  expect(addressesOf(mux)).toContain("one/a");
  three.up = true;
  await stage.run(mux.sync("three"));
  await stage.settle();
  expect(addressesOf(mux)).toEqual(["three/a", "two/a"]);
});

test.each([
  ["has no copy yet", true],
  ["has a copy of its own", false],
])("sync follows a move to an address that %s, and reports no failure", async (_, down) => {
  const { stage, one, two, mux, move } = await threeHosts();
  await one.goDown();
  if (down) await two.goDown();
  await move(one, two);
  one.up = true;
  await stage.run(mux.sync("one"));
  expect(addressesOf(mux)).toEqual(["two/a"]);
});

test("a new host that fails to judge the old copy is asked again", async () => {
  const { stage, one, two, mux, move } = await threeHosts();
  await one.goDown();
  await move(one, two);
  await stage.run(mux.sync("two"));
  const { source } = two;
  const pull = () => Promise.reject(new AfterseqError("storage", "Scripted failure."));
  two.source = wrapSource(source, { attach: () => ({ pull, close() {} }) });
  one.up = true;
  await stage.run(mux.sync("one").catch(() => {}));
  await stage.settle();
  expect(addressesOf(mux)).toEqual(["one/a", "two/a"]);
  two.source = source;
  await stage.settle(3000);
  expect(addressesOf(mux)).toEqual(["two/a"]);
});

test("a copy that two peers might take goes to the one that is left", async () => {
  const { stage, one, two, mux, move } = await threeHosts();
  mux.addPeer("twin", two.target);
  await stage.settle();
  await move(one, two);
  await stage.settle(3000);
  expect(addressesOf(mux)).toContain("one/a");
  await stage.run(mux.removePeer("twin", { purge: true }));
  await stage.settle();
  expect(addressesOf(mux)).toEqual(["two/a"]);
});

test("a copy that cannot follow its session is rescued when a new session takes its address", async () => {
  const { stage, one, two, mux, move } = await threeHosts();
  await stage.run(mux.removePeer("two"));
  await move(one, two);
  await one.create("a", said("new", 1));
  const [{ address, rescued }] = await stage.run(mux.list({ rescued: true }));
  expect(rescued).toMatchObject({ from: "one/a", reason: "moved" });
  expect(textsOf((await stage.run(mux.snapshot(address))).records)).toEqual(texts("old", 3));
  expect(textsOf((await stage.run(mux.snapshot("one/a"))).records)).toEqual(texts("new", 1));
});

test("a copy that stays behind its moved session can be read through a mirror", async () => {
  const { stage, one, two, mux, move } = await threeHosts();
  await stage.run(mux.removePeer("two"));
  await move(one, two);
  const daemon = Object.assign(new ScriptedServer(stage), { source: mux.source });
  const view = await stage.view(await stage.mux(daemon), "one/a");
  expect([view.texts, view.now.freshness]).toEqual([texts("old", 3), "stale"]);
  expect(view.now.error.message).toMatch(/follows once that host is a peer/);
});

test("a copy is not sent to and fro between two hosts that each wait for the session from the other", async () => {
  const { stage, one, two, mux } = await threeHosts();
  for (const [host, other] of [
    [one, two],
    [two, one],
  ]) {
    const { hostId } = await stage.run(other.journal.call("meta", {}));
    const pull = async () => ({ kind: "verdict", verdict: { kind: "moved", hostId } });
    host.source = wrapSource(host.source, { attach: () => ({ pull, close() {} }) });
  }
  await one.remove("a");
  expect(two.received.filter(({ kind }) => kind === "attach")).toEqual([]);
  expect(textsOf((await stage.run(mux.snapshot("one/a"))).records)).toEqual(texts("old", 3));
});
