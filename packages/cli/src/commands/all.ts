import type { AddCommands } from "../command.ts";
import { agentCommands } from "./agents.ts";
import { daemonCommands } from "./daemon.ts";
import { frontCommands } from "./fronts.ts";
import { importCommands } from "./imports.ts";
import { insightCommands } from "./insights.ts";
import { moveCommands } from "./moves.ts";
import { paneCommands } from "./pane.ts";
import { peerCommands } from "./peers.ts";
import { readCommands } from "./reads.ts";
import { writeCommands } from "./writes.ts";

const under =
  (heading: string, ...groups: AddCommands[]): AddCommands =>
  (program, context) => {
    program.commandsGroup(heading);
    for (const add of groups) add(program, context);
  };

/** In the order of `--help`. */
export const allCommands: AddCommands[] = [
  under("Reading chats:", readCommands, insightCommands, paneCommands),
  under("Writing chats:", writeCommands, importCommands, moveCommands),
  under("Agents:", agentCommands),
  under("Other machines:", peerCommands),
  under("Access and other programs:", frontCommands),
  under("The daemon:", daemonCommands),
];
