import { homedir } from "node:os";
import { resolve } from "node:path";
import { acpAgent, installedAgents, ownershipOf, runAgents } from "#agents";
import { AfterseqError, AgentDefinition } from "#core";
import { turnCap } from "#server";
import { Definitions } from "./definitions.ts";
import { environment } from "./environment.ts";
import type { OpenFeature } from "./feature.ts";
import { retentionPolicies } from "./fronts.ts";

export const openAgents: OpenFeature = async (daemon, own) => {
  const { home, journal } = daemon;
  const agents = new Definitions(home, "agent", AgentDefinition);
  const policies = retentionPolicies(daemon);
  let started = false;
  const agentOf = (definition: AgentDefinition): ReturnType<typeof acpAgent> =>
    acpAgent({ ...definition, env: () => environment(daemon, definition.path) });
  const runner = await runAgents({
    source: own,
    agents: Object.fromEntries(agents.all.map((definition) => [definition.name, agentOf(definition)])),
    // No turn begins until the daemon is sure to stay up, and knows all of the tokens to keep from agents.
    cap: ({ id }) => (started ? turnCap(policies.value, id) : { group: "", max: 0 }),
    ownership: journal.settings ? ownershipOf(journal) : undefined,
  });
  policies.changed.add(() => runner.capsChanged());
  const add = async (definition: AgentDefinition): Promise<null> => {
    await agents.add(definition);
    runner.addAgent(definition.name, agentOf(definition));
    return null;
  };
  const found = (): ReturnType<typeof installedAgents> =>
    installedAgents().filter(({ name }) => !agents.all.some((added) => added.name === name));
  return {
    own: runner.source,
    calls: {
      "agent.definitions": () => agents.all,
      "agent.found": () => found().map(({ name, label }) => ({ name, label })),
      "agent.adopt"({ name, root = "." }) {
        const { command } = found().find((each) => each.name === name) ?? {};
        if (!command) throw new AfterseqError("unsupported", `No agent "${name}" was found here to add.`);
        return add({ name, command, root: resolve(homedir(), root) });
      },
    },
    localCalls: {
      "agent.add": add,
      async "agent.rm"({ name }) {
        await agents.remove(name);
        runner.removeAgent(name);
        return null;
      },
    },
    start() {
      started = true;
      runner.capsChanged();
    },
    status: () =>
      agents.all.length > 0 ? [{ label: "Agents", text: agents.all.map(({ name }) => name).join(", ") }] : [],
    close: () => runner.close(),
  };
};
