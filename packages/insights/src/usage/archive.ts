// Daemons that share a journal each make their own rollups, and one may be busy or down while another deletes a chat.
// So whichever deletes one first puts its log, which has no text, in a session of that journal that no list shows.

import * as v from "valibot";
import {
  Address,
  AfterseqError,
  addressOf,
  answering,
  Count,
  type Cursor,
  deliveries,
  encodeEvents,
  Generation,
  hasCode,
  headOf,
  type Row,
  recordsOf,
  type Source,
  sameCursor,
  startOf,
  wrapSource,
} from "#core";
import type { Chat } from "../catalog.ts";
import { findRow } from "../reading.ts";
import { LogEntry } from "./log.ts";

const address = "@afterseq:usage";
const entriesPerEvent = 1000;

/** The calls after which a session's records are no longer here to be read. */
export const partings = new Set(["remove", "move.freeze"]);

const Archived = v.object({
  type: v.literal("usage.archived"),
  chat: v.object({ address: Address, generation: Generation, createdAt: v.number(), agent: v.nullable(v.string()) }),
  /** How far the chat had been read. */
  lastSeq: Count,
  entries: v.array(LogEntry),
});
export type Archived = v.InferOutput<typeof Archived>;

export async function archive(source: Source, chat: Chat, log: readonly LogEntry[]): Promise<void> {
  if (!log.some(({ kind }) => kind === "report")) return;
  const { createdAt, agent, end } = chat;
  const about = { address: chat.address, generation: end.generation, createdAt, agent };
  const { generation } = await open(source);
  for (let start = 0; start < log.length; start += entriesPerEvent) {
    const entries = log.slice(start, start + entriesPerEvent);
    const json = encodeEvents([{ type: "usage.archived", chat: about, lastSeq: end.seq, entries }]);
    // Every daemon runs the same retention, so several may be deleting this chat.
    await source.append({ address, generation, json, key: `${end.generation}.${end.seq}.${start}` });
  }
}

async function open(source: Source): Promise<Row> {
  return (
    (await findRow(source, address)) ??
    source
      .call("create", { address, metadata: { pinned: "true" } })
      .catch((error) => (hasCode(error, "exists") ? source.call("row", { address }) : Promise.reject(error)))
  );
}

/** What was archived after a place, a page at a time. If the journal has lost that place, all of it. */
export async function* readArchive(
  source: Source,
  after: Cursor | undefined,
): AsyncGenerator<{ parts: Archived[]; end: Cursor }> {
  const row = await findRow(source, address);
  if (!row || (after && sameCursor(after, headOf(row)))) return;
  const cursor = after ?? startOf(row.generation);
  for await (const delivery of deliveries(source, { address, cursor, follow: false, newest: false })) {
    if (delivery.kind === "page") {
      const parts = recordsOf(delivery.page).flatMap(({ event }) => (v.is(Archived, event) ? [event] : []));
      yield { parts, end: delivery.page.end };
    } else if (after) {
      yield* readArchive(source, undefined);
    }
  }
}

export function hideArchive(source: Source): Source {
  const shown = (rows: readonly Row[]): Row[] => rows.filter((row) => row.address !== address);
  return wrapSource(source, {
    watch: (listener, hints) =>
      source.watch(
        (update) => listener(update.kind === "failed" ? update : { ...update, rows: shown(update.rows) }),
        hints,
      ),
    call: answering({ list: async (input) => shown(await source.call("list", input)) }, (name, input) => {
      if (!partings.has(name) || addressOf(input) !== address) return source.call(name, input);
      throw new AfterseqError(
        "forbidden",
        `"${address}" holds the usage of deleted chats, and stays with its database.`,
      );
    }),
  });
}
