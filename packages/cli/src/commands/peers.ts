import { type AddCommands, command } from "../command.ts";
import type { PeerFlags } from "./peers/definitions.ts";

export const peerCommands: AddCommands = (program, context) => {
  const definitions = () => import("./peers/definitions.ts");
  const peer = command(program, "peer", "the other hosts whose chats are kept here", "peer add vm ssh://user@host");

  command(
    peer,
    "add <name> [link]",
    "add a peer, or give one a new link; LINK is what `serve` printed, ssh://user@host, or - to read it from stdin",
    "peer add vm 'http://127.0.0.1:7433/#token=…'",
    "peer add vm ssh://user@host --wake 'virsh resume vm' --idle 10m",
    "peer add box --exec 'docker exec -i box'",
  )
    .option("--exec <cmd>", "in place of LINK: a command that runs its arguments on the peer, with stdio joined")
    .option("--wake <cmd>", "a command that resumes its machine")
    .option("--probe <cmd>", "a command that exits with 0 if its machine is running, and does not wake it")
    .option("--idle <duration>", "drop a link that is quiet for this long, so that its machine can suspend")
    .option("--insecure-http", "allow plain HTTP beyond loopback")
    .action(async (name: string, link: string | undefined, flags: PeerFlags) =>
      (await definitions()).addPeer(context, name, link, flags),
    );

  command(peer, "ls", "list the peers, and how each link is", "peer ls").action(async () =>
    (await definitions()).listPeers(context),
  );

  command(peer, "wake <name>", "resume a peer's machine, and wait for its link", "peer wake vm").action(
    async (name: string) => {
      const host = await context.connect();
      context.progress(`Waking ${name}`);
      await host.call("peer.wake", { name });
      context.result({ name, state: "connected" }, () => `${name} is awake and connected.`);
    },
  );

  command(peer, "rm <name>", "forget a peer; its copies stay, as rescued", "peer rm vm")
    .option("--purge", "remove its copies too")
    .action(async (name: string, { purge = false }: { purge?: boolean }) =>
      (await definitions()).removePeer(context, name, purge),
    );

  command(program, "sync [peer]", "dial now, and wait until the copies are current and on disk", "sync vm").action(
    async (name: string | undefined) => (await import("./peers/sync.ts")).sync(context, name),
  );

  // What ssh and --exec run at the other end.
  program
    .command("stdio", { hidden: true })
    .action(async () => (await import("../machines/bridge.ts")).bridge(context.home));
};
