import { realpath, stat } from "node:fs/promises";
import { homedir } from "node:os";
import { isAbsolute, relative, resolve, sep } from "node:path";
import { AfterseqError, agentLimits } from "#core";
import type { Agent, Conversation, Output } from "../runner/agent.ts";
import { AgentProcess, type Environment } from "./process.ts";
import { AcpSession } from "./session.ts";

export interface AcpAgentOptions {
  /** The program and its arguments. No shell reads them. */
  command: readonly string[];
  /** Sessions run in this folder or under it. By default, the current one. */
  root?: string | undefined;
  /** By default, this process's. `AFTERSEQ_` variables and links are always taken out. */
  env?: Environment | (() => Environment) | undefined;
  /** The ACP mode to put each session in. */
  mode?: string | undefined;
  /** If given, only these workspaces' sessions may use it. */
  workspaces?: readonly string[] | undefined;
  /** How long it may take to start. */
  startMs?: number | undefined;
}

/** An agent that speaks ACP on its stdio. Each session gets a process of its own. */
export function acpAgent(options: AcpAgentOptions): Agent {
  const { command, env = process.env, mode, workspaces, startMs = agentLimits.startMs } = options;
  const root = resolve(options.root ?? ".");
  const folder = (cwd: string | undefined): Promise<string> => folderUnder(root, cwd ?? ".");
  const open = (output: Output): Conversation => {
    let session: AcpSession | undefined;
    return {
      async prompt(turn) {
        if (!session?.continues(turn)) {
          await session?.close();
          // Checked again: the session may have moved here, or its folder have become a link.
          const cwd = await folder(turn.row.cwd ?? undefined);
          if (turn.signal.aborted) return "cancelled";
          const running = new AgentProcess(command, cwd, { ...(typeof env === "function" ? env() : env), PWD: cwd });
          session = new AcpSession(running, output, { cwd, mode, startMs });
        }
        return session.prompt(turn);
      },
      close: async () => session?.close(),
    };
  };
  return { folder, open, workspaces };
}

/** The real path of `cwd`. What lies outside `root` is refused in the same words, whether it exists or not. */
async function folderUnder(root: string, cwd: string): Promise<string> {
  const realRoot = await realpath(root).catch(() => undefined);
  if (realRoot === undefined)
    throw new AfterseqError("agent", `The agent's root, ${root}, does not exist on its host.`);
  // No shell on this machine has seen a folder that was named on another.
  const named = cwd === "~" || cwd.startsWith("~/") ? homedir() + cwd.slice(1) : cwd;
  const real = await realpath(resolve(realRoot, named)).catch(() => undefined);
  if (real !== undefined) {
    const path = relative(realRoot, real);
    if (path.split(sep)[0] !== ".." && !isAbsolute(path) && (await stat(real)).isDirectory()) return real;
  }
  const advice = "Choose another, or add the agent with a wider --root.";
  throw new AfterseqError("forbidden", `${cwd} is not a folder under the agent's root, ${root}. ${advice}`);
}
