import { thisMachine } from "#core";
import { type AddCommands, command } from "../command.ts";
import { safeLine } from "../terminal/text.ts";

export const moveCommands: AddCommands = (program, context) => {
  command(
    program,
    "move <address> <peer>",
    `hand an idle session to a peer, or to this machine (${thisMachine}), cursors intact`,
    "move a vm",
    `move vm/a ${thisMachine}`,
  )
    .option("--cancel", "call off a move that was interrupted, so that the session stays")
    .action(async (address: string, peer: string, { cancel }: { cancel?: boolean }) => {
      if (peer !== thisMachine) await context.checkPeer(peer);
      const host = await context.connect();
      context.progress(`Moving ${safeLine(address)}…`);
      const row = await host.call("move", { address, peer, cancel }).finally(() => context.progress());
      const outcome = cancel ? "stays where it is" : `is now ${safeLine(row.address)}`;
      context.result(row, () => `${safeLine(address)} ${outcome}.`);
    });
};
