import { type Command, Option } from "commander";
import {
  AfterseqError,
  counted,
  everyWorkspace,
  Grant,
  isLoopback,
  parse,
  type RetentionPolicy,
  type Source,
  type TokenInfo,
} from "#core";
import { type AddCommands, command } from "../command.ts";
import type { Context } from "../context.ts";
import { table } from "../terminal/table.ts";
import { formatDuration, formatTime, parseDuration } from "../terminal/time.ts";

export const frontCommands: AddCommands = (program, context) => {
  tokenCommands(command(program, "token", "make, list and revoke tokens", "token ls"), context);
  retentionCommands(command(program, "retention", "bound what a host keeps and runs", "retention ls"), context);

  const workspace = ["--workspace <name>", "reach only this workspace's sessions"] as const;
  command(
    program,
    "mcp",
    "speak MCP on stdio, so that an agent can run and read other agents",
    "claude mcp add afterseq -- afterseq mcp",
  )
    .option(...workspace)
    .action(async (flags: { workspace?: string }) => {
      const { serveMcp } = await import("#server");
      await (await serveMcp({ source: await promptingSource(context, flags.workspace) })).closed;
    });

  command(program, "acp", "speak ACP on stdio, so that an editor can open any chat", "acp --peer vm --agent claude")
    .option("--peer <name>", "start new chats on this peer")
    .option("--agent <name>", "the agent of new chats (default: the only one)")
    .option("--wake", "let a prompt resume a machine that is paused")
    .option(...workspace)
    .action(
      async ({ workspace, ...options }: { peer?: string; agent?: string; wake?: boolean; workspace?: string }) => {
        const { serveAcp } = await import("#server");
        await (await serveAcp({ ...options, source: await promptingSource(context, workspace) })).closed;
      },
    );
};

/** No more than an editor or an agent has use for. */
async function promptingSource(context: Context, workspace: string | undefined): Promise<Source> {
  const grant = parse(Grant, { scope: "prompt", peers: workspace === undefined, workspace }, "option");
  const [{ restrict }, { source }] = await Promise.all([import("#server"), context.connect()]);
  return restrict(source, grant);
}

interface TokenFlags {
  scope: "read" | "prompt" | "write";
  workspace?: string;
  peers?: boolean;
  qr?: boolean;
}

function reachOf({ peers, workspace }: TokenInfo): string {
  if (workspace !== undefined) return `workspace ${workspace}`;
  return peers ? "this host and its peers" : "this host";
}

function tokenCommands(parent: Command, context: Context): void {
  const scope = new Option(
    "--scope <scope>",
    "read; prompt, which also runs agents; or write, which also appends and deletes",
  );
  command(
    parent,
    "add <name>",
    "make a token, and print its link",
    "token add phone --scope prompt --peers --qr",
    "token add bot --scope write --workspace acme",
  )
    .addOption(scope.choices(["read", "prompt", "write"]).makeOptionMandatory())
    .option("--workspace <name>", "reach only this workspace's sessions")
    .option("--peers", "reach this machine's peers too")
    .option("--qr", "also draw the link as a QR code, on stderr")
    .action(async (name: string, { qr, ...grant }: TokenFlags) => {
      const added = await (await context.connect()).call("token.add", { name, ...grant });
      context.result(added, () => added.link);
      if (qr) await drawLink(context, added.link);
      if (context.json) return;
      context.note(`This link may ${added.scope} on ${reachOf(added)}. It is shown only once: keep it secret.`);
    });

  command(parent, "ls", "list the tokens", "token ls").action(async () => {
    const tokens = await (await context.connect()).call("tokens", {});
    const rows = tokens.map((token) => [token.name, token.scope, reachOf(token), formatTime(token.createdAt)]);
    context.result(tokens, () => (rows.length > 0 ? table(["NAME", "SCOPE", "REACH", "CREATED"], rows) : undefined));
    if (rows.length === 0 && !context.json) context.note("No tokens. `afterseq token add` makes one.");
  });

  command(parent, "rm <name>", "revoke a token, and close its connections", "token rm phone").action(
    async (name: string) => {
      await (await context.connect()).call("token.remove", { name });
      context.result({ name }, () => `Revoked ${name}.`);
    },
  );
}

