import {
  AfterseqError,
  answering,
  type CallInput,
  Host,
  type Runtime,
  type Source,
  systemRuntime,
  wrapSource,
} from "#core";
import type { Agent, AgentCallback } from "./agent.ts";
import { guardedAppend, refuseForged, runnerMetadata } from "./guard.ts";
import { promptHandlers } from "./prompts.ts";
import { receive } from "./receive.ts";
import { type WorkerOptions, Workers } from "./workers.ts";

export interface RunnerOptions extends WorkerOptions {
  /** The journal. Closing the runner leaves it open. */
  source: Host | Source;
  /** By name: a callback, or `acpAgent(…)`. */
  agents?: Record<string, Agent | AgentCallback> | undefined;
  runtime?: Runtime | undefined;
}

/** A journal whose sessions take prompts. Serve this in place of the journal. */
export class Runner extends Host {
  readonly #workers: Workers;

  /** Use `runAgents`. */
  constructor(journal: Source, workers: Workers, runtime: Runtime) {
    super(runnerSource(journal, workers, runtime), () => workers.close(), runtime);
    this.#workers = workers;
  }

  /** A name that is in use means the new agent from each session's next turn on. */
  addAgent(name: string, agent: Agent | AgentCallback): void {
    this.#workers.agents.set(name, typeof agent === "function" ? { open: () => ({ prompt: agent }) } : agent);
  }

  /** Its running turns finish. Its sessions stay, and refuse prompts until an agent of that name is added. */
  removeAgent(name: string): void {
    this.#workers.agents.delete(name);
  }

  /** Starts the turns that `cap` now has room for. */
  capsChanged(): void {
    this.#workers.slots.admit();
  }
}

/** Runs agents on a journal. Turns that a crash left open are closed as interrupted, and waiting prompts start. */
export async function runAgents({
  source,
  agents = {},
  runtime = systemRuntime,
  ...rest
}: RunnerOptions): Promise<Runner> {
  const journal = source instanceof Host ? source.source : source;
  const workers = new Workers(journal, runtime, rest);
  const runner = new Runner(journal, workers, runtime);
  for (const [name, agent] of Object.entries(agents)) runner.addAgent(name, agent);
  await workers.recover();
  return runner;
}

function runnerSource(journal: Source, workers: Workers, runtime: Runtime): Source {
  return wrapSource(journal, {
    append: guardedAppend(journal),
    call: answering(
      {
        ...promptHandlers(journal, workers, runtime),
        "agent.ls": ({ address = "" }) => workers.offeredTo(address).map((name) => ({ name })),
        "fork.receive": (input) => workers.exclusive(input.address, () => receive(journal, input)),
        create: async (input) =>
          journal.call("create", input.agent === undefined ? input : await admit(input, workers)),
        async remove(input) {
          await journal.call("remove", input);
          workers.poke(input.address);
          return null;
        },
      },
      (name, input) => journal.call(name, input),
    ),
  });
}

async function admit(input: CallInput<"create">, workers: Workers): Promise<CallInput<"create">> {
  const agent = workers.agent({ id: input.address, agent: input.agent ?? null });
  refuseForged({ address: input.address, json: input.json ?? "[]" });
  const taken = runnerMetadata.find((key) => key !== "forking" && input.metadata?.[key] !== undefined);
  if (taken) throw new AfterseqError("forbidden", `Only the host sets "${taken}" on a session that has an agent.`);
  return { ...input, cwd: agent.folder ? await agent.folder(input.cwd) : input.cwd };
}
