import type { CallDefinition } from "./definition.ts";

export const machineCalls = {} satisfies Record<string, CallDefinition>;
