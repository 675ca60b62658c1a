import {
  type CallInput,
  type FoldedSnapshot,
  limits,
  type Source,
  Transcript,
  type TranscriptItem,
  textOf,
} from "#core";

/** A streamed reply can be thousands of records, so the window grows until it holds about this much to read. */
const enoughChars = 6000;
const lineChars = 60;
const maxRecords = 32_000;

function charsToRead(items: readonly TranscriptItem[]): number {
  const charsOf = (item: TranscriptItem): number =>
    item.kind === "message" && item.role !== "thought" ? textOf(item.content).length : lineChars;
  return items.reduce((sum, item) => sum + (item.subagent === undefined ? charsOf(item) : 0), 0);
}

/** Folds the end of a chat for `show`. The daemon does it, since a process that has just started is far slower at it. */
export async function foldedSnapshot(source: Source, request: CallInput<"snapshot">): Promise<FoldedSnapshot> {
  for (let count = request.records ?? limits.windowRecords, { waitMs } = request; ; count *= 4, waitMs = 0) {
    const { records, ...rest } = await source.call("snapshot", { ...request, records: count, waitMs });
    const { items, queued } = new Transcript(records);
    const mayGrow = request.records === undefined && rest.hasOlder && records.length === count && count < maxRecords;
    if (!mayGrow || charsToRead(items) >= enoughChars) return { ...rest, items, queued: [...queued] };
  }
}
