import * as v from "valibot";
import { Address, SessionId } from "../address.ts";
import { AfterseqError } from "../error.ts";
import { WorkspaceName } from "../grant.ts";
import { Count, Cursor } from "../records/cursor.ts";
import { Row } from "../rows/row.ts";
import { type Source, Time } from "../source.ts";
import { type CallDefinition, Done, NoInput } from "./definition.ts";
import type { CallInput } from "./table.ts";

/** The default limits on agents and their turns. */
export const agentLimits = {
  /** Prompts that wait in one session. */
  queuedPrompts: 32,
  /** Turns that run at once on a host. */
  runningTurns: 64,
  /** Idle agents that are kept, and for how long. */
  idleAgents: 8,
  idleMs: 10 * 60 * 1000,
  /** From starting an agent's process until it has a session. */
  startMs: 60_000,
  /** How long a cancelled agent has to stop before it is ended. */
  cancelMs: 5000,
  /** The transcript given to an agent that cannot resume from its own memory. */
  briefingChars: 120_000,
  /** Requests that an agent's process may have open, and the fields of a form that it asks to have filled. */
  waitingRequests: 256,
  formFields: 32,
  /** The history that a fork carries, as stored. */
  forkBytes: 256 * 1024 * 1024,
  /** From starting a launcher until it prints a link, and from then until the machine answers. */
  launchMs: 10 * 60 * 1000,
  launchDialMs: 60_000,
  /** One session's output that waits for the disk. */
  unwrittenBytes: 64 * 1024 * 1024,
} as const;

export function noAgent(address: string): AfterseqError {
  const advice = `Go on with one: \`afterseq fork ${address} --agent NAME\`.`;
  return new AfterseqError("unsupported", `"${address}" has no agent. ${advice}`);
}

const Name = v.pipe(
  v.string(),
  v.regex(/^[\p{L}\p{N}][\p{L}\p{N}._-]{0,47}$/u, "use up to 48 letters, digits, dots, dashes and underscores"),
);
const Word = v.pipe(v.string(), v.excludes("\0", "it must not contain NUL"));
const program = {
  name: Name,
  command: v.pipe(
    v.array(Word),
    v.check((words) => Boolean(words[0]), "give the program to run"),
  ),
  /** The PATH to run it with. By default, the daemon's. */
  path: v.optional(Word),
};

export const AgentDefinition = v.object({
  ...program,
  root: Word,
  mode: v.optional(v.string()),
  workspaces: v.optional(v.array(WorkspaceName)),
});
export type AgentDefinition = v.InferOutput<typeof AgentDefinition>;

export const LauncherDefinition = v.object({ ...program, cwd: Word, insecureHttp: v.optional(v.boolean()) });
export type LauncherDefinition = v.InferOutput<typeof LauncherDefinition>;

export const Forked = v.object({
  row: Row,
  /** What the transcript for the new agent holds, and whether the chat's start did not fit. Null with no agent. */
  given: v.nullable(v.object({ messages: Count, toolCalls: Count, partial: v.boolean() })),
  /** A sentence for each part of the chat that the fork lacks. */
  missing: v.array(v.string()),
  /** All of this, and that files do not travel, in sentences to show. */
  summary: v.array(v.string()),
});
export type Forked = v.InferOutput<typeof Forked>;

const forking = {
  address: Address,
  /** `ID`, `PEER/ID` or `PEER/`. By default, a random id on this host. */
  to: v.optional(Address),
  /** The last record to take. */
  at: v.optional(Count),
  /** By default, the one of the same name, or else the new host's only one. A chat that had none gets none. */
  agent: v.optional(Name),
  cwd: v.optional(Word),
};
const byName = v.object({ name: v.string() });

export const agentCalls = {
  /** The agents that a session at `address` may use. It need not exist. By default, one of this host's. */
  "agent.ls": {
    input: v.object({ address: v.optional(Address) }),
    output: v.array(byName),
    scope: "read",
    route: "address",
  },
  "agent.definitions": { input: NoInput, output: v.array(AgentDefinition), scope: "owner", route: "host" },
  "agent.add": { input: AgentDefinition, output: Done, scope: "owner", route: "host" },
  /** Well-known agents that are installed here and not yet added. */
  "agent.found": {
    input: NoInput,
    output: v.array(v.object({ name: v.string(), label: v.string() })),
    scope: "owner",
    route: "host",
  },
  /** Adds one of those. It names no program, so unlike `agent.add` it is answered through the port. */
  "agent.adopt": {
    input: v.object({ name: v.string(), root: v.optional(Word) }),
    output: Done,
    scope: "owner",
    route: "host",
  },
  "agent.rm": { input: byName, output: Done, scope: "owner", route: "host" },
  "launcher.ls": { input: NoInput, output: v.array(LauncherDefinition), scope: "owner", route: "host" },
  "launcher.add": { input: LauncherDefinition, output: Done, scope: "owner", route: "host" },
  "launcher.rm": { input: byName, output: Done, scope: "owner", route: "host" },

  // A fork is three calls because each reaches further than the last, and so takes more of a token.
  fork: { input: v.object({ ...forking, to: v.optional(SessionId) }), output: Forked, scope: "prompt", route: "host" },
  "fork.peer": { input: v.object(forking), output: Forked, scope: "prompt", route: "mux" },
  /** The launched machine becomes a peer, under the name in `to` if that has one. */
  "fork.launch": { input: v.object({ ...forking, launch: Name }), output: Forked, scope: "owner", route: "host" },
  /** Adds history after `cursor` to a session that was created with the metadata `forking`. `last` opens it for use. */
  "fork.receive": {
    input: v.object({ address: Address, cursor: Cursor, json: v.string(), times: v.array(Time), last: v.boolean() }),
    output: Cursor,
    scope: "write",
    route: "address",
  },
} satisfies Record<string, CallDefinition>;

export interface ForkOptions extends CallInput<"fork.peer"> {
  /** The launcher that starts the machine to go on on. */
  launch?: string | undefined;
}

/** Has a daemon go on with a chat in a new session: on itself, on a peer, or on a machine that it launches. */
export function fork(daemon: Pick<Source, "call">, { launch, ...input }: ForkOptions): Promise<Forked> {
  if (launch !== undefined) return daemon.call("fork.launch", { ...input, launch });
  return daemon.call(input.to?.includes("/") ? "fork.peer" : "fork", input);
}
