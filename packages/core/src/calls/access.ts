import * as v from "valibot";
import { parse } from "../error.ts";
import { Grant, WorkspaceName } from "../grant.ts";
import { Count } from "../records/cursor.ts";
import { type CallDefinition, Done, NoInput } from "./definition.ts";

/** The id that a workspace's session has on its host. Without `id`, what all of them start with. */
export function inWorkspace(workspace: string, id = ""): string {
  return `@ws:${workspace}:${id}`;
}

/** The workspace that a session belongs to, if any. Takes an id, or an address that ends in one. */
export function workspaceOf(address: string): string | undefined {
  return /(?:^|\/)@ws:([A-Za-z0-9][\w.-]{0,63}):[^/]+$/.exec(address)?.[1];
}

/** The address of the session that a workspace, on a peer, knows as `id`. Either may be left out. */
export function addressIn(
  { workspace, peer }: { workspace?: string | undefined; peer?: string | undefined },
  id: string,
): string {
  const onHost = workspace === undefined ? id : inWorkspace(parse(WorkspaceName, workspace, "workspace"), id);
  return peer === undefined ? onHost : `${peer}/${onHost}`;
}

const TokenName = v.pipe(
  v.string(),
  v.regex(/^[A-Za-z0-9][\w.@-]{0,99}$/, "use up to 100 ASCII letters, digits, dots, dashes, underscores and @"),
);

export const TokenInfo = v.object({ name: TokenName, ...Grant.entries, createdAt: v.number() });
/** All that a host can tell of a token. It keeps only a hash of the token itself. */
export type TokenInfo = v.InferOutput<typeof TokenInfo>;

/** Stands for every workspace, in the retention policy that fills in what a workspace's own leaves unset. */
export const everyWorkspace = "*";

/** Null stands for the sessions that are in no workspace. */
const PolicySubject = v.nullable(v.union([WorkspaceName, v.literal(everyWorkspace)], "not a workspace's name, nor *"));
const Bound = v.pipe(Count, v.minValue(1, "it must be at least 1"));

export const RetentionPolicy = v.object({
  workspace: PolicySubject,
  /** Sessions whose last record is older than this are deleted. */
  idleMs: v.optional(Bound),
  /** Sessions beyond this many of the most recently active are deleted. */
  maxSessions: v.optional(Bound),
  /** While this many turns run, further prompts wait. */
  maxRunning: v.optional(Bound),
});
export type RetentionPolicy = v.InferOutput<typeof RetentionPolicy>;

export const accessCalls = {
  /** What the caller's token allows. */
  grant: { input: NoInput, output: Grant, scope: "read", route: "host" },
  tokens: { input: NoInput, output: v.array(TokenInfo), scope: "owner", route: "host" },
  "token.add": {
    input: v.object({
      name: TokenName,
      scope: v.picklist(["read", "prompt", "write"], "choose read, prompt or write"),
      workspace: v.optional(WorkspaceName),
      peers: v.optional(v.boolean()),
    }),
    output: v.object({ ...TokenInfo.entries, token: v.string(), link: v.string() }),
    scope: "owner",
    route: "host",
  },
  /** Also closes every socket and stream that the token opened. */
  "token.remove": { input: v.object({ name: v.string() }), output: Done, scope: "owner", route: "host" },
  retention: { input: NoInput, output: v.array(RetentionPolicy), scope: "owner", route: "host" },
  /** Changes the bounds that it names, where null lifts one, and returns once what is past them is deleted. */
  "retention.set": {
    input: v.object({
      workspace: v.optional(PolicySubject),
      idleMs: v.nullish(Bound),
      maxSessions: v.nullish(Bound),
      maxRunning: v.nullish(Bound),
    }),
    output: v.object({ ...RetentionPolicy.entries, deleted: Count }),
    scope: "owner",
    route: "host",
  },
} satisfies Record<string, CallDefinition>;
