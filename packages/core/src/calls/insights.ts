import type { CallDefinition } from "./definition.ts";

export const insightCalls = {} satisfies Record<string, CallDefinition>;
