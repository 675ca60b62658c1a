import { type Command, InvalidArgumentError } from "commander";
import { hasCode } from "#core";
import type { Context } from "./context.ts";
import { DaemonLost } from "./home/connection.ts";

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

/** Gathers an option that may be given more than once. */
export const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];

export const exitCodes = { failed: 1, usage: 2, unreachable: 3, noSession: 4 } as const;

/** Ends a command with a message, and with an exit code that an AfterseqError's code would not give. */
export class CommandError extends Error {
  readonly exitCode: number;

  constructor(message: string, exitCode: number = exitCodes.failed) {
    super(message);
    this.exitCode = exitCode;
  }
}

/** `namesSession` tells a missing session from a missing peer, agent or token. */
export function exitCodeOf(error: unknown, namesSession: boolean): number {
  if (error instanceof CommandError) return error.exitCode;
  if (hasCode(error, "invalid")) return exitCodes.usage;
  if (hasCode(error, "unreachable") && !(error instanceof DaemonLost)) return exitCodes.unreachable;
  return hasCode(error, "not_found") && namesSession ? exitCodes.noSession : exitCodes.failed;
}
