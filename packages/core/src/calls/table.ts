import type * as v from "valibot";
import { AfterseqError, parse } from "../error.ts";
import type { Source } from "../source.ts";
import { accessCalls } from "./access.ts";
import { agentCalls } from "./agents.ts";
import { copyCalls } from "./copies.ts";
import { daemonCalls } from "./daemon.ts";
import { importCalls } from "./imports.ts";
import { insightCalls } from "./insights.ts";
import { machineCalls } from "./machines.ts";
import { moveCalls } from "./moves.ts";
import { promptCalls } from "./prompts.ts";
import { sessionCalls } from "./sessions.ts";

/** Every query and command, by name. */
export const calls = {
  ...sessionCalls,
  ...moveCalls,
  ...promptCalls,
  ...copyCalls,
  ...daemonCalls,
  ...importCalls,
  ...agentCalls,
  ...machineCalls,
  ...insightCalls,
  ...accessCalls,
};

export type CallName = keyof typeof calls;
export type CallInput<N extends CallName> = v.InferOutput<(typeof calls)[N]["input"]>;
export type CallOutput<N extends CallName> = v.InferOutput<(typeof calls)[N]["output"]>;
export type CallHandlers = { [N in CallName]?: (input: CallInput<N>) => CallOutput<N> | Promise<CallOutput<N>> };

export function isCallName(name: string): name is CallName {
  return Object.hasOwn(calls, name);
}

export function parseCallInput<N extends CallName>(name: N, input: unknown): CallInput<N> {
  return parse(calls[name].input, input, `input to ${name}`);
}

export function parseCallOutput<N extends CallName>(name: N, output: unknown): CallOutput<N> {
  return parse(calls[name].output, output, `reply to ${name}`);
}

/** The session that a call is about, if it is about one. */
export function addressOf(input: object): string | undefined {
  return "address" in input && typeof input.address === "string" ? input.address : undefined;
}

/** A Source's `call` that answers from `handlers` and leaves the rest to `next`. */
export function answering(handlers: CallHandlers, next?: Source["call"]): Source["call"] {
  return async (name, input) => {
    const handler = handlers[name];
    if (handler) return handler(input);
    if (next) return next(name, input);
    throw new AfterseqError("unsupported", `This host does not offer "${name}".`);
  };
}
