import { AfterseqError } from "#core";
import { drawChat } from "../../chat/page.ts";
import type { Context } from "../../context.ts";
import { safeJson } from "../../terminal/text.ts";

export interface ShowFlags {
  offline?: boolean;
  records?: number;
  full?: boolean;
}

const connectingMs = 1000;
const maxRecords = 100_000;

export async function show(
  context: Context,
  prefix: string,
  { offline = false, records, full = false }: ShowFlags,
): Promise<void> {
  if (records !== undefined && (records < 1 || records > maxRecords)) {
    throw new AfterseqError("invalid", `--records takes 1 to ${maxRecords}. \`afterseq export\` prints a whole chat.`);
  }
  const host = await context.connect();
  // Resolving a prefix may wait for the link too.
  const deadline = performance.now() + connectingMs;
  const address = await context.resolve(prefix, { offline });
  const request = { address, records, waitMs: offline ? 0 : Math.max(0, Math.round(deadline - performance.now())) };
  if (context.json) return context.print(safeJson(await host.call("snapshot", request)));
  const [snapshot, rescued] = await Promise.all([
    host.call("snapshot.folded", request),
    context.rescuedCopies(address),
  ]);
  context.print(drawChat(snapshot, { full, columns: process.stdout.columns }));
  context.noteRescued(rescued);
}
