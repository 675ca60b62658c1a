import * as v from "valibot";
import { Address } from "../address.ts";
import { Failure } from "../error.ts";
import { limits } from "../limits.ts";
import { Count, Cursor, Generation } from "../records/cursor.ts";
import { BriefRow, Row } from "../rows/row.ts";
import { metadataFits } from "../rows/row-fold.ts";
import { Snapshot } from "../rows/snapshot.ts";
import { Time } from "../source.ts";
import { type CallDefinition, Done, NoInput } from "./definition.ts";

export const Title = v.pipe(v.string(), v.maxLength(limits.titleChars, `at most ${limits.titleChars} characters`));

export const Damage = v.object({
  /** Null when it cannot be traced to one session. */
  address: v.nullable(v.string()),
  message: v.string(),
});
export type Damage = v.InferOutput<typeof Damage>;

export const Verification = v.object({ sessions: Count, records: Count, damage: v.array(Damage) });
export type Verification = v.InferOutput<typeof Verification>;

export const sessionCalls = {
  /** Also serves as a round trip. */
  meta: {
    input: NoInput,
    output: v.object({ hostId: v.nullable(v.string()), error: v.nullable(Failure) }),
    scope: "read",
    route: "host",
  },
  /** Newest first. `prefix` keeps the addresses that start so. `waiting` lets a host leave out rows with no request. */
  list: {
    input: v.object({
      prefix: v.optional(v.string()),
      waiting: v.optional(v.boolean()),
      /** The caller wants only this many that are not rescued, after that time and address. A source may give all. */
      page: v.optional(
        v.object({
          count: Count,
          after: v.optional(v.tuple([v.number(), v.string()])),
          /** Nor does it want this machine's sessions that run in another folder than these. */
          folders: v.optional(v.array(v.string())),
        }),
      ),
    }),
    output: v.array(Row),
    scope: "read",
    route: "host",
  },
  /** `list`, with less of each row. It is answered only over a link. */
  "list.brief": {
    input: v.object({ prefix: v.optional(v.string()) }),
    output: v.array(BriefRow),
    scope: "read",
    route: "host",
  },
  row: { input: v.object({ address: Address }), output: Row, scope: "read", route: "address" },
  /** The cursor at a seq. */
  locate: {
    input: v.object({ address: Address, generation: Generation, seq: Count }),
    output: Cursor,
    scope: "read",
    route: "address",
  },
  /** A mux answers from its copy, after giving a link that is on its way up to `waitMs` to bring it up to date. */
  snapshot: {
    input: v.object({
      address: Address,
      records: v.optional(v.pipe(Count, v.minValue(1), v.maxValue(100_000))),
      waitMs: v.optional(v.pipe(Count, v.maxValue(60_000))),
    }),
    output: Snapshot,
    scope: "read",
    route: "address",
  },
  create: {
    input: v.object({
      address: Address,
      title: v.optional(Title),
      agent: v.optional(v.pipe(v.string(), v.nonEmpty(), v.maxLength(limits.idBytes))),
      cwd: v.optional(v.pipe(v.string(), v.maxLength(4096))),
      metadata: v.optional(
        v.pipe(
          v.record(v.string(), v.string()),
          v.check((metadata) => metadataFits(metadata), `at most ${limits.metadataChars} characters as JSON`),
        ),
      ),
      createdAt: v.optional(Time),
      /** Its first events, from `encodeEvents`, committed with it. */
      json: v.optional(v.string()),
    }),
    output: Row,
    scope: "prompt",
    route: "address",
  },
  /** With `ifCursor`, fails with `conflict` unless the head is exactly there. */
  remove: {
    input: v.object({ address: Address, generation: Generation, ifCursor: v.optional(Cursor) }),
    output: Done,
    scope: "write",
    route: "address",
  },
  /** Checks every record of the journal. */
  verify: { input: NoInput, output: Verification, scope: "owner", route: "host" },
} satisfies Record<string, CallDefinition>;
