import * as v from "valibot";
import { isObject } from "../records/digest.ts";
import { Snapshot } from "../rows/snapshot.ts";
import type { MessageItem, TranscriptItem } from "../transcript/item.ts";
import { type CallDefinition, Done, NoInput } from "./definition.ts";
import { sessionCalls } from "./sessions.ts";

export const StatusLine = v.object({ label: v.string(), text: v.string(), warning: v.optional(v.boolean()) });
/** What one part of the daemon has to say in `afterseq status`. */
export type StatusLine = v.InferOutput<typeof StatusLine>;

/** Only this machine's own daemon sends one, so its items are taken on trust. */
export const FoldedSnapshot = v.object({
  ...v.omit(Snapshot, ["records"]).entries,
  items: v.array(v.custom<TranscriptItem>(isObject)),
  queued: v.array(v.custom<MessageItem>(isObject)),
});
/** The end of a chat, with its transcript in place of its records. */
export type FoldedSnapshot = v.InferOutput<typeof FoldedSnapshot>;

export const daemonCalls = {
  /** Without `records`, it goes back until there is a screen or two to read. Only this machine's commands may ask. */
  "snapshot.folded": { input: sessionCalls.snapshot.input, output: FoldedSnapshot, scope: "owner", route: "host" },
  status: {
    input: NoInput,
    output: v.object({
      pid: v.number(),
      version: v.string(),
      home: v.string(),
      url: v.string(),
      publicUrl: v.nullable(v.string()),
      startedAt: v.number(),
      store: v.picklist(["level", "postgres"]),
      /** The journal's folder, or its database's URL without the password. */
      location: v.string(),
      /** How many it has of its own. Null while its store cannot list them. */
      sessions: v.nullable(v.number()),
      damaged: v.array(v.string()),
      lines: v.array(StatusLine),
    }),
    scope: "owner",
    route: "host",
  },
  /** Has the daemon close and end. Only this machine's commands may ask. */
  stop: { input: NoInput, output: Done, scope: "owner", route: "host" },
} satisfies Record<string, CallDefinition>;
