import { join } from "node:path";
import { openMux } from "../../../dist/client.js";
import { scriptedCommand } from "../../../test/support/scripted-agent.ts";
import { length } from "./counting.ts";
import { chosen, type Rig } from "./rig.ts";

export async function libraryPeer({ time, closing, laptop, link, sessions }: Rig) {
  if (!chosen.test("library: sync a peer")) return;
  const mux = closing(await openMux({ path: join(laptop.root, "copies"), peers: { vm: link } }));
  await time("library: sync a peer, at first", async () => void (await mux.sync()), undefined, { once: true });
  await time("library: sync a peer", async () => mux.sync().then(() => length(mux.list())), sessions);
  await mux.close();
}

/** On a laptop that has the filled home as its peer. */
export async function commandPeer(rig: Rig) {
  if (!chosen.test("command: sync vm")) return;
  const { command, indexed, serve, home, laptop, link, lastStep, sessions } = rig;
  const [at, once] = [{ at: laptop }, { at: laptop, once: true }];
  await serve(laptop);
  await command("peer add vm", /Added vm: connected/, { ...once, more: () => [link] });
  await command("sync vm --json", /./, once);
  await command("sync vm", /^/, at);
  await indexed(laptop);
  await command("peer ls", new RegExp(`vm +connected +${sessions} `), at);
  await laptop.ok(["peer", "add", "vm", "--wake", "true"]);
  await command("peer wake vm --json", /"state":"connected"/, at);
  await command("show vm/long", lastStep, at);
  await command("fork vm/chat-8 --json", /"forkedFrom":"vm\/chat-8"/, at);
  await command("move vm/long .", /now long/, once);
  await command("move long vm", /now vm/, once);
  await command("pin vm/long", /Pinned/, once);
  await indexed(laptop);
  await command("unpin vm/long", /Unpinned/, once);
  await command("rm vm/chat-7 --copy", /Dropped the copy/, once);
  await outbox(rig);
  await command("peer rm vm", /Removed vm/, once);
  await launcher(rig);
  rig.worker = 0;
  await command("stop", /Stopped the daemon/, once);
  rig.worker = home.daemon.pid;
}

/** Its new machine is the filled home, which is up already, so that only afterseq's part is timed. */
async function launcher({ command, laptop, link }: Rig) {
  const once = { at: laptop, once: true };
  await command("launcher add cloud -- echo", /Added cloud/, { ...once, more: () => [link] });
  await command("launcher ls", /cloud/, { at: laptop });
  await laptop.ok(["new", "local"]);
  await command("fork local --launch cloud --agent bot --json", /"address":"cloud-\w+\//, once);
  await command("launcher rm cloud", /Removed cloud/, once);
}

/** A prompt for a peer whose daemon is down. */
async function outbox(rig: Rig) {
  const { command, home, laptop } = rig;
  const at = { at: laptop };
  await home.ok(["agent", "add", "bot", "--", ...scriptedCommand]);
  await laptop.ok(["new", "vm/away", "--agent", "bot"]);
  await laptop.ok(["sync", "vm"]);
  await home.kill("SIGTERM");
  await command("send vm/away hello --json", /"state":"queued"/, { ...at, once: true });
  await command("outbox", /vm\/away +queued/, at);
  const before = async () => (await laptop.json(["outbox"]))[0].id;
  await command("outbox send --json", /"state":"queued"/, { ...at, before, more: (id) => [id] });
  await command("outbox drop", /Dropped/, { ...at, once: true, before, more: (id) => [id] });
  await rig.serve(home);
  rig.worker = laptop.daemon.pid;
}
