import { homedir } from "node:os";
import { resolve } from "node:path";
import * as v from "valibot";
import { acpAgent, type Environment, forkSession, installedAgents, launch, ownershipOf, runAgents } from "#agents";
import {
  AfterseqError,
  AgentDefinition,
  agentLimits,
  type CallInput,
  type Forked,
  hasCode,
  LauncherDefinition,
  limits,
  messageOf,
  PeerName,
  parse,
  SessionId,
  sleep,
  splitAddress,
  systemRuntime,
} from "#core";
import { JournalHost } from "#journal";
import { turnCap } from "#server";
import { daemonFile } from "../home/daemon-file.ts";
import type { Settings } from "../home/settings.ts";
import type { Daemon, OpenFeature } from "./feature.ts";
import { retentionPolicies } from "./fronts.ts";

export const openAgents: OpenFeature = async (daemon, own) => {
  const { home, journal } = daemon;
  const agents = home.settings("agents", v.array(AgentDefinition), []);
  const launchers = home.settings("launchers", v.array(LauncherDefinition), []);
  const policies = retentionPolicies(daemon);
  let started = false;
  const stopping = new AbortController();
  const agentOf = (definition: AgentDefinition): ReturnType<typeof acpAgent> =>
    acpAgent({ ...definition, env: () => environment(daemon, definition.path) });
  const runner = await runAgents({
    source: own,
    agents: Object.fromEntries(agents.value.map((definition) => [definition.name, agentOf(definition)])),
    // No turn begins until the daemon is sure to stay up, and knows all of the tokens to keep from agents.
    cap: ({ id }) => (started ? turnCap(policies.value, id) : { group: "", max: 0 }),
    ownership: journal instanceof JournalHost && journal.settings ? ownershipOf(journal) : undefined,
  });
  policies.changed.add(() => runner.capsChanged());
  const add = async (definition: AgentDefinition): Promise<null> => {
    await replace(agents, definition.name, definition);
    runner.addAgent(definition.name, agentOf(definition));
    return null;
  };
  const found = (): ReturnType<typeof installedAgents> =>
    installedAgents().filter(({ name }) => !agents.value.some((added) => added.name === name));
  return {
    own: runner.source,
    calls: {
      "agent.definitions": () => agents.value,
      "agent.found": () => found().map(({ name, label }) => ({ name, label })),
      "agent.adopt"({ name, root = "." }) {
        const { command } = found().find((each) => each.name === name) ?? {};
        if (!command) throw new AfterseqError("unsupported", `No agent "${name}" was found here to add.`);
        return add({ name, command, root: resolve(homedir(), root) });
      },
      "launcher.ls": () => launchers.value,
      fork: (input) => forkSession(daemon.host, input),
      "fork.peer": (input) => forkSession(daemon.host, input),
      "fork.launch": (input) =>
        forkToLaunched(daemon, named(launchers, "launcher", input.launch), input, stopping.signal),
    },
    localCalls: {
      "agent.add": add,
      async "agent.rm"({ name }) {
        await replace(agents, named(agents, "agent", name).name);
        runner.removeAgent(name);
        return null;
      },
      "launcher.add": (definition) => replace(launchers, definition.name, definition),
      "launcher.rm": ({ name }) => replace(launchers, named(launchers, "launcher", name).name),
    },
    start() {
      started = true;
      runner.capsChanged();
    },
    status: () =>
      agents.value.length > 0 ? [{ label: "Agents", text: agents.value.map(({ name }) => name).join(", ") }] : [],
    close() {
      stopping.abort();
      return runner.close();
    },
  };
};

function named<T extends { name: string }>(settings: Settings<T[]>, kind: string, name: string): T {
  const found = settings.value.find((each) => each.name === name);
  if (found) return found;
  throw new AfterseqError("unsupported", `There is no ${kind} "${name}". \`afterseq ${kind} ls\` lists them.`);
}

async function replace<T extends { name: string }>(settings: Settings<T[]>, name: string, ...by: T[]): Promise<null> {
  await settings.update((all) => [...all.filter((each) => each.name !== name), ...by]);
  return null;
}

/** The daemon's environment, without whatever would open its port or its database, under any name. */
function environment({ home, authenticate }: Daemon, path: string | undefined): Environment {
  const { options, ownerToken, linkToken } = daemonFile(home).value ?? {};
  const db = options?.db;
  const kept = Object.entries(process.env).filter(([name, value = ""]) => {
    if (db !== undefined && (value.includes(db) || name === "PGPASSWORD")) return false;
    if ([ownerToken, linkToken].some((token) => token !== undefined && value.includes(token))) return false;
    return !value.match(/[0-9a-f]{48}/g)?.some((token) => authenticate(token));
  });
  return { ...Object.fromEntries(kept), ...(path !== undefined && { PATH: path }) };
}

async function forkToLaunched(
  daemon: Daemon,
  launcher: LauncherDefinition,
  input: CallInput<"fork.launch">,
  signal: AbortSignal,
): Promise<Forked> {
  const { peer = `${launcher.name}-${systemRuntime.newId().slice(1, 7)}`, id } = splitAddress(input.to ?? "");
  parse(PeerName, peer, "peer name");
  if (id !== "") parse(SessionId, id, "session id");
  if ((await daemon.mux.call("peers", {})).some(({ name }) => name === peer)) {
    throw new AfterseqError("exists", `There is already a peer "${peer}". Give the new machine another name.`);
  }
  let added = false;
  const start = async (): Promise<string> => {
    const link = await launch({ ...launcher, env: environment(daemon, launcher.path), signal });
    await daemon.addPeer(peer, link, { insecureHttp: launcher.insecureHttp ?? false });
    added = true;
    // A machine may print its link before it listens.
    for (const deadline = Date.now() + agentLimits.launchDialMs; ; await sleep(systemRuntime, limits.redialFirstMs)) {
      try {
        await daemon.mux.sync(peer);
        return peer;
      } catch (error) {
        if (!hasCode(error, "unreachable") || Date.now() > deadline || signal.aborted) throw error;
      }
    }
  };
  return forkSession(daemon.host, input, start).catch((error) => {
    if (!added) throw error;
    const advice = `The machine was launched, and is the peer "${peer}". Try again with \`afterseq fork ${input.address} ${peer}/\`.`;
    throw new AfterseqError(AfterseqError.from(error).code, `${messageOf(error)} ${advice}`);
  });
}
