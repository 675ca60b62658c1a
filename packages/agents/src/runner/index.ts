export type * from "./agent.ts";
export type { Briefing } from "./briefing.ts";
export { type Ownership, ownershipOf } from "./ownership.ts";
export { type Runner, type RunnerOptions, runAgents } from "./runner.ts";
