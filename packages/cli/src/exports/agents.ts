export {
  type AcpAgentOptions,
  type Agent,
  type AgentCallback,
  type Answer as AgentAnswer,
  acpAgent,
  type Briefing,
  type Conversation,
  forkSession,
  type Ownership,
  ownershipOf,
  type Request as AgentRequest,
  type Runner,
  type RunnerOptions,
  runAgents,
  type Turn,
} from "#agents";
export { agentLimits, type Forked, type ForkOptions, fork } from "#core";
