import { AfterseqError, counted, PeerName, type PeerSetting, type PeerStatus, parse, splitAddress } from "#core";
import { CommandError } from "../../command.ts";
import type { Context } from "../../context.ts";
import { linesOf } from "../../terminal/lines.ts";
import { peerWords } from "../../terminal/states.ts";
import { table } from "../../terminal/table.ts";
import { safeLine } from "../../terminal/text.ts";
import { ago, formatDuration, parseDuration } from "../../terminal/time.ts";

export interface PeerFlags extends Omit<PeerSetting, "name" | "link" | "idleMs"> {
  idle?: string;
}

const maxLinkBytes = 4096;

async function readLink(context: Context): Promise<string> {
  if (context.interactive) return context.ask("Link:");
  for await (const lines of linesOf(process.stdin, maxLinkBytes)) if (lines[0]) return lines[0].text;
  throw new AfterseqError("invalid", "There is no link on stdin.");
}

export async function addPeer(
  context: Context,
  name: string,
  given: string | undefined,
  flags: PeerFlags,
): Promise<void> {
  parse(PeerName, name, "peer name");
  const { idle, ...rest } = flags;
  const idleMs = idle === undefined ? undefined : parseDuration(idle);
  const link = given === "-" ? await readLink(context) : given;
  const host = await context.connect();
  const known = (await host.call("peers", {})).some((peer) => peer.name === name);
  const done = `${known ? "Changed" : "Added"} ${name}`;
  context.progress(`Dialling ${name}`);
  const status = await host.call("peer.add", { ...rest, name, link, idleMs });
  const { state, sessions, error } = status;
  const refused = state === "unauthorized" || state === "incompatible";
  context.result(status, () =>
    state === "connected"
      ? `${done}: ${peerWords[state]}, with ${counted(sessions, "session")}.`
      : `${done}, but it is ${peerWords[state]}.`,
  );
  if (refused) throw new CommandError(error?.message ?? "It refused the link.");
  if (state === "unreachable") context.note(`${error?.message ?? ""}\nIt will be dialled until it answers.`);
}

export async function listPeers(context: Context): Promise<void> {
  const host = await context.connect();
  const [statuses, settings] = await Promise.all([host.call("peers", {}), host.call("peer.settings", {})]);
  const peers = statuses.map((status) => ({ ...settings.find(({ name }) => name === status.name), ...status }));
  context.result(peers, () => (peers.length > 0 ? peerTable(peers) : undefined));
  if (context.json) return;
  if (peers.length === 0) context.note("There are no peers. `afterseq peer add NAME LINK` adds one.");
  for (const { name, state, error } of peers) {
    if (error && state !== "paused" && state !== "idle") context.note(`${name}: ${safeLine(error.message)}`);
  }
}

function peerTable(peers: (PeerStatus & PeerSetting)[]): string {
  const rows = peers.map(({ name, state, sessions, syncedAt, link, exec, wake, probe, idleMs }) => [
    name,
    peerWords[state],
    String(sessions),
    syncedAt === null ? "never" : state === "connected" ? "now" : ago(syncedAt),
    safeLine(link ?? exec ?? ""),
    [wake && "wake", probe && "probe", idleMs && `idle ${formatDuration(idleMs)}`].filter(Boolean).join(", "),
  ]);
  return table(["NAME", "STATE", "SESSIONS", "HEARD", "THROUGH", ""], rows, { right: [2] });
}

export async function removePeer(context: Context, name: string, purge: boolean): Promise<void> {
  const host = await context.connect();
  await host.call("peer.remove", { name, purge });
  const rows = await host.list({ rescued: true });
  const rescued = rows.filter((row) => splitAddress(row.rescued?.from ?? "").peer === name).map((row) => row.address);
  context.result({ name, rescued }, () => `Removed ${name}.`);
  if (rescued.length === 0) return;
  context.note(
    `This machine keeps ${counted(rescued.length, "rescued copy", "rescued copies")} from it: \`afterseq ls --rescued\`.`,
  );
}
