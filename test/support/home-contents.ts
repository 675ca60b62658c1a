import { createHash } from "node:crypto";

const checksum = (records) => createHash("sha256").update(JSON.stringify(records)).digest("hex");

/** What a home holds, as its daemon tells it, without what depends on the time or on the machine. */
export async function contentsOf(host) {
  const sessions = {};
  for (const row of await host.call("list", {})) {
    const { address, cursor, title, status, messageCount, pinned, agent, rescued } = row;
    const { records } = await host.snapshot(address, { records: row.lastSeq + 1 });
    const kept = { records: records.length, checksum: checksum(records) };
    sessions[address] = { cursor, title, status, messageCount, pinned, agent, rescued, ...kept };
  }
  const { totalCost, ...tokens } = (await host.call("usage", {})).totals;
  return {
    hostId: (await host.call("meta", {})).hostId,
    sessions,
    // A prompt that has waited for a day is held.
    outbox: (await host.call("outbox", {})).map(({ state, reason, ...prompt }) => prompt),
    peers: await host.call("peer.settings", {}),
    tokens: await host.call("tokens", {}),
    agents: await host.call("agent.definitions", {}),
    launchers: await host.call("launcher.ls", {}),
    retention: await host.call("retention", {}),
    follows: (await host.call("listFollows", {})).map(({ path }) => path),
    usage: tokens,
  };
}
