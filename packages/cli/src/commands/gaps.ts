import { counted, type Gap } from "#core";
import type { Context } from "../context.ts";
import { safeLine } from "../terminal/text.ts";
import { ago } from "../terminal/time.ts";

const maxListed = 10;

function describe({ address, firstSeq, lastSeq, partial, stale, syncedAt }: Gap): string {
  const part =
    lastSeq === 0 ? "none of its records are here" : `saw only part of it (records ${firstSeq} to ${lastSeq})`;
  const age = `stale, ${syncedAt === null ? "never synced" : `last synced ${ago(syncedAt)}`}`;
  return `${safeLine(address)}: ${[partial && part, stale && age].filter(Boolean).join("; ")}.`;
}

/** Says on stderr which chats an answer saw only part of, or saw as they were some time ago. */
export function noteGaps(context: Context, gaps: readonly Gap[]): void {
  const partialFirst = gaps.toSorted((a, b) => Number(b.partial) - Number(a.partial));
  for (const gap of partialFirst.slice(0, maxListed)) context.note(describe(gap));
  if (gaps.length > maxListed) context.note(`${counted(gaps.length - maxListed, "more chat")}: partial or stale too.`);
  if (gaps.some(({ partial, address }) => partial && address.includes("/"))) {
    context.note("`afterseq pin ADDRESS` keeps all of a peer's chat here.");
  }
}
