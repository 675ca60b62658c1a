import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

export interface KnownAgent {
  name: string;
  label: string;
  command: [string, ...string[]];
}

const known: KnownAgent[] = [
  { name: "opencode", label: "opencode", command: ["opencode", "acp"] },
  { name: "claude", label: "Claude Code", command: ["claude-agent-acp"] },
  { name: "codex", label: "Codex", command: ["codex-acp"] },
];

/** The well-known agents whose programs are on the PATH. */
export function installedAgents(): KnownAgent[] {
  const folders = process.env.PATH?.split(delimiter) ?? [];
  return known.filter(({ command: [program] }) => folders.some((folder) => existsSync(join(folder, program))));
}
