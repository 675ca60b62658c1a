import type { CallDefinition } from "./definition.ts";

export const agentCalls = {} satisfies Record<string, CallDefinition>;
