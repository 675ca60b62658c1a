import { forkSession, launch } from "#agents";
import {
  AfterseqError,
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
import { Definitions } from "./definitions.ts";
import { environment } from "./environment.ts";
import type { Daemon, OpenFeature } from "./feature.ts";

export const openForks: OpenFeature = (daemon) => {
  const launchers = new Definitions(daemon.home, "launcher", LauncherDefinition);
  const stopping = new AbortController();
  return {
    calls: {
      "launcher.ls": () => launchers.all,
      fork: (input) => forkSession(daemon.host, input),
      "fork.peer": (input) => forkSession(daemon.host, input),
      "fork.launch": (input) => forkToLaunched(daemon, launchers.named(input.launch), input, stopping.signal),
    },
    localCalls: {
      "launcher.add": (definition) => launchers.add(definition),
      "launcher.rm": ({ name }) => launchers.remove(name),
    },
    close: () => stopping.abort(),
  };
};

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
