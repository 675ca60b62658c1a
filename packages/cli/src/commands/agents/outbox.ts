import { headline, textOf } from "#core";
import type { Context } from "../../context.ts";
import { table } from "../../terminal/table.ts";
import { safeLine } from "../../terminal/text.ts";
import { ago } from "../../terminal/time.ts";

export async function listOutbox(context: Context): Promise<void> {
  const items = await (await context.connect()).call("outbox", {});
  const rows = items.map(({ id, address, state, queuedAt, content }) =>
    [id, address, state, ago(queuedAt), headline(textOf(content), 60)].map(safeLine),
  );
  context.result(items, () =>
    rows.length > 0 ? table(["ID", "ADDRESS", "STATE", "QUEUED", "PROMPT"], rows) : undefined,
  );
  if (context.json) return;
  if (items.length === 0) context.note("The outbox is empty.");
  const held = items.filter(({ state }) => state === "held");
  for (const { id, reason } of held) context.note(`${id} is held: ${reason}`);
  if (held.length > 0)
    context.note("Read the chat as it is now, then `afterseq outbox send ID` or `afterseq outbox drop ID`.");
}

export async function settle(context: Context, how: "send" | "drop", id: string): Promise<void> {
  await (await context.connect()).call(`outbox.${how}`, { id });
  const state = how === "send" ? "queued" : "dropped";
  context.result({ id, state }, () => (how === "send" ? "Queued again." : "Dropped."));
}
