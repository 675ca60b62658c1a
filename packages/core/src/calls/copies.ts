import * as v from "valibot";
import { Address } from "../address.ts";
import { Failure } from "../error.ts";
import { Count, Cursor } from "../records/cursor.ts";
import { OutboxItem } from "../rows/outbox-item.ts";
import { type CallDefinition, Done, NoInput } from "./definition.ts";

export const PeerState = v.picklist([
  "connecting",
  "connected",
  /** The link was dropped for being quiet, so that the machine can suspend. */
  "idle",
  "paused",
  "waking",
  "unreachable",
  "unauthorized",
  "incompatible",
]);
export type PeerState = v.InferOutput<typeof PeerState>;

export const PeerStatus = v.object({
  name: v.string(),
  state: PeerState,
  error: v.nullable(Failure),
  hostId: v.nullable(v.string()),
  canWake: v.boolean(),
  sessions: Count,
  /** When it was last heard from. */
  syncedAt: v.nullable(v.number()),
});
export type PeerStatus = v.InferOutput<typeof PeerStatus>;

export const CopiesStatus = v.object({
  copies: Count,
  bytes: Count,
  maxBytes: Count,
  pinned: Count,
  rescued: Count,
  /** Pinned and rescued copies together. */
  keptBytes: Count,
  maxKeptBytes: Count,
  /** Sessions that have stopped syncing, and why. */
  halted: v.array(v.object({ address: v.string(), error: Failure })),
  /** Why copies are not reaching the disk. */
  error: v.nullable(Failure),
});
export type CopiesStatus = v.InferOutput<typeof CopiesStatus>;

const byAddress = v.object({ address: Address });
const byId = v.object({ id: v.string() });

export const copyCalls = {
  peers: { input: NoInput, output: v.array(PeerStatus), scope: "read", route: "mux" },
  /** Runs the peer's wake, and returns once its link is up. */
  "peer.wake": { input: v.object({ name: v.string() }), output: Done, scope: "prompt", route: "mux" },
  /** Dials now, and returns once the copies are current and on disk. */
  sync: { input: v.object({ peer: v.optional(v.string()) }), output: Done, scope: "read", route: "mux" },
  copies: { input: NoInput, output: CopiesStatus, scope: "read", route: "mux" },
  /** The range that this machine's copy holds, or null if it has none. */
  copy: {
    input: byAddress,
    output: v.nullable(v.object({ start: Cursor, end: Cursor, bytes: Count })),
    scope: "read",
    route: "mux",
  },
  "copy.drop": { input: byAddress, output: Done, scope: "owner", route: "mux" },
  "copy.pin": {
    input: v.object({ address: Address, pinned: v.boolean() }),
    output: Done,
    scope: "write",
    route: "mux",
  },
  outbox: { input: NoInput, output: v.array(OutboxItem), scope: "read", route: "mux" },
  /** Queues a held prompt again, for the history that its session has now. */
  "outbox.send": { input: byId, output: Done, scope: "prompt", route: "mux" },
  "outbox.drop": { input: byId, output: Done, scope: "prompt", route: "mux" },
} satisfies Record<string, CallDefinition>;
