import {
  AfterseqError,
  agentLimits,
  bytesOf,
  type Cursor,
  formatBytes,
  hasCode,
  headOf,
  type Page,
  parseCursor,
  type Row,
  type Source,
} from "#core";

/** As much of a chat as can be had now. */
export interface History {
  row: Row;
  /** In order, and unbroken. */
  pages: Page[];
  start: Cursor;
  end: Cursor;
  /** A sentence for each thing that could not. */
  missing: string[];
}

/** How long a link that is on its way up is waited for, before the copy will do. */
const connectingMs = 1000;

/** Reads back from the end of a chat, or from `at`, for as long as its host or this machine's copy has more. */
export async function readHistory(source: Source, address: string, at: number | undefined): Promise<History> {
  const { row, cursor } = await source.call("snapshot", { address, records: 1, waitMs: connectingMs });
  const known = row.freshness === "stale" ? parseCursor(cursor) : headOf(row);
  if (known.seq === 0 && row.lastSeq > 0) {
    throw new AfterseqError("unreachable", `The host of "${address}" is out of reach, and there is no copy here.`);
  }
  if (at !== undefined && at > row.lastSeq) {
    throw new AfterseqError("invalid", `"${address}" ends at seq ${row.lastSeq}, before ${at}.`);
  }
  const end = at === undefined ? known : await source.call("locate", { address, generation: row.generation, seq: at });
  const history: History = { row, pages: [], start: end, end, missing: [] };
  for (let bytes = 0; history.start.seq > 0; ) {
    const lacking = (why: string): void => void history.missing.push(`Records 1 to ${history.start.seq} ${why}.`);
    if (bytes > agentLimits.forkBytes) {
      lacking(`are past the ${formatBytes(agentLimits.forkBytes)} that a fork carries`);
      break;
    }
    const page = await source.page({ address, before: history.start }).catch((error) => {
      if (history.pages.length === 0 || !hasCode(error, "unreachable", "not_found", "damaged")) throw error;
      lacking(error.code === "damaged" ? "are behind a damaged one" : "are not in this machine's copy");
    });
    if (!page) break;
    history.pages.unshift(page);
    history.start = page.start;
    bytes += bytesOf(page.blocks);
  }
  if (at === undefined) history.missing.push(...beyond(row, end));
  return history;
}

function beyond({ lastSeq, freshness, rescued, syncedAt, queuedCount, outbox }: Row, end: Cursor): string[] {
  const since = syncedAt === null ? "this copy was made" : new Date(syncedAt).toISOString();
  const waiting = queuedCount + outbox.length;
  return [
    lastSeq > end.seq && `Records ${end.seq + 1} to ${lastSeq} had not reached this machine's copy.`,
    freshness === "stale" && !rescued && `Its host is out of reach, so whatever was said after ${since}.`,
    waiting > 0 && `${waiting === 1 ? "A prompt" : `${waiting} prompts`} that had not run yet.`,
  ].filter((line) => line !== false);
}
