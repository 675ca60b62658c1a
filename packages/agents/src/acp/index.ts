export { type AcpAgentOptions, acpAgent } from "./agent.ts";
export { installedAgents } from "./known.ts";
export type { Environment } from "./process.ts";
