import * as v from "valibot";
import { emptyRow, fromUtf8, ownRow, parseBlock, sameCursor } from "#core";
import { type KeyValue, under } from "#store";
import { type Span, spanOf } from "./copy.ts";
import { blockKey, blockKeys, loadSpans, Stored } from "./stored.ts";

export const spansOf = (stored: Stored): Span[] => ("spans" in stored ? loadSpans(stored.spans) : []);

/** The blocks that no entry refers to: the keys of them all, and the unbroken runs of those that are whole. */
export async function findOrphans(
  kv: KeyValue,
  entries: readonly Stored[],
): Promise<{ keys: string[]; runs: Span[][] }> {
  const used = new Set(entries.flatMap(spansOf).map(blockKey));
  const keys: string[] = [];
  const spans: Span[] = [];
  for await (const [key, value] of kv.scan(under(blockKeys))) {
    if (used.has(key)) continue;
    keys.push(key);
    if (value === "damaged") continue;
    const [, generation = "", slot = ""] = key.split("/");
    spans.push({ ...spanOf(parseBlock(generation, value)), slot: Number.parseInt(slot, 16), block: undefined });
  }
  const runs: Span[][] = [];
  for (const span of spans.sort((a, b) => a.start.seq - b.start.seq)) {
    const run = runs.findLast((each) => sameCursor(each.at(-1)?.end ?? span.end, span.start));
    if (run) run.push(span);
    else runs.push([span]);
  }
  return { keys, runs };
}

/** What is known of a run whose entry is lost. It may be the last of its history, so it is kept as a rescued copy. */
export function describeOrphan(
  { start: { generation } }: Span,
  now: number,
): Pick<Stored<"rescued">, "row" | "rescue"> {
  const id = `recovered-${generation}`;
  return {
    row: ownRow(emptyRow({ id, generation, createdAt: now }), null),
    rescue: { from: id, reason: "damaged", at: now, firstSeq: 0 },
  };
}

/** One that is not of its schema is left out, as if it were lost. It must not keep the others from loading. */
export function parseEntries(
  entries: ReadonlyMap<string, Uint8Array>,
  doubted: ReadonlySet<string>,
): Map<string, Stored> {
  const parsed = new Map<string, Stored>();
  for (const [key, value] of entries) {
    const { success, output } = v.safeParse(Stored, JSON.parse(fromUtf8(value)));
    if (success) parsed.set(key, doubted.has(key) ? doubt(output) : output);
  }
  return parsed;
}

/** A prompt whose entry is in doubt may be one that the user dropped. */
function doubt(stored: Stored): Stored {
  if (stored.kind !== "prompt") return stored;
  return { ...stored, item: { ...stored.item, state: "held", reason: "The outbox was damaged on disk." } };
}
