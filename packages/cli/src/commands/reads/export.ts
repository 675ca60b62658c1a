import { counted, Transcript } from "#core";
import { History, openToRead } from "../../chat/history.ts";
import { markdownHeading, markdownNote, markdownOf } from "../../chat/markdown.ts";
import { CommandError, exitCodes } from "../../command.ts";
import type { Context } from "../../context.ts";
import { safeJsonLines } from "../../terminal/text.ts";

/** Past this many items, a document is written out at the next prompt, so that a long chat is never all in memory. */
const heldItems = 2000;

export async function exportChat(context: Context, prefix: string, format: "jsonl" | "md"): Promise<void> {
  if (context.json && format === "md") throw new CommandError("Choose --json or --format md.", exitCodes.usage);
  const host = await context.connect();
  const session = await openToRead(host, await context.resolve(prefix));
  const history = new History(host, session);
  let transcript = new Transcript();
  let heading = markdownHeading(session.row);
  const writeDocument = (): void => {
    context.write(heading + markdownOf(transcript.items));
    [heading, transcript] = ["", new Transcript()];
  };
  try {
    for await (const records of history.read()) {
      if (!process.stdout.isTTY) {
        context.progress(`Exporting record ${records.at(-1)?.seq} of ${counted(session.row.lastSeq, "record")}`);
      }
      if (format === "jsonl") context.write(safeJsonLines(records));
      for (const record of format === "md" ? records : []) {
        if (record.event.type === "prompt.submitted" && transcript.items.length > heldItems) writeDocument();
        transcript.add(record);
      }
      await context.drained();
    }
  } finally {
    // After a failure too: what comes before damage is worth saving.
    if (transcript.items.length > 0) writeDocument();
  }
  const missing = history.missing();
  if (format === "md") context.write(heading + (missing.length > 0 ? markdownNote(missing.join(" ")) : ""));
  for (const sentence of missing) context.note(sentence);
}
