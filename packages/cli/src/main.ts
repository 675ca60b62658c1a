#!/usr/bin/env node
import { Command, CommanderError } from "commander";
import { messageOf, version } from "#core";
import { exitCodeOf, exitCodes } from "./command.ts";
import { agentCommands } from "./commands/agents.ts";
import { daemonCommands } from "./commands/daemon.ts";
import { frontCommands } from "./commands/fronts.ts";
import { importCommands } from "./commands/imports.ts";
import { insightCommands } from "./commands/insights.ts";
import { moveCommands } from "./commands/moves.ts";
import { paneCommands } from "./commands/pane.ts";
import { peerCommands } from "./commands/peers.ts";
import { readCommands } from "./commands/reads.ts";
import { writeCommands } from "./commands/writes.ts";
import { Context } from "./context.ts";
import { hasErrno } from "./home/errno.ts";
import { safe } from "./terminal/text.ts";

const context = new Context();
let namesSession = false;

const program = new Command("afterseq")
  .description("Agent chats that outlive the machine they run on.")
  .option("--home <dir>", "the folder of the daemon to use (default: AFTERSEQ_HOME, or the platform's data folder)")
  .option("--json", "print JSON")
  .version(version)
  .exitOverride()
  .configureHelp({ showGlobalOptions: true })
  .configureOutput({ outputError: (text, write) => write(safe(text)) })
  .showHelpAfterError("Add --help to see how it is used.")
  .hook("preAction", (_, action) => {
    const { home, json = false } = program.opts<{ home?: string; json?: boolean }>();
    context.folder = home;
    context.json = json;
    namesSession = action.registeredArguments.some((argument) => argument.name() === "address");
  });

const groups = [
  daemonCommands,
  paneCommands,
  peerCommands,
  readCommands,
  writeCommands,
  importCommands,
  agentCommands,
  moveCommands,
  insightCommands,
  frontCommands,
];
for (const add of groups) add(program, context);

async function main(): Promise<void> {
  try {
    await program.parseAsync();
  } catch (error) {
    if (error instanceof CommanderError) {
      process.exitCode = error.exitCode === 0 ? 0 : exitCodes.usage;
    } else {
      context.note(`afterseq: ${messageOf(error)}`);
      process.exitCode = exitCodeOf(error, namesSession);
    }
  }
  await context.close();
}

process.stderr.on("error", () => {});
process.stdout.on("error", (error) => {
  // The reader has had all that it wants, as `head` does.
  if (hasErrno(error, "EPIPE", "ECONNRESET")) process.exit();
  context.note(`afterseq: Cannot write the output: ${error.message}`);
  process.exit(exitCodes.failed);
});
void main();
