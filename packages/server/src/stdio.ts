// The front ends that speak over a pair of streams. Each loads its protocol's SDK only when it is used.

import type { Readable, Writable } from "node:stream";
import { Host, type Source } from "#core";
import { sourceOf } from "./serve.ts";

export interface Stdio {
  input: Readable;
  output: Writable;
}

/** The streams are by default this process's stdin and stdout. */
export interface StdioOptions extends Partial<Stdio> {
  /** All of it is offered. Narrow it with `restrict`, or `connect` with a narrow token. */
  source: Host | Source;
}

export interface AcpOptions extends StdioOptions {
  /** The machine that new chats start on. */
  peer?: string | undefined;
  /** The agent of new chats. By default, the only one. */
  agent?: string | undefined;
  /** Whether a prompt resumes a machine that is paused. */
  wake?: boolean | undefined;
}

export interface StdioServer {
  /** Resolves when the client has gone. Turns that it started go on. */
  closed: Promise<void>;
  close(): Promise<void>;
}

const stdioOf = ({ input = process.stdin, output = process.stdout }: Partial<Stdio>): Stdio => ({ input, output });

/** Offers a source to an agent, as MCP tools. */
export async function serveMcp(options: StdioOptions): Promise<StdioServer> {
  const { mcpServer } = await import("./mcp/server.ts");
  return mcpServer(new Host(sourceOf(options.source)), stdioOf(options));
}

/** Offers a source to an editor, as one ACP agent. */
export async function serveAcp(options: AcpOptions): Promise<StdioServer> {
  const { acpServer } = await import("./acp/server.ts");
  return acpServer(new Host(sourceOf(options.source)), stdioOf(options), options);
}