async function drawLink(context: Context, link: string): Promise<void> {
  const { renderUnicodeCompact } = await import("uqr");
  const lines = renderUnicodeCompact(link, { border: 2 }).split("\n");
  // White on black whatever the terminal's theme, since not every camera reads a code in reverse.
  process.stderr.write(
    lines.map((line) => (process.stderr.isTTY ? `\x1b[97;40m${line}\x1b[0m\n` : `${line}\n`)).join(""),
  );
  if (!isLoopback(new URL(link).hostname)) return;
  context.note("Only this machine can open this link. For another device, run `serve --public-url URL` behind TLS.");
}

interface RetentionFlags {
  workspace?: string;
  idle?: string;
  maxSessions?: string;
  maxRunning?: string;
}

/** Undefined leaves a bound as it is, and null lifts it. */
function bound(text: string | undefined, read: (text: string) => number): number | null | undefined {
  if (text === undefined) return undefined;
  return text === "off" ? null : read(text);
}

function count(text: string): number {
  if (/^\d{1,15}$/.test(text)) return Number(text);
  throw new AfterseqError("invalid", `"${text}" is not a count. Give a whole number, or off.`);
}

/** In the largest unit that loses nothing, since 36h is not 1d when it decides what is deleted. */
function exactly(ms: number): string {
  const whole = formatDuration(ms);
  const rest = ms - parseDuration(whole);
  return rest > 0 ? whole + exactly(rest) : whole;
}

function policyTable(policies: RetentionPolicy[]): string {
  const subject = (workspace: string | null): string =>
    workspace === everyWorkspace ? "* (every workspace)" : (workspace ?? "(sessions in no workspace)");
  const rows = policies.map(({ workspace, idleMs, maxSessions, maxRunning }) => [
    subject(workspace),
    idleMs === undefined ? "-" : exactly(idleMs),
    String(maxSessions ?? "-"),
    String(maxRunning ?? "-"),
  ]);
  return table(["WORKSPACE", "IDLE", "MAX SESSIONS", "MAX RUNNING"], rows);
}

function retentionCommands(parent: Command, context: Context): void {
  const workspace = [
    "--workspace <name>",
    "a workspace, or '*' for every one (default: the sessions in none)",
  ] as const;
  command(
    parent,
    "set",
    "delete old sessions for good, now and from now on; never a running or pinned one",
    "retention set --idle 90d",
    "retention set --workspace acme --max-sessions 1000 --max-running 4",
  )
    .option(...workspace)
    .option("--idle <duration>", "delete sessions with no record for this long; or off")
    .option("--max-sessions <n>", "delete all but this many of the most recently active; or off")
    .option("--max-running <n>", "make prompts wait while this many turns run; or off")
    .action(async (flags: RetentionFlags) => {
      const bounds = {
        idleMs: bound(flags.idle, parseDuration),
        maxSessions: bound(flags.maxSessions, count),
        maxRunning: bound(flags.maxRunning, count),
      };
      if (Object.values(bounds).every((each) => each === undefined)) {
        throw new AfterseqError("invalid", "Give --idle, --max-sessions or --max-running.");
      }
      const set = await (await context.connect()).call("retention.set", { workspace: flags.workspace, ...bounds });
      context.result(set, () => `${policyTable([set])}\nDeleted ${counted(set.deleted, "session")}.`);
    });

  command(parent, "ls", "list the policies", "retention ls").action(async () => {
    const policies = await (await context.connect()).call("retention", {});
    context.result(policies, () => (policies.length > 0 ? policyTable(policies) : "Retention is off."));
  });

  command(parent, "rm", "lift every bound of one policy", "retention rm --workspace acme")
    .option(...workspace)
    .action(async (flags: RetentionFlags) => {
      const host = await context.connect();
      const subject = flags.workspace ?? null;
      if (!(await host.call("retention", {})).some((policy) => policy.workspace === subject)) {
        throw new AfterseqError("not_found", "There is no such policy. `afterseq retention ls` lists them.");
      }
      const lifted = { workspace: subject, idleMs: null, maxSessions: null, maxRunning: null };
      context.result(await host.call("retention.set", lifted), () => "Removed the policy.");
    });
}
