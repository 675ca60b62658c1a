import { expect, test } from "vitest";
import { ScriptedServer, Stage, said, texts, withCopy } from "./stage.ts";

const stateOf = (mux) => mux.peers().getSnapshot()[0].state;

test("redials back off to 30 seconds, and stay within a second while someone is looking", async () => {
  const { stage, host, mux } = await withCopy();
  await host.goDown();
  await stage.settle(120_000);
  host.dials = 0;
  await stage.settle(120_000);
  expect(host.dials).toBeLessThanOrEqual(6);
  await stage.view(mux, "vm/a");
  host.dials = 0;
  await stage.settle(10_000);
  expect(host.dials).toBeGreaterThanOrEqual(10);
});

test("a peer that the app says is paused is not dialled until it is said to be back", async () => {
  const { stage, host, mux } = await withCopy();
  mux.pausePeer("vm");
  const view = await stage.view(mux, "vm/a");
  expect(await stage.run(mux.sync().catch(({ code }) => code))).toBe("unreachable");
  await stage.settle(60_000);
  expect([host.dials, stateOf(mux), view.now.freshness, view.texts]).toEqual([1, "paused", "stale", texts("old", 3)]);
  mux.resumePeer("vm");
  await stage.settle();
  expect(view.now.freshness).toBe("live");
});

test("a machine that its probe finds paused is not dialled, and waking it brings the link up", async () => {
  const stage = new Stage();
  const host = await stage.host();
  let running = false;
  const wake = () => stage.world.after(3000, () => (running = true));
  const mux = await stage.mux({ vm: { target: { ...host.target, probe: () => running, wake } } });
  await stage.settle(60_000);
  expect([host.dials, stateOf(mux)]).toEqual([0, "paused"]);
  const waking = mux.wakePeer("vm");
  await stage.settle(2000);
  expect(stateOf(mux)).toBe("waking");
  await stage.run(waking);
  await stage.settle();
  expect(stateOf(mux)).toBe("connected");
});

test("a quiet link is dropped, reading leaves it down, and a write dials again", async () => {
  const stage = new Stage();
  const host = await stage.host();
  await host.create("a", said("old", 1));
  const mux = await stage.mux({ vm: { target: { ...host.target, idleMs: 10_000 } } });
  await stage.settle(11_000);
  const view = await stage.view(mux, "vm/a");
  await stage.run(mux.snapshot("vm/a", { waitMs: 1000 }));
  await stage.settle(120_000);
  expect([host.dials, stateOf(mux), view.now.freshness]).toEqual([1, "idle", "stale"]);
  await stage.run(mux.handle(view.now.row).append(said("old", 1, 2)));
  await stage.settle();
  expect([view.texts, view.now.freshness]).toEqual([texts("old", 2), "live"]);
});

test("nothing is live while its journal has failed, and it is again once the disk has room", async () => {
  const { stage, host, mux } = await withCopy();
  const view = await stage.view(mux, "vm/a");
  host.disk.full = true;
  expect(
    await stage.run(
      mux
        .handle(view.now.row)
        .append(said("old", 1, 4), { key: "k" })
        .catch(({ code }) => code),
    ),
  ).toBe("storage");
  await stage.settle();
  expect(view.now).toMatchObject({ freshness: "stale", error: { code: "storage" } });
  host.disk.full = false;
  await stage.settle(2000);
  await stage.run(mux.handle(view.now.row).append(said("old", 1, 4), { key: "k" }));
  await stage.settle();
  expect([view.texts, view.now.freshness]).toEqual([texts("old", 4), "live"]);
});

test("a mirror syncs a peer through the mux behind it, and says that peers are changed there", async () => {
  const { stage, host, mux } = await withCopy();
  const mirror = await stage.mux(Object.assign(new ScriptedServer(stage), { source: mux.source }));
  await host.goDown();
  await host.append("a", said("old", 1, 4));
  await stage.settle(120_000);
  host.up = true;
  await stage.run(mirror.sync("vm"));
  expect((await stage.run(mirror.snapshot("vm/a"))).lastSeq).toBe(4);
  expect(() => mirror.pausePeer("vm")).toThrow(/mux that it mirrors/);
  expect(() => mirror.addPeer("other", host.target)).toThrow(/mux that it mirrors/);
});
