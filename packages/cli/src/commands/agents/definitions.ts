import { statSync } from "node:fs";
import { delimiter, resolve } from "node:path";
import { AfterseqError } from "#core";
import type { Context } from "../../context.ts";
import { table } from "../../terminal/table.ts";
import { pasteable, safeLine } from "../../terminal/text.ts";

export interface AgentFlags {
  root?: string;
  mode?: string;
  workspace?: string[];
}

function kindAt(path: string): "file" | "folder" | undefined {
  try {
    return statSync(path).isDirectory() ? "folder" : "file";
  } catch {
    return undefined;
  }
}

/** The command as this shell would run it, wherever it is run later: files by their full paths, programs by this PATH. */
function programOf(context: Context, words: string[]): { command: string[]; path: string | undefined } {
  const path = process.env.PATH;
  const command = words.map((word, i) =>
    (i === 0 ? /\// : /[/.]/).test(word) && kindAt(word) === "file" ? resolve(word) : word,
  );
  const [program = ""] = command;
  if (!(path ?? "").split(delimiter).some((folder) => kindAt(resolve(folder, program)) === "file")) {
    context.note(`There is no program "${program}" here yet. Install it before this is used.`);
  }
  return { command, path };
}

const quoted = (command: string[]): string => command.map(pasteable).join(" ");

export async function addAgent(context: Context, name: string, words: string[], flags: AgentFlags): Promise<void> {
  const root = resolve(flags.root ?? ".");
  if (kindAt(root) !== "folder") throw new AfterseqError("invalid", `The root, ${root}, is not a folder.`);
  const { path, command } = programOf(context, words);
  const definition = { name, command, root, mode: flags.mode, workspaces: flags.workspace };
  await (await context.connect()).call("agent.add", { ...definition, path });
  context.result(definition, () => safeLine(`Added ${name}, to run under ${root}. Next: afterseq new --agent ${name}`));
}

export async function listAgents(context: Context, peer: string | undefined): Promise<void> {
  const host = await context.connect();
  if (peer !== undefined) {
    const agents = await host.call("agent.ls", { address: `${peer}/new` });
    if (agents.length === 0) context.note(`${peer} has no agents. Run \`afterseq agent add\` there.`);
    return context.result(agents, () => agents.map(({ name }) => safeLine(name)).join("\n"));
  }
  const agents = (await host.call("agent.definitions", {})).map(({ path, ...shown }) => shown);
  if (agents.length === 0) context.note("No agents. Add one: afterseq agent add NAME -- COMMAND");
  const rows = agents.map(({ name, root, workspaces, command }) => [
    name,
    safeLine(root),
    workspaces?.join(", ") ?? "all",
    quoted(command),
  ]);
  context.result(agents, () => (rows.length > 0 ? table(["NAME", "ROOT", "WORKSPACES", "COMMAND"], rows) : undefined));
}

export async function addLauncher(
  context: Context,
  name: string,
  words: string[],
  flags: { insecureHttp?: boolean },
): Promise<void> {
  const { path, command } = programOf(context, words);
  const definition = { ...flags, name, command, cwd: process.cwd() };
  await (await context.connect()).call("launcher.add", { ...definition, path });
  context.result(definition, () => `Added ${name}. Next: afterseq fork ADDRESS --launch ${name}`);
}

export async function listLaunchers(context: Context): Promise<void> {
  const launchers = (await (await context.connect()).call("launcher.ls", {})).map(({ path, ...shown }) => shown);
  if (launchers.length === 0) context.note("No launchers. Add one: afterseq launcher add NAME -- COMMAND");
  const rows = launchers.map(({ name, command }) => [name, quoted(command)]);
  context.result(launchers, () => (rows.length > 0 ? table(["NAME", "COMMAND"], rows) : undefined));
}

export async function remove(context: Context, kind: "agent" | "launcher", name: string): Promise<void> {
  await (await context.connect()).call(`${kind}.rm`, { name });
  context.result({ name }, () => `Removed ${name}.`);
}
