import {
  AfterseqError,
  advance,
  type Cursor,
  hasCode,
  parseCursor,
  type Row,
  recordsOf,
  type SessionRecord,
  type Source,
} from "#core";

/** How long a link that is on its way up is given to bring a copy up to date. */
export const connectingMs = 1000;
/** One answer folds about this much at most. Older records are left for the next. */
const maxRawBytes = 32 * 1024 * 1024;
const maxRecords = 65_536;

export interface ChatRange {
  /** Go back no further than the start of this many turns. */
  lastTurns?: number | undefined;
  /** End here, rather than at the head: the `nextCursor` of an earlier answer. */
  cursor?: string | undefined;
}

/** An unbroken run of a chat's records. */
export interface Chat {
  row: Row;
  records: SessionRecord[];
  start: Cursor;
  end: Cursor;
  /** Whether records that were asked for could not be had: the copy lacks them and their host is out of reach. */
  partial: boolean;
}

const opensTurn = ({ event }: SessionRecord): boolean => event.type === "prompt.submitted";

/** Reads back from the end of a chat, so that recent turns cost the same however long it is. Works offline. */
export async function readChat(source: Source, address: string, range: ChatRange = {}): Promise<Chat> {
  const { lastTurns, cursor: before } = range;
  const { row, cursor } = await source.call("snapshot", { address, records: 1, waitMs: connectingMs });
  const end = parseCursor(before ?? cursor);
  if (end.generation !== row.generation) throw replaced(address);
  const pages: SessionRecord[][] = [];
  let start = end;
  let [turns, rawBytes, wanted] = [0, 0, lastTurns === undefined ? undefined : 64];
  let partial = end.seq === 0 && before === undefined && row.lastSeq > 0;
  while (
    start.seq > 0 &&
    turns < (lastTurns ?? Infinity) &&
    rawBytes < maxRawBytes &&
    end.seq - start.seq < maxRecords
  ) {
    const page = await source.page({ address, before: start, records: wanted }).catch((error) => {
      if (hasCode(error, "unreachable", "damaged") || (row.rescued && hasCode(error, "not_found"))) return undefined;
      throw error;
    });
    partial = !page?.blocks.length;
    if (!page || partial) break;
    const records = recordsOf(page);
    pages.push(records);
    start = page.start;
    turns += records.filter(opensTurn).length;
    for (const block of page.blocks) rawBytes += block.rawBytes;
    wanted &&= wanted * 2;
  }
  const records = pages.reverse().flat();
  const opens = records.flatMap((record, index) => (opensTurn(record) ? [index] : []));
  // A read that the size limit ended starts at a turn, so that none is split over two answers.
  const first = lastTurns !== undefined && turns >= lastTurns ? opens.at(-lastTurns) : undefined;
  const skipped = first ?? (start.seq > 0 && !partial ? (opens[0] ?? 0) : 0);
  return chatAfter({ row, records, start, end, partial }, start.seq + skipped);
}

/** The part of a chat that follows `seq`. */
export function chatAfter(chat: Chat, seq: number): Chat {
  const { records, start } = chat;
  const count = seq - start.seq;
  return { ...chat, records: records.slice(count), start: records.slice(0, count).reduce(advance, start) };
}

export function replaced(address: string): AfterseqError {
  return new AfterseqError("history_ended", `Session "${address}" is another generation now. Read it again.`);
}
