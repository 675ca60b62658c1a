import * as v from "valibot";
import { emptyRow, fromUtf8, ownRow, parseBlock, sameCursor } from "#core";
import { type KeyValue, under } from "#store";
import { type Span, spanOf } from "./copy.ts";
import type { CopyStore } from "./copy-store.ts";
import { isRun, RescuedCopy } from "./rescued-copy.ts";
import { blockKey, blockKeys, Stored, spansOf } from "./stored.ts";

/** The blocks that no entry refers to: the keys of them all, and the unbroken runs of those that are whole. */
async function findOrphans(kv: KeyValue, entries: readonly Stored[]): Promise<{ keys: string[]; runs: Span[][] }> {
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

export async function deleteOrphans(kv: KeyValue, entries: readonly Stored[]): Promise<void> {
  const { keys } = await findOrphans(kv, entries);
  if (keys.length === 0) return;
  await kv.write(keys.map((key) => ({ type: "del", key })));
  await kv.scrub([blockKeys]);
}

/** Says that entries were lost. A run that had one may be the last of its history, so it is kept as a rescued copy. */
export async function rescueOrphans(
  kv: KeyValue,
  entries: readonly Stored[],
  store: CopyStore,
  now: number,
): Promise<RescuedCopy[]> {
  const { runs } = await findOrphans(kv, entries);
  await kv.noteDamage(
    "Part of the list of copies and queued prompts was lost. Look at `afterseq outbox`, and at `afterseq ls --rescued` for records that were recovered.",
  );
  return runs.filter(isRun).map((run) => {
    const { generation } = run[0].start;
    const id = `recovered-${generation}`;
    const row = ownRow(emptyRow({ id, generation, createdAt: now }), null);
    return new RescuedCopy(row, { from: id, reason: "damaged", at: now }, run, store);
  });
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
