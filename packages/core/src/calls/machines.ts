import * as v from "valibot";
import { PeerName } from "../address.ts";
import { Count } from "../records/cursor.ts";
import { PeerStatus } from "./copies.ts";
import { type CallDefinition, Done, NoInput } from "./definition.ts";

export const PeerSetting = v.object({
  name: PeerName,
  /** What `serve` printed, or `ssh://user@host`. */
  link: v.optional(v.string()),
  insecureHttp: v.optional(v.boolean()),
  /** In place of `link`: a shell command whose stdio reaches the peer. */
  exec: v.optional(v.string()),
  /** A shell command that resumes its machine. */
  wake: v.optional(v.string()),
  /** A shell command that exits with 0 if its machine is running. */
  probe: v.optional(v.string()),
  idleMs: v.optional(v.pipe(Count, v.maxValue(24 * 24 * 60 * 60 * 1000, "at most 24 days"))),
});
/** How a daemon reaches a peer. */
export type PeerSetting = v.InferOutput<typeof PeerSetting>;

export const machineCalls = {
  /**
   * Adds a peer, or changes what is given of one, and says how its first dial went. Only this machine's commands may
   * name a program, ssh included.
   */
  "peer.add": { input: PeerSetting, output: PeerStatus, scope: "owner", route: "host" },
  /** Its copies stay as rescued, unless `purge` is set. */
  "peer.remove": {
    input: v.object({ name: v.string(), purge: v.optional(v.boolean()) }),
    output: Done,
    scope: "owner",
    route: "host",
  },
  /** With the tokens taken out of the links. */
  "peer.settings": { input: NoInput, output: v.array(PeerSetting), scope: "owner", route: "host" },
} satisfies Record<string, CallDefinition>;
