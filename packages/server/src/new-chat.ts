import { AfterseqError, addressIn, type CreateOptions, type Host, type Session } from "#core";

/** Creates a session with the named agent or, if none is named, the only one that its host has. */
export async function newChat(host: Host, options: CreateOptions): Promise<Session> {
  return host.create({ ...options, agent: options.agent ?? (await onlyAgent(host, options.peer)) });
}

async function onlyAgent(host: Host, peer: string | undefined): Promise<string> {
  const names = (await host.call("agent.ls", { address: addressIn({ peer }, "new") })).map(({ name }) => name);
  const [only, another] = names;
  if (only !== undefined && another === undefined) return only;
  const where = peer === undefined ? "This machine" : `"${peer}"`;
  throw new AfterseqError(
    "invalid",
    only === undefined
      ? `${where} has no agent. Add one there: \`afterseq agent add NAME -- COMMAND\`.`
      : `${where} has several agents. Name one: ${names.join(", ")}.`,
  );
}
