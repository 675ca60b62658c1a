import * as v from "valibot";
import { Address } from "../address.ts";
import { AfterseqError } from "../error.ts";
import type { CallDefinition } from "./definition.ts";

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
  /** One session's output that waits for the disk. */
  unwrittenBytes: 64 * 1024 * 1024,
} as const;

export function noAgent(address: string): AfterseqError {
  const advice = `Go on with one: \`afterseq fork ${address} --agent NAME\`.`;
  return new AfterseqError("unsupported", `"${address}" has no agent. ${advice}`);
}

export const agentCalls = {
  /** The agents of this host, or of the host that `address` names. That session need not exist. */
  "agent.ls": {
    input: v.object({ address: v.optional(Address) }),
    output: v.array(v.object({ name: v.string() })),
    scope: "read",
    route: "address",
  },
} satisfies Record<string, CallDefinition>;
