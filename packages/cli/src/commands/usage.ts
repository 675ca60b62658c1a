import { AfterseqError, counted, inWorkspace, truncate, type UsageReport, type UsageTotals, workspaceOf } from "#core";
import type { Context } from "../context.ts";
import { colors } from "../terminal/colors.ts";
import { table } from "../terminal/table.ts";
import { safeLine } from "../terminal/text.ts";
import { ago, formatTime } from "../terminal/time.ts";
import { noteGaps } from "./gaps.ts";

export interface UsageFlags {
  since?: string;
  until?: string;
  tz?: string;
  workspace?: string;
  by?: string;
  rebuild?: boolean;
}

type Line = [label: string, figures: UsageTotals];

const tables: Record<string, (report: UsageReport) => Line[]> = {
  day: ({ daily }) => daily.map((line) => [line.date, line]),
  model: ({ models }) => models.map((line) => [line.model ?? "(not reported)", line]),
  agent: ({ agents }) => agents.map((line) => [line.agent ?? "(none)", line]),
  workspace: ({ workspaces }) => workspaces.map((line) => [line.workspace ?? "(none)", line]),
  session: ({ sessions }) =>
    sessions.map((line) => [`${line.address} ${line.deleted ? "(deleted)" : truncate(line.title ?? "", 30)}`, line]),
  turn: ({ turns = [] }) => turns.map((line) => [`#${line.seq} ${formatTime(line.at)}`, line]),
};

const count = (tokens: number): string => counted(tokens, "", "").trimEnd();

function cost({ totalCost, unpricedTokens }: UsageTotals): string {
  if (totalCost === null) return "unpriced";
  return `$${totalCost.toFixed(totalCost > 0 && totalCost < 0.1 ? 4 : 2)}${unpricedTokens > 0 ? "+" : ""}`;
}

function cells([label, figures]: Line): string[] {
  const { input, output, cacheWrite, cacheRead, totalTokens } = figures;
  return [safeLine(label), ...[input, output, cacheWrite, cacheRead, totalTokens].map(count), cost(figures)];
}

function render(report: UsageReport, names: readonly string[]): string {
  const { totals, shared, updatedAt, providers, timeZone } = report;
  const columns = ["INPUT", "OUTPUT", "CACHE WRITE", "CACHE READ", "TOKENS", "COST"];
  const rows = names.flatMap((name) => [
    [name === "day" ? `DAY (${safeLine(timeZone)})` : name.toUpperCase(), ...columns].map(colors.dim),
    ...(tables[name]?.(report) ?? []).map(cells),
    [],
  ]);
  const lines = [
    updatedAt === null
      ? "No usage."
      : table([], [...rows, cells(["Total", totals]).map(colors.bold)], { right: [1, 2, 3, 4, 5, 6] }),
    totals.unpricedTokens > 0 && `The cost leaves out ${counted(totals.unpricedTokens, "token")} with no known price.`,
    shared &&
      shared.totalTokens > 0 &&
      `It shares ${counted(shared.totalTokens, "token")} (${cost(shared)}) with another chat, where they are counted.`,
    updatedAt !== null &&
      colors.dim(`Last model call ${ago(updatedAt)}. Providers: ${safeLine(providers.join(", ")) || "unknown"}.`),
  ];
  return lines.filter(Boolean).join("\n");
}

export async function usage(context: Context, prefix: string | undefined, flags: UsageFlags): Promise<void> {
  const { since, until, workspace, by = prefix === undefined ? "day,model" : "turn,model" } = flags;
  const names = by.split(",").map((name) => name.trim());
  if (!names.every((name) => Object.hasOwn(tables, name))) {
    throw new AfterseqError("invalid", `--by takes ${Object.keys(tables).join(", ")}, with commas between.`);
  }
  if (names.includes("turn") && prefix === undefined) throw new AfterseqError("invalid", "--by turn needs an address.");
  const tz = flags.tz === "local" ? new Intl.DateTimeFormat().resolvedOptions().timeZone : flags.tz;
  const host = await context.connect();
  const bare = workspace !== undefined && prefix !== undefined && workspaceOf(prefix) === undefined;
  const address =
    prefix === undefined
      ? undefined
      : await context.resolve(bare ? inWorkspace(workspace, prefix) : prefix, { offline: true });
  context.progress(flags.rebuild ? "Reading every chat again…" : "Reading new records…");
  if (flags.rebuild) await host.call("insights.rebuild", {});
  const maxSessions = context.json || names.includes("session") ? undefined : 0;
  const report = await host.usage({ address, since, until, tz, workspace, maxSessions });
  context.progress();
  context.result(report, () => render(report, names));
  noteGaps(context, report.gaps);
}
