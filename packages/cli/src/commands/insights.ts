import { type AddCommands, command, wholeNumber } from "../command.ts";
import type { SearchFlags } from "./search.ts";
import type { UsageFlags } from "./usage.ts";

export const insightCommands: AddCommands = (program, context) => {
  command(
    program,
    "search <text...>",
    "find words and phrases in own sessions and copies, offline too",
    "search flaky migration",
    'search "connection refused" --in vm/a',
  )
    .option("--in <address>", "only this chat")
    .option("--workspace <name>", "only this workspace's sessions")
    .option("--limit <n>", "the most hits to print (default: 20)", wholeNumber)
    .action(async (text: string[], flags: SearchFlags) => (await import("./search.ts")).search(context, text, flags));

  command(
    program,
    "usage [address]",
    "show tokens and cost, by UTC day unless told",
    "usage --since 2026-01-01 --tz Europe/Berlin",
    "usage vm/a",
  )
    .option("--since <day>", "the first day, as YYYY-MM-DD")
    .option("--until <day>", "the last day, included")
    .option("--tz <zone>", "the zone of the days: a name, an offset such as +05:30, or local")
    .option("--workspace <name>", "only this workspace's sessions")
    .option("--by <tables>", "what to list, of day, model, agent, workspace, session and turn, with commas between")
    .option("--rebuild", "first make the rollups and the search index again, with this version's prices")
    .action(async (address: string | undefined, flags: UsageFlags) =>
      (await import("./usage.ts")).usage(context, address, flags),
    );
};
