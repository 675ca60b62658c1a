import type { CallDefinition } from "./definition.ts";

export const importCalls = {} satisfies Record<string, CallDefinition>;
