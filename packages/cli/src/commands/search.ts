import { hasCode, type SearchHit, searchLimits } from "#core";
import { CommandError, exitCodes } from "../command.ts";
import type { Context } from "../context.ts";
import { colors } from "../terminal/colors.ts";
import { safe, safeLine } from "../terminal/text.ts";
import { formatTime } from "../terminal/time.ts";
import { noteGaps } from "./gaps.ts";

export interface SearchFlags {
  in?: string;
  workspace?: string;
  limit?: number;
}

/** The shell has taken the quotes off a phrase, so an argument with a space in it gets them back. */
const asTerm = (argument: string): string => (/^[^"“”]*\S\s+\S[^"“”]*$/.test(argument) ? `"${argument}"` : argument);

function highlighted({ snippet, marks }: SearchHit): string {
  const pieces = marks.map(
    ({ start, end }, i) =>
      safe(snippet.slice(marks[i - 1]?.end ?? 0, start)) + colors.bold(colors.yellow(safe(snippet.slice(start, end)))),
  );
  return pieces.join("") + safe(snippet.slice(marks.at(-1)?.end ?? 0));
}

function render(hits: readonly SearchHit[]): string {
  const lines = hits.flatMap((hit, i) => {
    const heading = `${i > 0 ? "\n" : ""}${colors.cyan(safeLine(hit.address))}  ${safeLine(hit.title ?? "")}`.trimEnd();
    const line = `  ${colors.dim(`#${hit.seq}  ${formatTime(hit.at)}`)}  ${highlighted(hit)}`;
    return hit.address === hits[i - 1]?.address ? [line] : [heading, line];
  });
  return lines.join("\n");
}

export async function search(context: Context, words: string[], flags: SearchFlags): Promise<void> {
  const { workspace, limit = searchLimits.defaultHits } = flags;
  const host = await context.connect();
  const address = flags.in === undefined ? undefined : await context.resolve(flags.in, { offline: true });
  const text = words.map(asTerm).join(" ");
  const hits: SearchHit[] = [];
  const next = (after?: string): ReturnType<typeof host.search> =>
    host.search(text, { address, workspace, after, limit: Math.min(limit - hits.length, searchLimits.hits) });
  context.progress("Searching…");
  let result = await next().catch((error) => {
    throw hasCode(error, "not_found") ? new CommandError(error.message, exitCodes.noSession) : error;
  });
  while (hits.push(...result.hits) < limit && result.next !== null) result = await next(result.next);
  context.progress();
  if (hits.length > 0 || context.json) context.result(hits, () => render(hits));
  else context.note(`No match.${text === words.join(" ") ? "" : " Without quotes, the words may be apart."}`);
  if (result.hasMore) context.note(`These are the latest ${hits.length}. --limit gives more.`);
  noteGaps(context, result.gaps);
}
