import * as v from "valibot";
import { Address, Key, PeerName } from "../address.ts";
import { Count, Cursor, Generation } from "../records/cursor.ts";
import { HostId, Verdict } from "../records/verdict.ts";
import { Row, StoredRow } from "../rows/row.ts";
import { type CallDefinition, Done } from "./definition.ts";

/** Stands for this machine where a move takes a peer. */
export const thisMachine = ".";

/** What an idempotency key stands for. `content` is a checksum of the append, to tell a repeat from a reuse. */
export const Receipt = v.object({ key: Key, content: Count, head: Cursor });
export type Receipt = v.InferOutput<typeof Receipt>;

/** One move of one generation. `hostId` is the host at its other end, and `moves` counts the generation's moves. */
const Leg = v.object({ address: Address, generation: Generation, hostId: HostId, moves: Count });
export type Leg = v.InferOutput<typeof Leg>;

/** Blocks are in base64. */
const Cargo = v.object({ blocks: v.array(v.string()), receipts: v.array(Receipt) });

const step = { scope: "write", route: "address" } as const;

/** `move` is the whole of it. The others are its steps, each of which can be repeated. */
export const moveCalls = {
  /** Hands a session to a peer, or to this machine, cursors intact. Repeating it finishes it. */
  move: {
    input: v.object({
      address: Address,
      peer: v.union([v.literal(thisMachine), PeerName]),
      /** Call off a move that has not arrived. */
      cancel: v.optional(v.boolean()),
    }),
    output: Row,
    scope: "owner",
    route: "host",
  },
  /** Where this machine reaches a session that moved to `hostId`, or null if it knows no such host. */
  "move.find": {
    input: v.object({ from: Address, hostId: HostId }),
    output: v.nullable(Address),
    scope: "read",
    route: "mux",
  },
  /** What a host has under an id, arriving or not, and of a generation. */
  "move.state": {
    input: v.object({ address: Address, generation: v.optional(Generation) }),
    output: v.object({ hostId: HostId, row: v.nullable(StoredRow), tombstone: v.nullable(Verdict) }),
    ...step,
  },

  // At the host that it leaves.
  "move.freeze": { input: Leg, output: StoredRow, ...step },
  /** Blocks after `cursor` and receipts after `key`. Both are empty at the end. */
  "move.read": { input: v.object({ address: Address, cursor: Cursor, key: v.string() }), output: Cargo, ...step },
  "move.finish": { input: Leg, output: Done, ...step },
  "move.thaw": { input: Leg, output: Done, ...step },

  // At the host that it goes to.
  /** Gives the end of what has been received so far. */
  "move.begin": { input: Leg, output: Cursor, ...step },
  "move.receive": { input: v.object({ ...Leg.entries, ...Cargo.entries }), output: Cursor, ...step },
  "move.arrive": { input: v.object({ ...Leg.entries, row: StoredRow }), output: Done, ...step },
  /** Drops what was received, and sees to it that this move never arrives. */
  "move.refuse": { input: Leg, output: Done, ...step },
} satisfies Record<string, CallDefinition>;
