import type { CallDefinition } from "./definition.ts";

export const daemonCalls = {} satisfies Record<string, CallDefinition>;
