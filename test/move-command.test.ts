import { expect, test } from "vitest";
import { openMirror } from "#client";
import { jsonLines, TestHome } from "./support/cli.ts";
import { closing, notes, readAll } from "./support/scratch.ts";
import { eventsOf } from "./support/stores.ts";

test("a tail and a view of the old address follow a session to a peer and back", async () => {
  const [home, peerHome] = [closing(new TestHome()), closing(new TestHome())];
  const [served, { link }] = await Promise.all([home.serve(), peerHome.serve()]);
  const [host, peer] = await Promise.all([home.connect(), peerHome.connect()]);
  await host.call("peer.add", { name: "vm", link });
  const session = await host.create({ id: "a" });
  await session.append(notes(2));
  const tail = home.start(["tail", "a", "-f", "--json"]);
  const tailed = () => eventsOf(jsonLines(tail.stdout));
  const view = closing(await openMirror(`${served.url}/#token=${home.daemon.ownerToken}`)).open("a");
  const shown = () => [view.getSnapshot().row?.address, eventsOf(view.getSnapshot().records)];
  await expect.poll(() => [tailed(), shown()]).toEqual([notes(2), ["a", notes(2)]]);

  expect(await home.json(["move", "a", "vm"])).toMatchObject({ address: "vm/a", generation: session.generation });
  await peer.handle(session.row).append(notes(1, 3));
  await expect.poll(() => [tailed(), shown()]).toEqual([notes(3), ["vm/a", notes(3)]]);
  // The printed link does not reach this machine's peers, and a move must not change that.
  await expect(readAll((await home.connect(served.link)).handle(session.row))).rejects.toThrow("moved to another host");

  expect(await home.ok(["move", "vm/a", "."])).toBe("vm/a is now a.\n");
  await session.append(notes(1, 4));
  await expect.poll(() => [tailed(), shown()]).toEqual([notes(4), ["a", notes(4)]]);
  await expect.poll(async () => (await host.call("list", {})).map(({ address }) => address)).toEqual(["a"]);
  expect((await home.run(["move", "none", "vm"])).code).toBe(4);
});
