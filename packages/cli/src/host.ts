// `afterseq/host`: for Node.

export {
  type AcpAgentOptions,
  type Agent,
  type AgentCallback,
  type Answer as AgentAnswer,
  acpAgent,
  type Briefing,
  type Conversation,
  type Follower,
  type FollowOptions,
  findTranscriptFolders,
  followTranscripts,
  forkSession,
  type ImportOptions,
  importTranscripts,
  type Ownership,
  ownershipOf,
  type Request as AgentRequest,
  type Runner,
  type RunnerOptions,
  runAgents,
  type Turn,
} from "#agents";
export {
  agentLimits,
  type Follow,
  type ForkOptions,
  type Gap,
  type ImportResult,
  type ModelCall,
  type SearchHit,
  type SearchResult,
  sumUsage,
  type TranscriptFolder,
  type UsageReport,
  type UsageTotals,
  type UsageTurn,
} from "#core";
export * from "#core/public";
export { type JournalHost, type JournalOptions, type MoveOptions, moveSession, openJournal } from "#journal";
export {
  type AcpOptions,
  type Message,
  type Messages,
  type MessagesOptions,
  openRetention,
  type RetentionOptions,
  readMessages,
  restrict,
  type ServeOptions,
  type Server,
  type StdioOptions,
  type StdioServer,
  serve,
  serveAcp,
  serveMcp,
  servePort,
} from "#server";
export { connectDaemon } from "./exports/daemon.ts";
export { type InsightsOptions, openInsights } from "./exports/insights.ts";
export { tokenFile } from "./exports/token-file.ts";
export { execPeer } from "./machines/exec.ts";
export { type CommandLine, probeCommand, wakeCommand } from "./machines/shell.ts";
export { sshPeer } from "./machines/ssh.ts";
