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
  whySkipped?: string;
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
  const history: History = { row, pages: [], start: end, end };
  for (let bytes = 0; history.start.seq > 0; ) {
    if (bytes > agentLimits.forkBytes) {
      history.whySkipped = `a fork carries ${formatBytes(agentLimits.forkBytes)} at most`;
      break;
    }
    const page = await source.page({ address, before: history.start }).catch((error) => {
      if (history.pages.length === 0 || !hasCode(error, "unreachable", "not_found", "damaged")) throw error;
      if (error.code === "damaged") history.whySkipped = "there is damage among them";
    });
    if (!page) break;
    history.pages.unshift(page);
    history.start = page.start;
    bytes += bytesOf(page.blocks);
  }
  return history;
}
