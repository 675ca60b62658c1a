import * as v from "valibot";
import { AfterseqError } from "../error.ts";
import { Count } from "./cursor.ts";

export const HostId = v.pipe(v.string(), v.regex(/^[\w-]{1,64}$/, "not a host id"));

/** In a tombstone: how often the generation had moved, if ever. It keeps an old move from arriving again. */
const moves = v.optional(Count);

export const Verdict = v.variant("kind", [
  v.object({ kind: v.picklist(["deleted", "diverged", "unknown", "damaged"]), moves }),
  v.object({ kind: v.literal("moved"), hostId: v.string(), moves }),
]);
/** A journal's word on a cursor that it cannot resume from. Nothing but a journal gives one. */
export type Verdict = v.InferOutput<typeof Verdict>;

const causes: Record<Verdict["kind"], string> = {
  deleted: "the session was deleted",
  moved: "the session moved to another host",
  diverged: "its host has other records there now, as after a restore from a snapshot",
  unknown: "its host has no trace of it, as after a wipe or a restore",
  damaged: "its host's records are damaged. Run `afterseq verify` there",
};

export function verdictError(address: string, { kind }: Verdict): AfterseqError {
  const code = kind === "damaged" ? "damaged" : "history_ended";
  return new AfterseqError(code, `This history of "${address}" has ended: ${causes[kind]}.`);
}

export function notFound(address: string): AfterseqError {
  return new AfterseqError("not_found", `There is no session "${address}". \`afterseq ls\` lists them.`);
}
