import { Option } from "commander";
import { addressIn, type BriefRow, counted, truncate } from "#core";
import { type AddCommands, command, wholeNumber } from "../command.ts";
import { colors } from "../terminal/colors.ts";
import { freshnessWords, rescueWords, statusWords } from "../terminal/states.ts";
import { indentAfter, table } from "../terminal/table.ts";
import { safeLine } from "../terminal/text.ts";
import { ago } from "../terminal/time.ts";
import { type ShowFlags, show } from "./reads/show.ts";
import type { TailFlags } from "./reads/tail.ts";

export const readCommands: AddCommands = (program, context) => {
  command(program, "ls", "list every session, newest first; works offline", "ls")
    .option("--rescued", "list the copies whose history their host no longer has")
    .option("--workspace <name>", "list only that workspace's sessions")
    .action(async ({ rescued = false, workspace }: { rescued?: boolean; workspace?: string }) => {
      const host = await context.connect();
      const all = await host.call(context.json ? "list" : "list.brief", { prefix: addressIn({ workspace }, "") });
      const rows = all.filter((row) => (row.rescued !== null) === rescued);
      context.result(rows, () => (rows.length > 0 ? rowTable(rows, rescued) : undefined));
      if (context.json) return;
      if (rows.length === 0) {
        context.note(
          rescued
            ? "There are no rescued copies."
            : "There are no sessions. `new`, `import` and `peer add` bring some.",
        );
      }
      if (!rescued && all.length > rows.length) {
        context.note(
          `\`afterseq ls --rescued\` lists ${counted(all.length - rows.length, "rescued copy", "rescued copies")}.`,
        );
      }
    });

  command(program, "show <address>", "print the end of a chat; works offline", "show vm/a")
    .option("--offline", "do not wait for a link that is connecting")
    .option("-n, --records <n>", "how many records to go back", wholeNumber)
    .option("--full", "unfold tool calls, thoughts and subagents")
    .action((address: string, flags: ShowFlags) => show(context, address, flags));

  command(
    program,
    "tail <address>",
    "print a chat's records in order, from its start unless told",
    "tail vm/a -n 100 -f",
    "tail vm/a --after-seq 40 --json",
  )
    .addOption(new Option("--after <cursor>", "start after this cursor").conflicts(["afterSeq", "records"]))
    .addOption(new Option("--after-seq <n>", "start after this seq").argParser(wholeNumber).conflicts("records"))
    .option("-n, --records <n>", "start this many records before the end", wholeNumber)
    .option("-f, --follow", "go on with new records, across reconnects")
    .action(async (address: string, flags: TailFlags) =>
      (await import("./reads/tail.ts")).tail(context, address, flags),
    );

  command(
    program,
    "export <address>",
    "print the whole chat; offline, all of the copy",
    "export vm/a --format md > chat.md",
  )
    .addOption(new Option("--format <format>", "records, or a document").choices(["jsonl", "md"]).default("jsonl"))
    .action(async (address: string, { format }: { format: "jsonl" | "md" }) =>
      (await import("./reads/export.ts")).exportChat(context, address, format),
    );
};

function rowTable(rows: BriefRow[], rescued: boolean): string {
  const now = Date.now();
  const cells = rows.map((row) => [
    safeLine(row.address),
    row.error ? colors.red(row.error.code.replace("_", " ")) : statusWords[row.status],
    String(row.messageCount),
    ago(row.updatedAt, now),
    row.rescued ? rescueWords[row.rescued.reason] : freshnessWords(row),
  ]);
  const head = ["ADDRESS", "STATUS", "MSGS", "UPDATED", rescued ? "RESCUED BECAUSE" : "FRESHNESS", "TITLE"];
  const { columns } = process.stdout;
  const room = columns ? Math.max(24, columns - indentAfter([head.slice(0, -1), ...cells])) : Number.POSITIVE_INFINITY;
  for (const [i, { title, pinned, outbox }] of rows.entries()) {
    const unsent = `[${outbox.length} ${outbox.some(({ state }) => state === "held") ? "held" : "queued"}] `;
    const marks = `${pinned ? "[pinned] " : ""}${outbox.length > 0 ? unsent : ""}`;
    cells[i]?.push(colors.cyan(marks) + truncate(safeLine(title ?? ""), room - marks.length));
  }
  return table(head, cells, { right: [2] });
}
