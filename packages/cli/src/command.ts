import { type Command, InvalidArgumentError } from "commander";
import type { Context } from "./context.ts";

/** Declares commands. This runs at every start, so an action loads anything heavy by dynamic import. */
export type AddCommands = (program: Command, context: Context) => void;

/** Declares one command, as in `command(program, "show <address>", "print a chat", "show vm/a")`. */
export function command(parent: Command, usage: string, summary: string, ...examples: [string, ...string[]]): Command {
  const lines = examples.map((example) => `  ${example.includes("afterseq ") ? example : `afterseq ${example}`}`);
  return parent
    .command(usage)
    .description(summary)
    .addHelpText("after", `\nExample${lines.length > 1 ? "s" : ""}:\n${lines.join("\n")}`);
}

/** Parses an option that is a whole number. */
export function wholeNumber(text: string): number {
  if (!/^\d{1,15}$/.test(text)) throw new InvalidArgumentError("Give a whole number.");
  return Number(text);
}

export const exitCodes = { failed: 1, usage: 2, unreachable: 3, noSession: 4 } as const;

/** Ends a command with a message, and with an exit code that an AfterseqError's code would not give. */
export class CommandError extends Error {
  readonly exitCode: number;

  constructor(message: string, exitCode: number = exitCodes.failed) {
    super(message);
    this.exitCode = exitCode;
  }
}
