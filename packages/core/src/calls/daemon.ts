import * as v from "valibot";
import { type CallDefinition, Done, NoInput } from "./definition.ts";

export const StatusLine = v.object({ label: v.string(), text: v.string(), warning: v.optional(v.boolean()) });
/** What one part of the daemon has to say in `afterseq status`. */
export type StatusLine = v.InferOutput<typeof StatusLine>;

export const daemonCalls = {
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
      lines: v.array(StatusLine),
    }),
    scope: "owner",
    route: "host",
  },
  /** Has the daemon close and end. Only this machine's commands may ask. */
  stop: { input: NoInput, output: Done, scope: "owner", route: "host" },
} satisfies Record<string, CallDefinition>;
