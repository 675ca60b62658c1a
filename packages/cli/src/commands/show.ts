import { AfterseqError, hasCode, limits, type Snapshot, Transcript } from "#core";
import { drawChat } from "../chat/page.ts";
import type { Context } from "../context.ts";
import { noteRescued } from "./rescued.ts";

export interface ShowFlags {
  offline?: boolean;
  records?: number;
  full?: boolean;
}

const connectingMs = 1000;
const maxRecords = 100_000;
/** A streamed reply can be thousands of records, so the window grows until it draws about this much. */
const enoughChars = 6000;

export async function show(
  context: Context,
  prefix: string,
  { offline = false, records, full = false }: ShowFlags,
): Promise<void> {
  if (records !== undefined && (records < 1 || records > maxRecords)) {
    throw new AfterseqError("invalid", `--records takes 1 to ${maxRecords}. \`afterseq export\` prints a whole chat.`);
  }
  const host = await context.connect();
  const address = await context.resolve(prefix, { offline });
  let snapshot = await host.snapshot(address, { records, waitMs: offline ? 0 : connectingMs }).catch(async (error) => {
    if (hasCode(error, "not_found")) await noteRescued(context, address);
    throw error;
  });
  if (context.json) return context.result(snapshot, () => undefined);

  const draw = (of: Snapshot): string =>
    drawChat(of, new Transcript(of.records), { full, columns: process.stdout.columns });
  let drawing = draw(snapshot);
  let asked: number = records === undefined ? limits.windowRecords : maxRecords;
  while (drawing.length < enoughChars && snapshot.hasOlder && snapshot.records.length === asked && asked < maxRecords) {
    asked = Math.min(asked * 4, maxRecords);
    snapshot = await host.snapshot(address, { records: asked });
    drawing = draw(snapshot);
  }
  context.print(drawing);
}
