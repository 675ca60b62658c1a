import type { CallDefinition } from "./definition.ts";

export const accessCalls = {} satisfies Record<string, CallDefinition>;
