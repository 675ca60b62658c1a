import { Command, CommanderError } from "commander";
import { messageOf, version } from "#core";
import { type AddCommands, exitCodeOf, exitCodes } from "./command.ts";
import { Context } from "./context.ts";
import { hasErrno } from "./home/errno.ts";
import { safe } from "./terminal/text.ts";

/** Runs the one of these commands that the process was started for, and sets its exit code. */
export async function run(groups: AddCommands[]): Promise<void> {
  const context = new Context();
  const program = new Command("afterseq")
    .description("Agent chats that outlive the machine they run on.")
    .option("--home <dir>", "the folder of the daemon to use (default: AFTERSEQ_HOME, or the platform's data folder)")
    .option("--json", "print JSON")
    .version(version)
    .exitOverride()
    .configureHelp({
      showGlobalOptions: true,
      subcommandTerm: (each) => `${each.name()} ${each.usage().replace("[options]", "").trim()}`.trim(),
    })
    .configureOutput({ outputError: (text, write) => write(safe(text)) })
    .showHelpAfterError("Add --help to see how it is used.")
    .addHelpText(
      "after",
      "\nAn address is ID for this machine's session, and PEER/ID for a peer's.\n\n" +
        "Example:\n  afterseq peer add vm ssh://user@host\n  afterseq ls\n  afterseq show vm/a",
    )
    .hook("preAction", (root, action) => {
      const { home, json = false } = root.opts<{ home?: string; json?: boolean }>();
      context.folder = home;
      context.json = json;
      if (action.registeredArguments[0]?.name() === "address") context.address = action.args[0];
    });
  for (const add of groups) add(program, context);
  program.commandsGroup("Help:").helpCommand("help [command]", "show how a command is used");

  process.stderr.on("error", () => {});
  process.stdout.on("error", (error) => {
    // The reader has had all that it wants, as `head` does.
    if (hasErrno(error, "EPIPE", "ECONNRESET")) process.exit();
    context.note(`afterseq: Cannot write the output: ${error.message}`);
    process.exit(exitCodes.failed);
  });
  try {
    await program.parseAsync();
  } catch (error) {
    if (error instanceof CommanderError) {
      process.exitCode = error.exitCode === 0 ? 0 : exitCodes.usage;
    } else {
      context.note(`afterseq: ${messageOf(error)}`);
      process.exitCode = exitCodeOf(error, context.address !== undefined);
      await context.suggest(error).catch(() => {});
    }
  }
  await context.close();
}
